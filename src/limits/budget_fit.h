/* limits/budget_fit.h: fits a call into every budget over it, which gives its output limit and its holds. */
#pragma once

#include "limits/hosted_tools.h"
#include "limits/lost_charge.h"
#include "limits/obstacle.h"

#define OUTPUT_UNASKED INT64_C(-1)

/* What a call could cost, as far as its request shows. Output is counted for each of its choices. */
struct cost_estimate {
    int64_t estimate;     /* of its input, in tokens */
    int64_t ceiling;      /* the most that its input can be */
    int64_t asked_output; /* or OUTPUT_UNASKED; 0 for an API without output */
    int64_t default_output;
    int64_t max_output;
    int64_t least_output;     /* below this the request does not work */
    int64_t unlimited_output; /* reasoning that the output limit does not bound */
    int64_t choices;
    bool strict;
    bool runs_on;                   /* the provider goes on with it when we hang up */
    struct price_bound at_estimate; /* the highest prices that could apply to an input of that size */
    struct price_bound at_ceiling;
    struct prices expected;             /* of the first upstream */
    enum service_tier expected_service; /* priority, if it is asked for */
    enum unit unit;
    int64_t units;            /* that it holds, unless it is priced by tokens */
    struct hosted_cost tools; /* which `ceiling` does not cover */
    int64_t least_estimate;   /* above 0 if its files can still be counted: the estimate if they came to nothing */
    const struct cost_estimate *at_first; /* the same for the first of several model rows alone; or NULL */
    bool has_upstream_budget;             /* that row's upstream has one, which at_first must fit */
    bool is_unpriced;                     /* some row that it may go to lacks a price, so credit cannot pay for it */
    bool holds_nothing;                   /* it only needs budgets that are not exhausted */
};

/* What a call is allowed. */
struct grant {
    int64_t output; /* for each choice */
    bool lowered;
    unsigned topped_up;         /* a bit for each account of the chain whose credit pays in place of its own budgets */
    int64_t tool_uses;          /* the limit for its hosted tools; 0 if none is to be sent */
    bool needs_count;           /* it has no grant yet, because its files may not fit and must be counted first */
    struct amount hold;         /* its ceiling and all its output, before any cut */
    struct usage unknown_usage; /* what is charged if we never learn how it ended */
    struct lost_charge lost;
};

/* What a call holds while it runs. */
struct holds {
    struct amount accounts[ACCOUNT_CHAIN_MOST]; /* in the chain's order */
    bool cut;                                   /* that on a shared budget is less than the call may cost */
    int64_t upstream_tokens;                    /* the room that it needs in its upstream's tokens a minute */
};

/* Whether a call counts in this budget, given grant.topped_up. */
bool budget_fit_counts(const struct budget *budget, unsigned topped_up);

/* Sets the grant's unknown usage and lost charge by the prices and the output limit of the one row that runs the call.
 */
void budget_fit_charge_at(const struct cost_estimate *at_row, struct grant *grant);

/* The output that a balance must pay for, or count as exhausted, when a call wants this much. */
int64_t budget_fit_least_output(int64_t wanted);

/* What a balance must have left for this call, unless it is strict. */
int64_t budget_fit_least_nanos(const struct cost_estimate *cost);

/* Holds the cost of a call that moves to another upstream to the output and the uses of tools that it was granted. */
void budget_fit_keep_within(struct cost_estimate *cost, const struct grant *grant);

/* As budget_fit_call, but only for the budgets of the chain's upstream. */
bool budget_fit_upstream(const struct account_chain *chain, const struct chain_status *status,
                         const struct cost_estimate *cost, struct grant *grant, struct holds *holds,
                         struct obstacles *obstacles);

/* Decides the grant and the holds, and changes nothing. False, having set the obstacles, if the call does not fit. It
 * is fitted to an upstream's tokens a minute as if it were alone there: limits/upstream_room.h says when it may go.
 * The wait for a budget that slides is that until it is whole again: see obstacles_time. */
bool budget_fit_call(const struct account_chain *chain, const struct chain_status *status,
                     const struct cost_estimate *cost, struct grant *grant, struct holds *holds,
                     struct obstacles *obstacles);
