#include "gate/unit_cost.h"

#include "gate/cost.h"
#include "protocol/media/measure.h"
#include "protocol/media/sound_length.h"

/* About what models that hear count. */
enum { MILLISECONDS_A_TOKEN = 100 };

/* Three times as fast as people speak, which leaves room for the times in subtitles. */
enum { MILLISECONDS_A_CHARACTER_AT_LEAST = 20 };

/* A large picture of the best quality takes about a token for each square of 16 pixels. */
enum { PIXELS_A_TOKEN = 256 };

/* What a token budget counts. */
static int64_t tokens_of(const struct call *call, const struct model *model, int64_t units)
{
    const int64_t by_unit[UNITS] = {
        [UNIT_PICTURE] = number_multiply(units, number_max(model->image_tokens, 1)),
        [UNIT_CHARACTER] = units,
        [UNIT_MILLISECOND] = number_divide_up(units, MILLISECONDS_A_TOKEN),
    };
    return number_min(number_add(call->unit_basis.prompt_tokens, by_unit[call->api->unit]), USAGE_MOST);
}

bool unit_cost_prices_tokens(const struct client_api *api, const struct model *model)
{
    return (api->unit == UNIT_PICTURE && model->prices_image_output) ||
           (api->unit == UNIT_MILLISECOND && model->prices_audio_input && model->prices_output) ||
           (api == &rerank_client && model->prices.usual.input > 0);
}

bool unit_cost_prices_only_tokens(const struct client_api *api, const struct model *model)
{
    return api == &rerank_client && unit_cost_prices_tokens(api, model) && model->prices.per_unit[UNIT_CALL] == 0;
}

/* `rerank` is zeroed for the other routes. */
static struct unit_basis count_units(const struct request *request, const struct rerank_size *rerank)
{
    if (request->api == &rerank_client) {
        return (struct unit_basis){.units = rerank->search_units, .most_units = rerank->most_search_units};
    }
    if (request->api->unit == UNIT_MILLISECOND) {
        struct sound_length length = sound_length(request->sound);
        return (struct unit_basis){.units = length.likely,
                                   .most_units = length.most,
                                   .heard_units = sound_length_by_size(request->sound.size)};
    }
    int64_t units = request->api->unit == UNIT_CHARACTER ? request_spoken_chars(request) : request->choices;
    return (struct unit_basis){.units = units, .most_units = units};
}

/* The most that a provider may report, where a row is priced by tokens. */
static struct usage most_reported_tokens(const struct call *call, const struct model *model, int64_t prompt)
{
    int64_t units = call->unit_basis.most_units;
    struct usage most = {.input = prompt};
    if (call->api->unit == UNIT_PICTURE) {
        int64_t each = number_max(number_multiply(model->image_tokens, COST_PICTURE_CEILING_FACTOR),
                                  images_pixels(&call->request) / PIXELS_A_TOKEN);
        most.output = most.image_output = number_min(number_multiply(units, each), USAGE_MOST);
    } else if (call->api->unit == UNIT_MILLISECOND) {
        most.audio_input = number_divide_up(units * PRICE_TOKENS_A_MINUTE, MINUTE / MILLISECOND);
        most.input = number_add(prompt, most.audio_input);
    }
    most.input = number_min(most.input, USAGE_MOST);
    return most;
}

/* Raises the estimate and the ceiling to cover one more row. `prompt` is the ceiling of its text and pictures. */
static void cover_row(struct call *call, const struct model *model, int64_t prompt)
{
    const struct unit_basis *basis = &call->unit_basis;
    const struct prices *prices = &model->prices;
    struct cost_estimate *cost = &call->cost;
    struct amount likely = {tokens_of(call, model, basis->units), price_units(prices, call->api->unit, basis->units)};
    struct amount most = {tokens_of(call, model, basis->most_units),
                          price_units(prices, call->api->unit, basis->most_units)};
    if (unit_cost_prices_only_tokens(call->api, model)) {
        likely.nanos = price_usage(prices, &(struct usage){.input = likely.tokens}).nanos;
    }
    if (unit_cost_prices_tokens(call->api, model)) {
        struct usage tokens = most_reported_tokens(call, model, prompt);
        struct amount by_tokens = price_usage(prices, &tokens);
        most = (struct amount){number_max(most.tokens, by_tokens.tokens), number_max(most.nanos, by_tokens.nanos)};
    }
    cost->estimate = number_max(cost->estimate, likely.tokens);
    cost->at_estimate.flat = number_max(cost->at_estimate.flat, likely.nanos);
    cost->ceiling = number_max(cost->ceiling, most.tokens);
    cost->at_ceiling.flat = number_max(cost->at_ceiling.flat, number_max(most.nanos, likely.nanos));
}

void unit_cost_estimate(struct call *call, const struct request_size *size)
{
    const struct request *request = &call->request;
    const struct model *first = call->routing.candidates[0];
    struct rerank_size rerank = call->api == &rerank_client ? rerank_measure(request) : (struct rerank_size){0};
    call->unit_basis = count_units(request, &rerank);
    call->unit_basis.prompt_tokens = cost_estimate_prompt(size, number_multiply(request->images, first->image_tokens));
    call->cost =
        (struct cost_estimate){.choices = 1, .strict = caller_is_strict(&call->caller), .expected = first->prices};
    bool by_tokens = unit_cost_prices_only_tokens(call->api, first);
    call->cost.unit = by_tokens ? UNIT_TOKEN : call->api->unit;
    call->cost.units = by_tokens ? 0 : call->unit_basis.units;
    for (size_t i = 0; i < call->routing.count; i++) {
        const struct model *model = call->routing.candidates[i];
        cover_row(call, model, number_add(cost_prompt_ceiling(request, size, model), rerank.most_extra_tokens));
    }
}

struct usage unit_cost_reported_tokens(enum unit unit, struct usage usage)
{
    if (unit == UNIT_PICTURE) {
        usage.image_output = usage.output;
    } else if (unit == UNIT_MILLISECOND && usage.audio_input == 0) { /* it does not say how much was sound */
        usage.audio_input = usage.input;
    }
    return usage;
}

/* A file can play longer than we count, in ways that only a decoder would find. Its transcript shows that. */
static int64_t estimated_units(const struct attempt *attempt)
{
    const struct unit_basis *basis = &attempt->call->unit_basis;
    int64_t by_transcript = number_multiply(attempt->summary.output_chars, MILLISECONDS_A_CHARACTER_AT_LEAST);
    return number_max(basis->units, number_min(by_transcript, basis->heard_units));
}

/* The units that the answer reports, or that the request leaves no doubt of; or 0. */
static int64_t known_units(const struct attempt *attempt)
{
    const struct unit_basis *basis = &attempt->call->unit_basis;
    enum unit unit = attempt->call->api->unit;
    if (unit == UNIT_CHARACTER) {
        return basis->units;
    }
    return number_max(attempt->summary.units, unit == UNIT_CALL && basis->most_units == 1);
}

/* Pictures go by tokens where there are both. Sound and reranking go by units then. */
static bool goes_by_reported_tokens(const struct attempt *attempt)
{
    const struct client_api *api = attempt->call->api;
    const struct reply_summary *summary = &attempt->summary;
    if (!attempt_is_whole(attempt) || !unit_cost_prices_tokens(api, attempt->model)) {
        return false;
    }
    if (api->unit == UNIT_PICTURE) {
        return summary->reported && summary->usage.output > 0;
    }
    return (api->unit == UNIT_CALL ? summary->input_known : summary->reported) &&
           (summary->units == 0 || unit_cost_prices_only_tokens(api, attempt->model));
}

bool unit_cost_usage(const struct attempt *attempt, struct usage *usage)
{
    const struct call *call = attempt->call;
    const struct reply_summary *summary = &attempt->summary;
    if (goes_by_reported_tokens(attempt)) {
        *usage = unit_cost_reported_tokens(call->api->unit, summary->usage);
        return true;
    }
    *usage = (struct usage){.reported_nanos = summary->usage.reported_nanos};
    if (unit_cost_prices_only_tokens(call->api, attempt->model)) {
        usage->input = number_max(tokens_of(call, attempt->model, 0), summary->usage.input);
        return false;
    }
    int64_t units = known_units(attempt);
    bool is_known = attempt_is_whole(attempt) && units > 0;
    usage->unit = call->api->unit;
    usage->units = is_known ? units : number_max(units, estimated_units(attempt));
    usage->input = tokens_of(call, attempt->model, usage->units);
    return is_known;
}
