#include "gate/routing.h"

#include <inttypes.h>
#include <stdio.h>

#include "policy/candidates.h"

typedef bool model_test(const struct model *model, const void *context);

/* Moves the candidates that pass to the front, and otherwise keeps the order. Returns their number. */
static size_t prefer(struct routing *routing, model_test *passes, const void *context)
{
    size_t moved = 0;
    for (size_t i = 0; i < routing->count; i++) {
        const struct model *model = routing->candidates[i];
        if (passes(model, context)) {
            for (size_t at = i; at > moved; at--) {
                routing->candidates[at] = routing->candidates[at - 1];
            }
            routing->candidates[moved++] = model;
        }
    }
    return moved;
}

static struct text sent_model(const struct routing *routing, const struct model *model)
{
    return model->upstream_model.data ? model->upstream_model : routing->model;
}

static void make_first_home(struct routing *routing)
{
    routing->home = routing->candidates[0];
    routing->home_model = sent_model(routing, routing->home);
}

/* Keeps the candidates that pass, and returns whether any is left. One that cannot serve this call is taken not to have
 * served the earlier ones. */
static bool keep(struct routing *routing, model_test *passes, const void *context)
{
    size_t before = routing->count;
    routing->count = prefer(routing, passes, context);
    for (size_t i = routing->count; i < before && routing->count > 0; i++) {
        if (routing->candidates[i] == routing->home) {
            make_first_home(routing);
        }
    }
    return routing->count > 0;
}

struct text routing_sent_model(const struct call *call, const struct model *model)
{
    return sent_model(&call->routing, model);
}

struct request_target routing_target(const struct call *call, const struct model *model)
{
    const struct upstream *upstream = model->upstream;
    return (struct request_target){
        .dialect = dialect_of(upstream->profile, routing_sent_model(call, model)),
        .model = routing_sent_model(call, model),
        .limit_field = upstream->limit_field.data,
        .stream_usage = upstream->stream_usage,
        .reasoning = model->reasoning == NO_LIMIT ? MODEL_REASONING_UNKNOWN
                     : model->reasoning           ? MODEL_REASONING_YES
                                                  : MODEL_REASONING_NO,
    };
}

const struct upstream_api *routing_api(const struct call *call, const struct model *model)
{
    struct text apis = model->upstream->apis;
    bool has_choice = apis.size > 0 && memchr(apis.data, ',', apis.size);
    struct request_target target = has_choice ? routing_target(call, model) : (struct request_target){0};
    return api_choose(call->api, &call->request, apis, &target);
}

static bool is_not_paused(const struct model *model, const void *context)
{
    const struct call *call = context;
    return !call->service || pauses_left(&call->service->pauses, model->upstream->name, routing_sent_model(call, model),
                                         clock_steady()) == 0;
}

bool routing_find_model(struct call *call)
{
    const struct snapshot *snapshot = call->caller.snapshot;
    struct text name = call->routing.asked_model.data  ? call->routing.fallback
                       : call->api->uses_default_model ? snapshot->settings.default_model
                                                       : call->request.model;
    if (!name.data) {
        return refuse(&call->refusal, REFUSAL_MODEL_NOT_FOUND, NULL,
                      "This service has no default model. Use /v1/chat/completions, or ask the operator to set "
                      "settings.default_model.");
    }
    call->routing.model = arena_copy(&call->arena, name);
    if (!call->routing.model.data) {
        return refuse_for_memory(&call->refusal);
    }
    caller_aim_chain(&call->chain, call->routing.model.data, NULL);
    if (caller_has_model(&call->caller, call->routing.model.data)) {
        call->routing.count =
            candidates_for(snapshot, call->routing.model.data, &call->chain.accounts[0].id, call->routing.candidates);
    }
    if (call->routing.count > 0 && !call->routing.asked_model.data) {
        make_first_home(&call->routing);
    }
    if (call->routing.count > 1) {
        prefer(&call->routing, is_not_paused, call);
    }
    return call->routing.count > 0 ||
           refuse(&call->refusal, REFUSAL_MODEL_NOT_FOUND, "model",
                  "The model \"%s\" does not exist here, or is not open to you. GET /v1/models lists yours.",
                  call->routing.model.data);
}

static bool is_reachable(const struct model *model, const void *call)
{
    return routing_api(call, model) != NULL;
}

static bool is_native(const struct model *model, const struct call *call)
{
    return routing_api(call, model) == call->api->native;
}

/* The first candidate that takes the call as it is, or the first that needs it translated. NULL if there is none. */
static const struct model *first_of_kind(const struct call *call, bool native)
{
    for (size_t i = 0; i < call->routing.count; i++) {
        if (is_native(call->routing.candidates[i], call) == native) {
            return call->routing.candidates[i];
        }
    }
    return NULL;
}

static bool prices_unit(const struct model *model, const void *context)
{
    const struct client_api *api = context;
    return model->prices.per_unit[api->unit] != NO_LIMIT;
}

static bool require_unit(struct call *call)
{
    return call->api->unit == UNIT_TOKEN || keep(&call->routing, prices_unit, call->api) ||
           refuse(&call->refusal, REFUSAL_MODEL_NOT_PRICED, "model",
                  "The model \"%s\" has no price for %s, so it is not served there. Use another, or ask the "
                  "operator to set its %s.",
                  call->routing.model.data, call->api->route, price_unit_column(call->api->unit));
}

static bool require_api(struct call *call)
{
    struct text apis = call->routing.candidates[0]->upstream->apis;
    if (!keep(&call->routing, is_reachable, call)) {
        return refuse(&call->refusal, REFUSAL_INVALID_REQUEST, "model",
                      "The model \"%s\" is served only in other APIs (%.*s), and a call to %s is not translated to "
                      "those. Call it in one of them, or use another model.",
                      call->routing.model.data, TEXT_ARGS(apis), call->api->route);
    }
    call->request.may_be_translated = first_of_kind(call, false) != NULL;
    return true;
}

bool routing_choose(struct call *call)
{
    return routing_find_model(call) && require_unit(call) && require_api(call);
}

/* Tries the APIs of a row's upstream, from the best on, until one can carry the call. */
static void prepare_for(struct call *call, const struct model *model, struct refusal *refusal)
{
    for (const struct upstream_api *api; (api = routing_api(call, model)) && api != call->api->native;) {
        if (request_prepare_translation(&call->request, api, refusal) || refusal->code != REFUSAL_INVALID_REQUEST) {
            return;
        }
    }
}

bool routing_prepare_translation(struct call *call)
{
    if (!call->request.may_be_translated) {
        return true;
    }
    struct refusal refusal = {.code = REFUSAL_INVALID_REQUEST};
    for (size_t i = 0; i < call->routing.count && refusal.code == REFUSAL_INVALID_REQUEST; i++) {
        prepare_for(call, call->routing.candidates[i], &refusal);
    }
    if (refusal.code != REFUSAL_INVALID_REQUEST || !keep(&call->routing, is_reachable, call)) {
        call->refusal = refusal;
        return false;
    }
    if (!first_of_kind(call, true)) {
        request_forget_dropped(&call->request);
    }
    return true;
}

bool routing_can_count(struct call *call)
{
    return is_reachable(call->routing.candidates[0], call) && keep(&call->routing, is_reachable, call);
}

static bool is_other_row(const struct model *model, const void *row)
{
    return model != row;
}

bool routing_drop_first(struct call *call)
{
    bool has_spare = routing_has_spare(&call->routing, 0);
    if (has_spare) {
        call->routing.count = prefer(&call->routing, is_other_row, call->routing.candidates[0]);
    }
    return has_spare;
}

static bool is_on_upstream(const struct model *model, const void *name)
{
    return text_is(model->upstream->name, name);
}

static bool is_elsewhere(const struct model *model, const void *upstream)
{
    return model->upstream != upstream;
}

void routing_pass_over(struct call *call)
{
    call->routing.count = prefer(&call->routing, is_elsewhere, call->routing.candidates[0]->upstream);
}

void routing_prefer_upstream(struct call *call, const char *upstream, bool binds)
{
    struct routing *routing = &call->routing;
    bool serves = prefer(routing, is_on_upstream, upstream) > 0;
    if (serves) {
        make_first_home(routing);
    }
    if (serves && binds) {
        routing->bound_to = routing->candidates[0]->upstream;
    } else {
        prefer(routing, is_not_paused, call);
    }
}

bool routing_is_foreign(const struct call *call, const struct model *model)
{
    if (call->routing.has_no_home) {
        return true;
    }
    const struct model *home = call->routing.home;
    struct text name = routing_sent_model(call, model);
    if (!home || (home == model && text_equal(name, call->routing.home_model))) {
        return false;
    }
    enum maker maker = dialect_of(model->upstream->profile, name).maker;
    bool is_same_model = maker == MAKER_UNKNOWN
                             ? text_equal(name, call->routing.home_model)
                             : maker == dialect_of(home->upstream->profile, call->routing.home_model).maker;
    /* Claude's signatures hold wherever it is served. */
    return !is_same_model || (model->upstream->profile != home->upstream->profile && maker != MAKER_ANTHROPIC);
}

bool routing_has_spare(const struct routing *routing, size_t index)
{
    return index + 1 < routing->count && (routing->candidates[index]->upstream != routing->bound_to ||
                                          routing->candidates[index + 1]->upstream == routing->bound_to);
}

bool routing_has_upstream(const struct routing *routing, const char *upstream)
{
    bool has = false;
    for (size_t i = 0; i < routing->count; i++) {
        has |= is_on_upstream(routing->candidates[i], upstream);
    }
    return has;
}

bool routing_pin_upstream(struct call *call, const char *upstream)
{
    return keep(&call->routing, is_on_upstream, upstream) ||
           refuse(&call->refusal, REFUSAL_NOT_FOUND, NULL,
                  "The request refers to a response or item whose provider does not serve this model. Use the model "
                  "that made it, or send its content instead.");
}

bool routing_use_upstream(struct call *call, const char *name)
{
    const struct snapshot *snapshot = call->caller.snapshot;
    struct model *model = arena_alloc(&call->arena, 1, sizeof *model);
    if (!model) {
        return refuse_for_memory(&call->refusal);
    }
    const struct upstream *upstream = snapshot_upstream(snapshot, text_of(name));
    model->upstream = upstream && !upstream->is_echo ? upstream : NULL;
    call->routing = (struct routing){.model = TEXT(""), .candidates = {model}, .count = 1};
    return (model->upstream && is_reachable(model, call)) ||
           refuse(&call->refusal, REFUSAL_NOT_FOUND, NULL, "The provider that gave this response does not store it.");
}

/* The provider reports a tool's tokens with the call's, so they are charged at the prices of `model`. A tool's model is
 * sent as the client names it. */
static bool prices_tool_model(const struct model *model, const void *context)
{
    const struct call *call = context;
    struct text name = call->request.tool_model;
    if (text_equal(name, routing_sent_model(call, model))) {
        return true;
    }
    char string[REQUEST_NAME_BYTES + 1];
    (void)snprintf(string, sizeof string, "%.*s", TEXT_ARGS(name));
    const struct model *rows[SNAPSHOT_MOST_CANDIDATES];
    size_t count = caller_has_model(&call->caller, string) ? candidates_of(call->caller.snapshot, string, rows) : 0;
    for (size_t i = 0; i < count; i++) {
        const struct model *row = rows[i];
        if (row->upstream == model->upstream && (!row->upstream_model.data || text_equal(row->upstream_model, name))) {
            return price_is_same(&row->prices, &model->prices);
        }
    }
    return false;
}

bool routing_cover_tool_model(struct call *call)
{
    const struct request *request = &call->request;
    return !request->tool_model.data || !request->unbounded[UNBOUNDED_HOSTED_TOOLS] ||
           keep(&call->routing, prices_tool_model, call) ||
           refuse(&call->refusal, REFUSAL_UNBOUNDED_COST, "tools",
                  "A tool, such as an advisor, would run the model \"%.*s\", which is not open to you at the prices of "
                  "this call. Remove the tool, or give it the call's own model.",
                  TEXT_ARGS(request->tool_model));
}

/* From the worst to none. */
enum price_lack { LACKS_PRICE, LACKS_SEARCH_PRICE, LACKS_SURE_PRICE, LACKS_NOTHING };

static enum price_lack find_price_lack(const struct call *call, const struct model *model)
{
    if (call->api->unit == UNIT_TOKEN &&
        (!model->prices_input || (!model->prices_output && call->api->purpose != API_EMBEDS))) {
        return LACKS_PRICE;
    }
    if (!model->prices_search && call->request.hosted.searches && is_native(model, call)) {
        return LACKS_SEARCH_PRICE;
    }
    bool is_exact = !model->is_glob || (model->follows_list && model->is_listed);
    return !is_exact && caller_is_strict(&call->caller) ? LACKS_SURE_PRICE : LACKS_NOTHING;
}

static bool is_priced_enough(const struct model *model, const void *context)
{
    const struct call *call = context;
    if (find_price_lack(call, model) == LACKS_NOTHING) {
        return true;
    }
    struct account_chain chain = call->chain;
    caller_aim_chain(&chain, call->routing.model.data, model->upstream);
    return !account_chain_counts_money(&chain);
}

static bool has_flat_picture_price(const struct model *model, const void *context)
{
    (void)context;
    return !model->prices_image_output;
}

static bool refuse_unpriced(struct refusal *refusal, enum price_lack lack, const char *model)
{
    if (lack == LACKS_PRICE) {
        return refuse(refusal, REFUSAL_MODEL_NOT_PRICED, "model",
                      "A budget in dollars applies, and the model \"%s\" has no price. Use another, or ask the "
                      "operator to price it.",
                      model);
    }
    if (lack == LACKS_SEARCH_PRICE) {
        return refuse(refusal, REFUSAL_MODEL_NOT_PRICED, "tools",
                      "A budget in dollars applies, and web search has no price on the model \"%s\". Turn the search "
                      "tool off, or ask the operator to set search_usd.",
                      model);
    }
    return refuse(refusal, REFUSAL_UNBOUNDED_COST, "model",
                  "Your tier has a strict budget, and the model \"%s\" is priced only by a pattern. Use one that GET "
                  "/v1/models lists.",
                  model);
}

static bool may_fit(const struct model *model, const void *context)
{
    const struct request_size *size = context;
    return size->least_tokens <= model->context_tokens;
}

/* The words are Anthropic's, at which agents compact. Claude Code drops as much as the two numbers differ by. */
bool routing_require_context(struct call *call)
{
    const struct request_size *size = &call->measures.size;
    if (call->api->purpose != API_GENERATES || call->request.compacts || call->request.may_be_cut) {
        return true;
    }
    int64_t largest = 0;
    for (size_t i = 0; i < call->routing.count; i++) {
        largest = number_max(largest, call->routing.candidates[i]->context_tokens);
    }
    return keep(&call->routing, may_fit, size) || refuse(&call->refusal, REFUSAL_CONTEXT_EXCEEDED, call->api->turns,
                                                         "prompt is too long: %" PRId64 " tokens > %" PRId64 " maximum",
                                                         number_max(size->text_tokens, size->least_tokens), largest);
}

bool routing_require_prices(struct call *call)
{
    if (call->api->unit == UNIT_PICTURE && caller_is_strict(&call->caller) &&
        !keep(&call->routing, has_flat_picture_price, NULL)) {
        return refuse(&call->refusal, REFUSAL_UNBOUNDED_COST, "model",
                      "Your tier has a strict budget, and the model \"%s\" prices a picture by its tokens, which "
                      "cannot be known beforehand. Use one with a fixed price.",
                      call->routing.model.data);
    }
    struct routing *routing = &call->routing;
    enum price_lack mildest = LACKS_PRICE;
    for (size_t i = 0; i < routing->count; i++) {
        mildest = (enum price_lack)number_max(mildest, find_price_lack(call, routing->candidates[i]));
    }
    if (!keep(routing, is_priced_enough, call)) {
        return refuse_unpriced(&call->refusal, mildest, routing->model.data);
    }
    routing->is_unpriced = false;
    for (size_t i = 0; i < routing->count; i++) {
        routing->is_unpriced |= find_price_lack(call, routing->candidates[i]) != LACKS_NOTHING;
    }
    return true;
}
