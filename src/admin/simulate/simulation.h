/* admin/simulate/simulation.h: what a change of the policy would have done to the calls in the ledger. */
#pragma once

#include "admin/operation.h"
#include "admin/result_table.h"

#define SIMULATION_MOST_CAVEATS 12

struct simulation_query {
    const char *sql;
    instant since;
    int64_t most_rows; /* of `refused`; may be NO_LIMIT */
};

/* Under one policy. */
struct simulation_totals {
    int64_t refused;
    int64_t fell_back; /* served by a budget_fallback */
    int64_t waited;    /* served later than they were */
    int64_t nanos;
};

struct simulation {
    instant since;        /* the query's, or later if calls have been pruned */
    bool lacks_calls;     /* some that would have counted have been pruned */
    int64_t changed_rows; /* of the policy */
    int64_t calls;
    int64_t ledger_nanos; /* what they were really charged */
    struct simulation_totals before, after;
    int64_t shortened; /* answers that are longer than the output limit that only the changed policy gives them */
    struct result_table refused; /* what the change adds, most first: user, end_user, code, refused, first_at */
    int64_t refused_rows;        /* how many it has without most_rows */
    const char *caveats[SIMULATION_MOST_CAVEATS]; /* sentences on what the ledger cannot show */
    size_t caveat_count;
};

/* Only reads. Days follow the process's time zone. Takes a zeroed result; free its table whatever the outcome. */
bool simulation_run(const char *directory, const struct simulation_query *query, struct simulation *result,
                    struct refusal *refusal);
