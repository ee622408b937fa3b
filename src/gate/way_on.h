/* gate/way_on.h: what a call tries when its budgets refuse it: its next upstream, and then its model's budget_fallback.
 * A real call, a trial and a replay all go this way. */
#pragma once

#include "gate/call.h"

/* How one of them puts a call to its budgets. */
struct budget_question {
    /* Sets call->cost for the candidates in call->routing. */
    void (*estimate)(struct call *call);
    /* Whether call->cost fits call->chain. If not, it sets call->refusal and call->way_on. */
    bool (*ask)(struct call *call, struct ways_on ways, void *context);
    void *context;
};

/* Asks about call->cost, and passes over the upstreams whose budgets have no room. After false, call->way_on says
 * whether the fallback can be tried. */
bool way_on_ask(struct call *call, const struct budget_question *question);

/* Makes `row` the call's upstream in its chain, and returns its cost if it could go nowhere else. */
struct cost_estimate way_on_move_to(struct call *call, const struct model *row, void (*estimate)(struct call *call));

/* Whether the call's model has a fallback that it has not gone to yet. */
bool way_on_has_fallback(const struct call *call);

/* Runs `fit`, which routes a call and asks about it, for the fallback. If that model cannot serve the call either, the
 * caller gets the first refusal. */
bool way_on_fall_back(struct call *call, bool (*fit)(struct call *call, void *context), void *context);
