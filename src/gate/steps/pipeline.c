#include "gate/steps/pipeline.h"

#include "gate/body.h"
#include "gate/cost.h"
#include "gate/limiting.h"
#include "gate/proxy/outcome.h"
#include "gate/proxy/proxy.h"
#include "gate/response/response.h"
#include "gate/routing.h"
#include "gate/steps/abuse_input.h"
#include "gate/steps/auth.h"
#include "gate/steps/file_counting.h"
#include "gate/steps/guards.h"
#include "gate/steps/labels.h"
#include "gate/steps/loop_breaker.h"
#include "gate/steps/screening.h"
#include "gate/trial.h"
#include "gate/unit_cost.h"
#include "gate/unknown_fields.h"
#include "gate/warning.h"
#include "gate/way_on.h"
#include "protocol/request/form.h"

static bool parse_body(struct call *call)
{
    struct text body = buffer_text(&call->body);
    struct text type = call->api->uploads ? exchange_content_type(call->exchange) : (struct text){0};
    if (type.data && multipart_is_form(type)) {
        return form_read_request(&call->request, call->api, type, body, &call->scratch, &call->refusal);
    }
    return request_read(&call->request, call->api, body, &call->scratch, &call->refusal) &&
           (!call->model_in_url.data || request_name_model(&call->request, call->model_in_url, &call->refusal));
}

static bool read_request(struct call *call)
{
    bool read_already = call->request.api != NULL;
    return read_already || (body_read(call) && parse_body(call));
}

/* An app's end user has limits of its own, so it must be known before the request is admitted. If no header names it,
 * the body is read now. The app itself is only checked meanwhile, so that an end user who is refused costs it no slot.
 *
 * A malformed request passes this step with its refusal set: it takes a slot like any other, and a ban or the rate is
 * the first reason to give. */
static bool name_end_user(struct call *call)
{
    if (!auth_check_header(call) || !auth_lacks_end_user(call)) {
        return true;
    }
    if (call->api && !limiting_check(call)) {
        return false;
    }
    bool readable = !call->api || read_request(call);
    struct text name = call->request.end_user;
    if (!readable && !name.data) {
        return true;
    }
    return auth_look_up_end_user(call, name.data ? name : TEXT(CALLER_NOBODY)) && auth_require(call);
}

static bool admit(struct call *call)
{
    return limiting_admit(call) && call->refusal.code == REFUSAL_NONE;
}

/* The hits of a call to a model score even if they refuse it. Returns false. */
static bool score_rejection(struct call *call)
{
    struct abuse_input abuse;
    if (call->refusal.code == REFUSAL_CONTENT_REJECTED && abuse_input_of_hits(call, &abuse)) {
        limiting_reject(call, &abuse);
    }
    return false;
}

static bool screen_and_score(struct call *call)
{
    return (screening_check_request(call) && screening_add_filters(call)) || score_rejection(call);
}

static bool guard_and_score(struct call *call)
{
    return guards_judge(call) || score_rejection(call);
}

/* For /v1/screen a verdict on the text is the answer, and no refusal. */
static bool screen_and_tell(struct call *call)
{
    /* Guards cost the operator money, so they do not work for a caller who could pay for no call. */
    if (call->caller.snapshot->guard_count > 0) {
        call->cost = trial_least_cost(&call->caller, &call->chain);
    }
    bool safe = screening_check_request(call) && guards_judge(call);
    call->screening.warnings |= call->warnings & WARNING_RULE;
    if (!safe && !request_screening_is_verdict(&call->refusal)) {
        return false;
    }
    struct json_writer json = {.out = &call->response.written};
    json.out->quota = &call->quota;
    json_open_object(&json, NULL);
    request_screening_write(&call->screening, &call->request, safe, &json);
    json_close_object(&json);
    return response_ready(call, "application/json");
}

static bool follow_reasoning(struct call *call)
{
    if (!call->request.reasoning.data || call->routing.count == 1) {
        return true;
    }
    struct references_found found;
    if (!limiting_trace_reasoning(call, &found)) {
        return false;
    }
    if (found.refusal.code == REFUSAL_NONE) {
        routing_prefer_upstream(call, found.upstream, call->request.reasoning_is_encrypted);
    }
    return true;
}

/* A reference must be the caller's own, and decides the upstream. */
static bool follow_references(struct call *call, int64_t *referred_tokens)
{
    struct references_found found;
    return call->request.reference_count == 0 ||
           (limiting_look_up(call, &found, referred_tokens) && routing_pin_upstream(call, found.upstream));
}

static bool estimate_cost(struct call *call)
{
    struct measures *measures = &call->measures;
    if (!routing_require_prices(call)) {
        return false;
    }
    measures->size = request_measure(&call->request);
    if (!routing_require_context(call)) {
        return false;
    }
    bool is_countable = call->api->unit == UNIT_TOKEN && file_counting_is_possible(call);
    call->cost.least_estimate = is_countable ? number_max(cost_estimate_prompt(&measures->size, 0), 1) : 0;
    limiting_estimate(call);
    return true;
}

/* The fallback may have made what the call refers to, at a provider that lacks the model that is asked for. So the
 * budgets are asked before the call is refused for that, and lead to the fallback again while they are spent. */
static bool follow_references_or_fall_back(struct call *call)
{
    struct references_found found;
    if (call->request.reference_count == 0) {
        return true;
    }
    if (!limiting_look_up(call, &found, &call->measures.referred_tokens)) {
        return false;
    }
    bool may_fall_back = !routing_has_upstream(&call->routing, found.upstream) && way_on_has_fallback(call);
    return (!may_fall_back || (estimate_cost(call) && limiting_try_budgets(call))) &&
           routing_pin_upstream(call, found.upstream);
}

static bool count_files_and_reserve(struct call *call, const struct abuse_input *abuse)
{
    if (!file_counting_run(call) || !call_is_awaited(call)) {
        return false;
    }
    call->cost.least_estimate = 0;
    limiting_estimate(call);
    return limiting_reserve(call, abuse);
}

/* Signals, sanction and budgets, in one transaction. Files that may not fit are counted, and then it runs again. */
static bool reserve(struct call *call)
{
    struct abuse_input abuse;
    if (!abuse_input_of_hits(call, &abuse)) {
        return false;
    }
    abuse.prompt = abuse_input_of_prompt(call, &call->measures.size);
    return limiting_reserve(call, &abuse) && (!call->grant.needs_count || count_files_and_reserve(call, &abuse));
}

/* A chat upstream has no route for this, and neither have some servers that speak the call's API. */
static bool count_tokens(struct call *call)
{
    int64_t referred_tokens = 0;
    if (routing_can_count(call)) {
        bool counted = cost_require_own_state(call) && follow_references(call, &referred_tokens) && proxy_call(call);
        if (!counted || !outcome_lacks_counting(call, call->response.status)) {
            return counted;
        }
        call->response.headers.size = 0;
    }
    call->api->write_count(cost_count_tokens(&call->request, call->routing.candidates[0]), &call->response.written);
    return response_ready(call, "application/json");
}

static bool find_storing_upstream(struct call *call)
{
    struct references_found found;
    int64_t tokens;
    return limiting_look_up(call, &found, &tokens) && routing_use_upstream(call, found.upstream);
}

static bool call_upstream(struct call *call)
{
    bool is_relayed = proxy_call(call);
    screening_report_answer(call);
    return is_relayed;
}

typedef bool step(struct call *call);

static bool run(step *const *steps, struct call *call)
{
    while (*steps && (*steps)(call)) {
        steps++;
    }
    return *steps == NULL;
}

/* A translated answer repeats the name. */
static bool name_fallback(struct call *call)
{
    return request_name_model(&call->request, call->routing.fallback, &call->refusal);
}

static bool fit_model(struct call *call);

// clang-format off
static step *const admission_steps[] = {auth_require, name_end_user, call_is_awaited, admit, NULL};

static step *const model_steps[] = {
    labels_read, read_request, routing_choose, call_is_awaited, loop_breaker_check, screen_and_score,
    unknown_fields_check, fit_model, call_is_awaited, call_upstream, NULL};

/* What fit_model runs. If the budgets refuse the call, it may run fallback_steps, and then these again. */
static step *const fitting_steps[] = {
    routing_prepare_translation, cost_require_bound, routing_cover_tool_model, follow_reasoning,
    follow_references_or_fall_back, estimate_cost, call_is_awaited, guard_and_score, call_is_awaited, reserve, NULL};

static step *const fallback_steps[] = {parse_body, name_fallback, routing_choose, screen_and_score, NULL};

static step *const count_steps[] = {read_request, routing_find_model, screening_check_request, call_is_awaited, count_tokens, NULL};

static step *const stored_steps[] = {find_storing_upstream, screening_add_filters, call_is_awaited, call_upstream, NULL};

static step *const screen_steps[] = {read_request, screen_and_tell, NULL};

static step *const *const steps_by_purpose[] = {
    [API_GENERATES] = model_steps,
    [API_EMBEDS] = model_steps,
    [API_CONVERTS] = model_steps,
    [API_COUNTS] = count_steps,
    [API_SCREENS] = screen_steps,
};
// clang-format on

/* Masks and translations depend on the upstream, so the body is read anew. */
static bool fit_fallback(struct call *call, void *context)
{
    (void)context;
    call_forget_request(call);
    call->measures = (struct measures){0};
    return run(fallback_steps, call) && run(fitting_steps, call);
}

static bool fit_model(struct call *call)
{
    return run(fitting_steps, call) || way_on_fall_back(call, fit_fallback, NULL);
}

bool pipeline_run_api(struct call *call)
{
    return run(admission_steps, call) && run(steps_by_purpose[call->api->purpose], call);
}

bool pipeline_run_stored(struct call *call)
{
    return run(admission_steps, call) && run(stored_steps, call);
}

bool pipeline_run_authorizer(struct call *call)
{
    return run(admission_steps, call);
}
