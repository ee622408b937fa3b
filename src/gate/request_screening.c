#include "gate/request_screening.h"

#include "gate/warning.h"
#include "protocol/word.h"
#include "screen/placeholder.h"

#include <inttypes.h>

/* Enough of what follows a cut to tell what it has cut through. */
enum { BYTES_PAST_CUT = 4096 };

static bool cap_length(struct request_screening *screening, struct request *request, const struct tier *tier,
                       struct refusal *refusal)
{
    if (!tier || tier->max_message_chars == NO_LIMIT || request->api->purpose == API_EMBEDS) {
        return true;
    }
    bool truncated = false;
    bool fits = request_cap_messages(request, tier->max_message_chars, tier->truncates, &truncated, refusal);
    screening->warnings |= truncated ? WARNING_TRUNCATED : 0;
    return fits;
}

/* What the rules hit in one segment. */
struct segment_masks {
    const struct screen_mask *masks;
    size_t count;
};

/* Signed reasoning comes from the provider, which has seen all that it holds. */
static bool keeps_secrets(const struct text_segment *segment)
{
    return segment->fixed || segment->for_provider;
}

static struct screen_place place_of(const struct request *request, size_t index)
{
    const struct text_segment *segment = &request->segments[index];
    /* A chat upstream checks no signature, so a false one must not keep text from being masked. */
    bool fixed = segment->fixed && !request->may_be_translated;
    return (struct screen_place){segment->message,       segment->user_turn,
                                 segment->newest,        fixed,
                                 keeps_secrets(segment), request_segment_name(request, index)};
}

/* What is left of a secret after a cut may hit no rule. So this moves the cut back, before the first thing that would
 * be masked or hidden only in the longer text. It records no hits. */
static bool move_cut(const struct screening *screen, struct request *request, size_t index)
{
    struct text kept = request->segments[index].text;
    struct text longer = text_cut(request_uncut_text(request, index), kept.size + BYTES_PAST_CUT);
    if (kept.size == 0 || longer.size == kept.size) {
        return true;
    }
    struct screening with_cut = {.rules = screen->rules, .arena = screen->arena, .audience = screen->audience};
    struct screening without = with_cut;
    if (!screen_text(&without, longer, place_of(request, index)) ||
        (without.mask_count > 0 && !screen_text(&with_cut, kept, place_of(request, index)))) {
        return false;
    }
    for (size_t i = 0, next = 0; i < without.mask_count && without.masks[i].start < kept.size; i++) {
        const struct screen_mask *mask = &without.masks[i];
        while (next < with_cut.mask_count && with_cut.masks[next].end < mask->end &&
               with_cut.masks[next].end < kept.size) {
            next++;
        }
        if (next == with_cut.mask_count || with_cut.masks[next].start > mask->start) {
            return request_cut(request, index, mask->start);
        }
    }
    return true;
}

/* Sets `*all` to an entry for each segment, unless none has a mask. */
static bool screen_segments(struct screening *screen, struct request *request, struct segment_masks **all)
{
    for (size_t i = 0; i < request->segment_count; i++) {
        if (!move_cut(screen, request, i) || !screen_text(screen, request->segments[i].text, place_of(request, i))) {
            return false;
        }
        if (screen->mask_count == 0) {
            continue;
        }
        if (!*all && !(*all = arena_alloc(screen->arena, request->segment_count, sizeof **all))) {
            return false;
        }
        (*all)[i] = (struct segment_masks){screen->masks, screen->mask_count};
    }
    return true;
}

static bool make_placeholders(struct request_screening *screening)
{
    struct screening *screen = &screening->screen;
    struct digest key = placeholder_key(screening->installation_key, screening->user, screening->end_user);
    for (size_t i = 0; i < screen->hidden.count; i++) {
        struct hidden_value *value = screen->hidden.all[i];
        value->placeholder = placeholder_make(&key, value->rule, value->text, screen->arena);
    }
    return hidden_values_index(&screen->hidden, screen->arena);
}

/* The names and ids of tools and calls must match others, which no placeholder is restored in. */
static bool is_identifier(const struct request *request, size_t index)
{
    return !request->segments[index].in_data &&
           word_is_among(request_segment_name(request, index),
                         WORDS("name", "id", "call_id", "tool_call_id", "tool_use_id"));
}

/* Replaces what the rules hit, and between those the values that were hidden elsewhere. */
static bool edit_segment(const struct screening *screen, struct request *request, size_t index,
                         struct segment_masks hit)
{
    const struct text_segment *segment = &request->segments[index];
    struct hidden_repeat *repeats = NULL;
    size_t count = keeps_secrets(segment) || is_identifier(request, index)
                       ? 0
                       : hidden_values_find(&screen->hidden, segment->text, &repeats, screen->arena);
    bool done = !screen->arena->failed;
    for (size_t next = 0, i = 0; done && i <= hit.count; i++) {
        const struct screen_mask *mask = i < hit.count ? &hit.masks[i] : NULL;
        for (; done && next < count && (!mask || repeats[next].start < mask->end); next++) {
            const struct hidden_repeat *repeat = &repeats[next];
            done = (mask && repeat->end > mask->start) ||
                   request_mask(request, index, repeat->start, repeat->end, 0, repeat->value->placeholder.data);
        }
        done = done && (!mask || request_mask(request, index, mask->start, mask->end, mask->quoting,
                                              mask->hidden ? screen->hidden.all[mask->hidden - 1]->placeholder.data
                                                           : REQUEST_MASK));
    }
    return done;
}

static bool screen_and_edit(struct request_screening *screening, struct request *request)
{
    struct screening *screen = &screening->screen;
    struct segment_masks *all = NULL;
    bool done = screen_segments(screen, request, &all) && (screen->hidden.count == 0 || make_placeholders(screening));
    for (size_t i = 0; done && all && i < request->segment_count; i++) {
        done = edit_segment(screen, request, i, all[i]);
    }
    return done;
}

bool request_screening_run(struct request_screening *screening, struct request *request, const struct tier *tier,
                           struct refusal *refusal)
{
    struct screening *screen = &screening->screen;
    if (!cap_length(screening, request, tier, refusal)) {
        return false;
    }
    if (!screen_and_edit(screening, request)) {
        return refuse_for_memory(refusal);
    }
    const struct screen_hit *rejection = &screen->rejection;
    screening->warnings |= screen->warned || rejection->rule ? WARNING_RULE : 0;
    screening->warnings |= screen->masked ? WARNING_MASKED : 0;
    screening->warnings |= screen->hidden.count > 0 ? WARNING_HIDDEN : 0;
    if (!rejection->rule) {
        return true;
    }
    if (rejection->message < 0) {
        return refuse(refusal, REFUSAL_CONTENT_REJECTED, NULL,
                      "The request holds text that this service does not accept. Reword it and send it again.");
    }
    return refuse(refusal, REFUSAL_CONTENT_REJECTED, NULL,
                  "The message at index %" PRId64 " holds text that this service does not accept. Reword or remove it, "
                  "or start a new conversation.",
                  rejection->message);
}

bool request_screening_is_verdict(const struct refusal *refusal)
{
    return refusal->code == REFUSAL_CONTENT_REJECTED || refusal->code == REFUSAL_MESSAGE_TOO_LONG;
}

void request_screening_write(const struct request_screening *screening, const struct request *request, bool safe,
                             struct json_writer *json)
{
    json_write_boolean(json, "is_safe", safe);
    request_write_segment(request, 0, json_begin_raw(json, "sanitized"));
    json_open_array(json, "warnings");
    warning_list(screening->warnings, "\"", json->out);
    json_close_array(json);
}
