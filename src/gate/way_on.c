#include "gate/way_on.h"

#include "gate/routing.h"

/* Rows of one name need not all repeat it. Another model's vectors would silently spoil the caller's index. */
static struct text find_fallback(const struct call *call)
{
    const struct routing *routing = &call->routing;
    struct text name = routing->fallback;
    bool makes_vectors = call->api->purpose == API_EMBEDS && call->api->unit == UNIT_TOKEN;
    for (size_t i = 0; i < routing->count && !name.data && !makes_vectors; i++) {
        name = routing->candidates[i]->budget_fallback;
    }
    return name;
}

bool way_on_has_fallback(const struct call *call)
{
    return !call->routing.asked_model.data && find_fallback(call).data;
}

static struct ways_on ways_of(const struct routing *routing, bool is_held)
{
    const struct upstream *first = routing->candidates[0]->upstream;
    struct ways_on ways = {.fallback = routing->fallback.data && !routing->asked_model.data && !is_held};
    for (size_t i = 1; i < routing->count; i++) {
        ways.if_upstream_spent |= routing->candidates[i]->upstream != first;
    }
    ways.if_upstream_held = ways.if_upstream_spent && first != routing->bound_to;
    return ways;
}

struct cost_estimate way_on_move_to(struct call *call, const struct model *row, void (*estimate)(struct call *call))
{
    const struct routing routing = call->routing;
    const struct cost_estimate anywhere = call->cost;
    caller_aim_chain(&call->chain, routing.model.data, row->upstream);
    call->routing.candidates[0] = row;
    call->routing.count = 1;
    estimate(call);
    const struct cost_estimate there = call->cost;
    call->routing = routing;
    call->cost = anywhere;
    return there;
}

static bool ask_first(struct call *call, const struct budget_question *question, bool is_held)
{
    const struct routing *routing = &call->routing;
    const struct model *first = routing->candidates[0];
    struct cost_estimate there;
    if (routing->count > 1) {
        there = way_on_move_to(call, first, question->estimate);
        call->cost.at_first = &there;
        call->cost.has_upstream_budget = first->upstream->budgets.count > 0;
    } else {
        caller_aim_chain(&call->chain, routing->model.data, first->upstream);
    }
    call->cost.is_unpriced = routing->is_unpriced;
    call->refusal.code = REFUSAL_NONE;
    call->way_on = WAY_NONE;
    bool fits = question->ask(call, ways_of(routing, is_held), question->context);
    call->cost.at_first = NULL;
    call->cost.has_upstream_budget = false;
    return fits;
}

static bool passes_by_itself(const struct refusal *refusal)
{
    return refusal->code == REFUSAL_BUDGET_HELD || refusal->code == REFUSAL_UPSTREAM_BUSY;
}

bool way_on_ask(struct call *call, const struct budget_question *question)
{
    struct refusal held; /* of the upstream that will have room again first, among those that were only held or busy */
    held.code = REFUSAL_NONE;
    call->routing.fallback = find_fallback(call);
    while (!ask_first(call, question, held.code != REFUSAL_NONE)) {
        if (passes_by_itself(&call->refusal) && (held.code == REFUSAL_NONE || call->refusal.wait < held.wait)) {
            held = call->refusal;
        }
        if (call->way_on != WAY_NEXT_UPSTREAM) {
            enum refusal_code code = call->refusal.code;
            if (held.code != REFUSAL_NONE && (passes_by_itself(&call->refusal) || code == REFUSAL_BUDGET_EXHAUSTED ||
                                              code == REFUSAL_INVALID_REQUEST)) {
                call->refusal = held;
            }
            return false;
        }
        routing_pass_over(call);
        question->estimate(call);
    }
    return true;
}

/* Whether it says only that this model cannot serve the call. Any other passes with time, or is about the caller or
 * its text. */
static bool is_about_model(const struct refusal *refusal)
{
    int status = refusal_status(refusal->code);
    return (status == 400 || status == 402 || status == 404) && !request_screening_is_verdict(refusal);
}

bool way_on_fall_back(struct call *call, bool (*fit)(struct call *call, void *context), void *context)
{
    if (call->way_on != WAY_FALLBACK) {
        return false;
    }
    const struct refusal exhausted = call->refusal;
    call->refusal.code = REFUSAL_NONE;
    call->waits.busy_count = 0; /* those rows are the dear model's */
    const struct routing *dear = &call->routing;
    call->routing = (struct routing){
        .asked_model = dear->model, .fallback = dear->fallback, .home = dear->home, .home_model = dear->home_model};
    if (fit(call, context)) {
        return true;
    }
    if (is_about_model(&call->refusal)) {
        call->refusal = exhausted;
    }
    return false;
}
