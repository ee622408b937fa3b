#include "gate/limiting.h"

#include "gate/busy_rows.h"
#include "gate/cost.h"
#include "gate/steps/labels.h"
#include "gate/unit_cost.h"
#include "gate/waiting.h"
#include "gate/warning.h"
#include "gate/way_on.h"
#include "protocol/request/reasoning_id.h"
#include "store/limiter.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

/* A conversation with this much before its newest turn is likely to be in the provider's cache, which is worth a short
 * wait for its usual upstream. */
enum { CACHED_CHARS = 16000 };
#define CACHE_PATIENCE (2 * SECOND)

static enum admission_kind kind_of(const struct call *call)
{
    if (call->exchange->authorizer) {
        return ADMISSION_PASS;
    }
    return call->api && call->api->purpose == API_COUNTS ? ADMISSION_COUNT : ADMISSION_CALL;
}

static void note_status(struct call *call, const struct chain_status *status)
{
    const struct budget_warning before = call->allowances.budget;
    call->allowances = allowances_of(&call->chain, status, kind_of(call));
    if (call->routing.asked_model.data && !call->allowances.budget.name) { /* it says why the fallback serves */
        call->allowances.budget = before;
    }
    call->warnings = (call->warnings & ~(unsigned)WARNING_BUDGET) | (call->allowances.budget.name ? WARNING_BUDGET : 0);
    call->warnings |= status->accounts[0].throttle_left > 0 ? WARNING_THROTTLED : 0;
}

static void note_strikes(struct call *call, const struct abuse_result *abuse)
{
    call->warnings |= abuse->signals;
    if (abuse->signals == 0 && abuse->sanction == SANCTION_WARNING) {
        return;
    }
    struct buffer detail = {0};
    buffer_format(&detail, "%s enforced=%d signals=\"", sanction_name(abuse->sanction),
                  !call->chain.accounts[0].observes);
    warning_list(abuse->signals, "", &detail);
    buffer_add_string(&detail, "\"");
    call_audit(call, "sanction", "sanction", buffer_text(&detail), false);
    buffer_free(&detail);
}

static void note_spike(const struct call *call, const struct spike *spike)
{
    if (spike->has_begun) {
        char id[24];
        (void)snprintf(id, sizeof id, "%" PRId64, call->caller.token_id);
        call_audit(call, "spike", "token", text_of(id), false);
    }
}

/* For a request that the store has just left without a lease. */
static void close_unleased(struct call *call)
{
    if (call->settlement) {
        settlement_task_discard(call->settlement);
    }
    call->settlement = NULL;
    call->phase = PHASE_CLOSED;
}

/* False if the store has refused the request. */
static bool passes(struct call *call, const struct refusal *refusal)
{
    if (refusal->code == REFUSAL_NONE) {
        return true;
    }
    if (refusal->code == REFUSAL_BANNED) {
        call->commit = store_last_commit(call->service->store);
    }
    call->refusal = *refusal;
    return false;
}

/* For a request that may hold a lease when the store fails. It does not wait for the store a second time. */
static void close_later(struct call *call)
{
    settlement_task_defer(call->settlement, call->service->store);
    call->settlement = NULL;
    call->phase = PHASE_CLOSED;
}

static bool run_admission(struct call *call, bool check_only)
{
    assert(call->phase == PHASE_ARRIVED);
    struct queue_turn turn;
    struct admission_input input = {call->request_id, &call->chain, kind_of(call), check_only,
                                    waiting_turn(call, &turn)};
    struct admission_result result;
    enum store_result stored = limiter_admit(call->service->store, &input, &result);
    if (stored == STORE_DONE) {
        note_status(call, &result.status);
        waiting_note(call, &result.obstacles);
        return (check_only && queue_may_wait(&call->chain, &result.obstacles)) || passes(call, &result.refusal);
    }
    if (stored == STORE_UNKNOWN && call->settlement) {
        close_later(call);
    } else {
        close_unleased(call);
    }
    return call_refuse_unavailable(call);
}

bool limiting_check(struct call *call)
{
    if (!run_admission(call, true)) {
        close_unleased(call);
    }
    return call->phase == PHASE_ARRIVED;
}

static bool try_admission(struct call *call, void *context)
{
    (void)context;
    return run_admission(call, false);
}

bool limiting_admit(struct call *call)
{
    bool leases = kind_of(call) != ADMISSION_PASS;
    if (leases && !(call->settlement = settlement_task_new(call->request_id, &call->chain))) {
        return refuse_for_memory(&call->refusal);
    }
    bool is_malformed = call->refusal.code != REFUSAL_NONE; /* so it has nothing to wait for */
    if (!(is_malformed ? run_admission(call, false) : waiting_run(call, try_admission, NULL))) {
        close_unleased(call);
        return false;
    }
    call->phase = leases ? PHASE_ADMITTED : PHASE_CLOSED;
    return true;
}

bool limiting_look_up(struct call *call, struct references_found *found, int64_t *tokens)
{
    assert(call->phase == PHASE_ADMITTED);
    const struct request *request = &call->request;
    struct reference *references = arena_alloc(&call->scratch, request->reference_count, sizeof *references);
    if (!references) {
        return refuse_for_memory(&call->refusal);
    }
    if (!limiter_look_up(call->service->store, &call->chain, request->references, request->reference_count, references,
                         found)) {
        close_later(call);
        return call_refuse_unavailable(call);
    }
    call->refusal = found->refusal;
    if (found->refusal.code != REFUSAL_NONE) {
        return false;
    }
    *tokens = references_tokens(references, request->reference_count);
    return true;
}

bool limiting_trace_reasoning(struct call *call, struct references_found *found)
{
    assert(call->phase == PHASE_ADMITTED);
    struct reasoning_id id = reasoning_id_of(call->request.reasoning);
    struct text name = text_of(id.string);
    if (!limiter_look_up(call->service->store, &call->chain, &name, 1, &(struct reference){0}, found)) {
        close_later(call);
        return call_refuse_unavailable(call);
    }
    return true;
}

bool limiting_notice(struct call *call, const struct notice_input *input)
{
    bool is_noted = limiter_notice(call->service->store, input);
    if (!is_noted && call->phase == PHASE_ADMITTED) {
        close_later(call);
    }
    return is_noted;
}

void limiting_estimate(struct call *call)
{
    int64_t least_estimate = call->cost.least_estimate;
    if (call->api->unit == UNIT_TOKEN) {
        call->cost = cost_estimate_call(call);
        call->cost.least_estimate = least_estimate;
    } else {
        unit_cost_estimate(call, &call->measures.size);
    }
}

static void take_grant(struct call *call)
{
    const struct grant *grant = &call->grant;
    const struct hosted_tools *hosted = &call->request.hosted;
    call->phase = PHASE_RESERVED;
    call->booked = call->routing.candidates[0];
    call->commit = store_last_commit(call->service->store);
    call->warnings |= grant->lowered ? WARNING_OUTPUT_LOWERED : 0;
    call->warnings |= call->routing.asked_model.data ? WARNING_FALLBACK : 0;
    if (grant->tool_uses > 0) {
        request_limit_tool_uses(&call->request, grant->tool_uses);
        call->warnings |=
            hosted->asked_uses > 0 && grant->tool_uses < hosted->wanted_uses ? WARNING_TOOL_USES_LOWERED : 0;
    }
    waiting_take_place(call);
}

/* Whether it may wait for anything, here or at an upstream that it has already been to. */
static bool may_wait(const struct call *call)
{
    bool may = call->waits.busy_count > 0;
    for (size_t i = 0; i < call->chain.count; i++) {
        may |= call->chain.accounts[i].wait > 0;
    }
    return may;
}

static bool run_reservation(struct call *call, struct reservation_input *input, const struct ledger_opening *opening)
{
    assert(call->phase == PHASE_ADMITTED);
    struct queue_turn turn;
    input->turn = waiting_turn(call, &turn);
    input->keeps_lease = may_wait(call);
    input->keeps_slot = call->keeps_slot;
    struct reservation_result result;
    if (!limiter_reserve(call->service->store, input, opening, &result)) {
        close_later(call);
        return call_refuse_unavailable(call);
    }
    note_status(call, &result.status);
    note_strikes(call, &result.abuse);
    call->way_on = result.way_on;
    if (result.released) {
        close_unleased(call);
        waiting_give_way(call);
    }
    if (!passes(call, &result.refusal)) {
        waiting_note(call, &result.obstacles);
        return false;
    }
    call->grant = result.grant;
    if (result.reserved) {
        take_grant(call);
    }
    return true;
}

/* A question that is asked anew after each wait, of all the call's candidates. */
struct standing_question {
    struct budget_question question;
    struct routing routing;
    struct cost_estimate cost;
};

static bool try_question(struct call *call, void *context)
{
    const struct standing_question *asked = context;
    call->routing = asked->routing;
    call->cost = asked->cost;
    return call->routing.count == 0 ? asked->question.ask(call, (struct ways_on){0}, NULL)
                                    : way_on_ask(call, &asked->question);
}

static bool ask_and_wait(struct call *call, struct budget_question question)
{
    return waiting_run(call, try_question, &(struct standing_question){question, call->routing, call->cost});
}

static bool ask_dry(struct call *call, struct ways_on ways, void *context)
{
    (void)context;
    struct reservation_input input = {call->request_id, &call->chain, .cost = call->cost, .ways = ways,
                                      .dry_run = true};
    return run_reservation(call, &input, NULL);
}

bool limiting_try_budgets(struct call *call)
{
    return ask_and_wait(call, (struct budget_question){limiting_estimate, .ask = ask_dry});
}

static bool reserve_on_first(struct call *call, struct ways_on ways, const struct abuse_input *abuse)
{
    const struct model *first = call->routing.candidates[0];
    struct reservation_input input = {call->request_id, &call->chain, *abuse, call->cost, .ways = ways};
    input.abuse.has_waited = call->waits.total > 0;
    struct ledger_opening opening = {.token_id = call->caller.token_id,
                                     .route = call->api->route,
                                     .model = call->routing.model,
                                     .listed_model = first->name,
                                     .upstream = first->upstream->name,
                                     .tag = call->tag,
                                     .session = call->session,
                                     .asked_model = call->routing.asked_model,
                                     .began = call->began,
                                     .queued = call->waits.total,
                                     .is_retry = call->waits.retries > 0};
    if (call->caller.snapshot->settings.keeps_addresses) {
        opening.address = text_of(strcmp(call->address, "unknown") != 0 ? call->address : NULL);
        opening.client = labels_client(call);
    }
    return run_reservation(call, &input, &opening);
}

static bool refuse_for_pause(struct call *call, struct ways_on ways, duration pause)
{
    if (!ask_dry(call, ways, NULL)) { /* a pause must not hide a spent budget, or the fallback that it leads to */
        return false;
    }
    waiting_note_pause(call, pause);
    call->way_on = ways.if_upstream_held ? WAY_NEXT_UPSTREAM : WAY_NONE;
    return obstacle_refuse_busy(pause, &call->refusal);
}

static bool ask_to_reserve(struct call *call, struct ways_on ways, void *context)
{
    const struct abuse_input *abuse = context;
    const struct model *first = call->routing.candidates[0];
    duration pause = busy_rows_pause(call, first);
    if (pause > 0 ? refuse_for_pause(call, ways, pause) : reserve_on_first(call, ways, abuse)) {
        return true;
    }
    if (call->refusal.code == REFUSAL_UPSTREAM_BUSY) {
        busy_rows_add(call, first);
        bool is_cached =
            first == call->routing.home && abuse->prompt.chars - abuse->prompt.newest_chars >= CACHED_CHARS;
        call->way_on = is_cached && waiting_stay(call, CACHE_PATIENCE) ? WAY_NONE : call->way_on;
    }
    return false;
}

bool limiting_reserve(struct call *call, const struct abuse_input *abuse)
{
    struct abuse_input context = *abuse;
    return ask_and_wait(call, (struct budget_question){limiting_estimate, ask_to_reserve, &context});
}

bool limiting_reserve_again(struct call *call)
{
    assert(call->phase == PHASE_RESERVED);
    if (!limiter_withdraw(call->service->store, call->request_id, &call->chain)) {
        return false;
    }
    call->phase = PHASE_ADMITTED;
    call->waits.retries++;
    waiting_give_way(call);
    limiting_estimate(call);
    bool passed = limiting_reserve(call, &(struct abuse_input){0});
    if (call->way_on == WAY_FALLBACK) { /* clients retry the provider's error, and not a 402 */
        call->refusal.code = REFUSAL_NONE;
    }
    return passed && call->phase == PHASE_RESERVED;
}

bool limiting_rebook(struct call *call, const struct model *model)
{
    struct rebooking_input input = {call->request_id, &call->chain,
                                    .cost = way_on_move_to(call, model, limiting_estimate)};
    struct queue_turn turn;
    input.turn = waiting_turn(call, &turn);
    budget_fit_keep_within(&input.cost, &call->grant);
    struct ledger_booking booking = {model->name, model->upstream->name};
    struct rebooking_result result;
    bool is_stored = limiter_rebook(call->service->store, &input, &booking, &result);
    call->commit = store_last_commit(call->service->store);
    if (is_stored ? !result.moved : account_chain_find(&call->chain, ACCOUNT_UPSTREAM) < call->chain.count) {
        caller_aim_chain(&call->chain, call->routing.model.data, call->booked->upstream);
        if (is_stored && result.is_busy) {
            busy_rows_add(call, model);
        }
        return false;
    }
    if (is_stored && result.grant.output < input.cost.max_output) {
        call->grant.output = result.grant.output;
        call->warnings |= WARNING_OUTPUT_LOWERED;
    }
    budget_fit_charge_at(&input.cost, &call->grant);
    waiting_give_way(call);
    call->booked = model;
    waiting_take_place(call);
    return true;
}

void limiting_reject(struct call *call, const struct abuse_input *abuse)
{
    struct reservation_input input = {call->request_id, &call->chain, *abuse, .is_rejected = true};
    run_reservation(call, &input, NULL);
}

static bool read_status(struct call *call, struct chain_status *status)
{
    bool known = limiter_status(call->service->store, &call->chain, status);
    if (known) {
        note_status(call, status);
    }
    return known;
}

bool limiting_status(struct call *call, struct chain_status *status)
{
    assert(call->phase == PHASE_ARRIVED);
    call->phase = PHASE_CLOSED;
    return read_status(call, status) || call_refuse_unavailable(call);
}

bool limiting_check_guess(struct call *call, enum try_kind kind, bool is_wrong)
{
    struct network_text address = caller_address_key(call->address);
    duration wait;
    if (!limiter_try(call->service->store, &(struct try_input){kind, text_of(address.string), is_wrong}, &wait) ||
        tries_pass(wait, &call->refusal)) {
        return true;
    }
    call->caller.tier = NULL; /* or the answer's headers would tell whether the guess was right */
    return false;
}

/* Inlined, its large result would lie on the stack for the whole of a stream. */
__attribute__((noinline)) void limiting_close(struct call *call)
{
    struct settlement_result result;
    switch (call->phase) {
    case PHASE_ARRIVED:
        if (call->caller.tier && !call->client_gone && call->refusal.code != REFUSAL_UNAVAILABLE) {
            read_status(call, &result.status);
        }
        break;
    case PHASE_ADMITTED:
    case PHASE_RESERVED:
        if (reservation_returns_slot(call->refusal.code) && !call->keeps_slot) {
            settlement_task_return_slots(call->settlement);
        }
        if (settlement_task_run(call->settlement, call->service->store, &result)) {
            note_status(call, &result.status);
            note_spike(call, &result.spike);
        }
        waiting_give_way(call);
        break;
    case PHASE_CLOSED:
        break;
    }
    if (call->commit != 0) {
        store_await_disk(call->service->store, call->commit);
    }
    call->settlement = NULL;
    call->phase = PHASE_CLOSED;
}
