/* limits/grant.c: fits a call into every budget over it, which gives its output limit and its holds. */
#include "limits/steps.h"

#include "base/number.h"

#include <inttypes.h>

/* A balance that cannot pay for this much output is exhausted: a shorter answer is of little use. */
enum { USEFUL_OUTPUT = 500 };

/* One budget of one member that has a limit. */
struct purse {
    size_t member;
    enum budget budget;
    int64_t limit;
    struct tally tally;
    int64_t by_balance; /* the output that its settled balance pays for, or -1 */
    int64_t by_unheld;  /* the same beside the holds of running calls */
};

struct fitting {
    const struct demand *demand;
    int64_t input; /* what admission takes the input to be */
    int64_t wanted;
    int64_t least;
    struct purse purses[PARTY_MOST * BUDGETS];
    size_t count;
};

static struct amount worst_case(const struct demand *demand, int64_t input, int64_t output)
{
    int64_t all_output = number_multiply(output, demand->choices);
    int64_t nanos = number_add(price_tokens(input, demand->dearest.input), demand->dearest.search);
    return (struct amount){number_add(input, all_output),
                           number_add(nanos, price_tokens(all_output, demand->dearest.output))};
}

/* The output for each choice that `left` pays for after the input, or -1. */
static int64_t output_within(const struct fitting *fitting, enum budget budget, int64_t left)
{
    const struct demand *demand = fitting->demand;
    int64_t fixed = budget_part(worst_case(demand, fitting->input, 0), budget);
    /* What is free fits a budget that has been passed, too. */
    left = number_max(left, 0);
    if (left < fixed) {
        return -1;
    }
    int64_t output = budget_is_money(budget) ? price_afford(left - fixed, demand->dearest.output) : left - fixed;
    return output / demand->choices;
}

static void gather(struct books *books, const struct party *party, struct fitting *fitting)
{
    fitting->count = 0;
    for (size_t i = 0; i < party->count; i++) {
        for (enum budget budget = 0; budget < BUDGETS; budget++) {
            int64_t limit = party->members[i].budgets[budget];
            if (limit == NO_LIMIT) {
                continue;
            }
            struct tally tally = account_tally_now(books, &books->accounts[i], budget);
            int64_t balance = number_add(limit, -tally.spent);
            fitting->purses[fitting->count++] = (struct purse){
                .member = i,
                .budget = budget,
                .limit = limit,
                .tally = tally,
                .by_balance = output_within(fitting, budget, balance),
                .by_unheld = output_within(fitting, budget, number_add(balance, -tally.held)),
            };
        }
    }
}

static bool refuse_exhausted(struct books *books, struct ticket *ticket, const struct fitting *fitting,
                             const struct purse *purse)
{
    const struct account_id *id = &ticket->party->members[purse->member].id;
    int64_t left = number_max(0, number_add(purse->limit, -purse->tally.spent));
    instant reset = budget_reset(purse->budget, &books->calendar);
    struct buffer words = {0};
    buffer_format(&words, "The %s of %s", budget_title(purse->budget),
                  id->kind == ACCOUNT_SERVICE    ? "this service"
                  : id->kind == ACCOUNT_TEAM     ? "your team"
                  : id->kind == ACCOUNT_END_USER ? "this end user"
                                                 : "your account");
    buffer_add_string(&words, " is exhausted: this call needs ");
    budget_describe(purse->budget,
                    budget_part(worst_case(fitting->demand, fitting->input, fitting->least), purse->budget), &words);
    buffer_add_string(&words, ", and what is left is ");
    budget_describe(purse->budget, left, &words);
    if (reset == NEVER) {
        buffer_add_string(&words, ". It does not reset; ask the operator to add credit.");
    } else {
        buffer_format(&words, ". It resets at %s.", clock_format(reset).string);
    }
    refuse(&ticket->verdict.refusal, REFUSAL_BUDGET_EXHAUSTED, NULL, "%s", buffer_string(&words));
    buffer_free(&words);
    alerts_note_refusal(books, ticket, purse->member, purse->budget);
    return false;
}

/* Where several are exhausted, the caller is told of the one that comes back last. */
static bool check_balances(struct books *books, struct ticket *ticket, const struct fitting *fitting)
{
    const struct purse *worst = NULL;
    for (const struct purse *purse = fitting->purses; purse < fitting->purses + fitting->count; purse++) {
        if (purse->budget != BUDGET_MINUTE_TOKENS && purse->by_balance < fitting->least &&
            (!worst || budget_reset(purse->budget, &books->calendar) > budget_reset(worst->budget, &books->calendar))) {
            worst = purse;
        }
    }
    if (worst) {
        return refuse_exhausted(books, ticket, fitting, worst);
    }
    return true;
}

static bool check_minutes(struct books *books, struct refusal *refusal, const struct fitting *fitting)
{
    int64_t needed = worst_case(fitting->demand, fitting->input, fitting->least).tokens;
    for (const struct purse *purse = fitting->purses; purse < fitting->purses + fitting->count; purse++) {
        if (purse->budget != BUDGET_MINUTE_TOKENS || purse->by_unheld >= fitting->least) {
            continue;
        }
        if (needed > purse->limit) {
            return refuse(refusal, REFUSAL_INVALID_REQUEST, NULL,
                          "This call needs %" PRId64 " tokens and can never fit the limit of %" PRId64
                          " tokens a minute. Send a shorter prompt.",
                          needed, purse->limit);
        }
        const struct account *account = &books->accounts[purse->member];
        duration wait = number_max(SECOND, window_wait(&account->tokens, purse->limit - needed, account->now, MINUTE));
        if (wait > refusal->wait) {
            refuse(refusal, REFUSAL_RATE_LIMITED, NULL,
                   "The limit of %" PRId64 " tokens a minute is reached. Try again in %" PRId64 " s.", purse->limit,
                   number_divide_up(wait, SECOND));
            refusal->wait = wait;
        }
    }
    return refusal->code == REFUSAL_NONE;
}

static int64_t choose_output(const struct fitting *fitting)
{
    int64_t output = fitting->wanted;
    for (const struct purse *purse = fitting->purses; purse < fitting->purses + fitting->count; purse++) {
        output = number_min(output, purse->budget == BUDGET_MINUTE_TOKENS ? purse->by_unheld : purse->by_balance);
        /* So that a second call fits beside this one. */
        if (fitting->demand->asked_output == DEMAND_UNASKED) {
            output = number_min(output, number_max(fitting->least, purse->by_unheld / 2));
        }
    }
    return output;
}

static bool check_holds(struct refusal *refusal, const struct fitting *fitting, int64_t output)
{
    for (const struct purse *purse = fitting->purses; purse < fitting->purses + fitting->count; purse++) {
        if (purse->by_unheld < output) {
            refuse(refusal, REFUSAL_BUDGET_HELD, NULL,
                   "Running calls hold the rest of the %s. Try again when one has finished, or ask for less output.",
                   budget_title(purse->budget));
            refusal->wait = SECOND;
            return false;
        }
    }
    return true;
}

/* The input that a purse has room for beside the output and the other holds. */
static int64_t input_within(const struct fitting *fitting, const struct purse *purse, int64_t output)
{
    int64_t left = purse->limit - purse->tally.spent - purse->tally.held;
    left -= budget_part(worst_case(fitting->demand, 0, output), purse->budget);
    return budget_is_money(purse->budget) ? price_afford(left, fitting->demand->dearest.input) : left;
}

/* Each account holds the ceiling, cut to what the caller's narrower budgets have left. So a padded body freezes
 * nobody else, and a caller whose hold was cut is admitted to nothing more until that call ends. */
static void set_holds(const struct party *party, const struct fitting *fitting, int64_t output, struct lease *lease)
{
    int64_t input = fitting->demand->ceiling;
    const struct purse *purse = fitting->purses;
    for (size_t i = 0; i < party->count; i++) {
        lease->shares[i].hold = worst_case(fitting->demand, number_max(input, fitting->input), output);
        for (; purse < fitting->purses + fitting->count && purse->member == i; purse++) {
            if (!party_is_shared(&party->members[i].id) && purse->budget != BUDGET_MINUTE_TOKENS) {
                input = number_min(input, input_within(fitting, purse, output));
            }
        }
    }
}

static struct grant make_grant(const struct fitting *fitting, int64_t output)
{
    const struct demand *demand = fitting->demand;
    struct grant grant = {
        .output = output,
        .lowered = output < number_max(demand->asked_output, fitting->wanted),
        .unknown_usage = {.input = number_min(fitting->input, USAGE_MOST),
                          .output = number_min(number_multiply(output, demand->choices), USAGE_MOST)},
    };
    grant.unknown_charge = price_usage(demand->strict ? &demand->dearest : &demand->expected, &grant.unknown_usage);
    return grant;
}

bool grant_decide(struct books *books, struct ticket *ticket, struct lease *lease)
{
    const struct demand *demand = &ticket->demand;
    struct refusal *refusal = &ticket->verdict.refusal;
    bool asked = demand->asked_output != DEMAND_UNASKED;
    /* A client that itself asks for too little is left to hear that from the provider. */
    int64_t workable = asked ? number_min(demand->least_output, demand->asked_output) : demand->least_output;
    if (workable > demand->max_output) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, NULL,
                      "This request needs an output limit of at least %" PRId64 " tokens, and yours is %" PRId64
                      ". If it asks for thinking, turn that off.",
                      workable, demand->max_output);
    }
    struct fitting fitting;
    fitting.demand = demand;
    fitting.input = demand->strict ? number_max(demand->ceiling, demand->estimate) : demand->estimate;
    fitting.wanted =
        number_min(asked ? demand->asked_output : number_max(demand->default_output, workable), demand->max_output);
    fitting.least = number_max(number_min(USEFUL_OUTPUT, fitting.wanted), workable);
    gather(books, ticket->party, &fitting);
    if (!check_balances(books, ticket, &fitting) || !check_minutes(books, refusal, &fitting)) {
        return false;
    }
    int64_t output = choose_output(&fitting);
    if (!check_holds(refusal, &fitting, output)) {
        return false;
    }
    set_holds(ticket->party, &fitting, output, lease);
    ticket->verdict.grant = make_grant(&fitting, output);
    lease->day = books->calendar.day;
    lease->month = books->calendar.month;
    lease->fallback = ticket->verdict.grant.unknown_charge;
    return true;
}
