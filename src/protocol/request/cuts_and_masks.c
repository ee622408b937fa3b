/* protocol/request/cuts_and_masks.c: records what is cut from a request's texts and what is masked in them, and writes
 * single values with those changes. */
#include "base/number.h"
#include "protocol/char_count.h"
#include "protocol/request/request_details.h"

#include <assert.h>
#include <inttypes.h>

/* A quote as it stands in the body, for each quoting. Every layer escapes the backslashes of those inside it. */
static const char *const quotes[] = {"", "\\\"", "\\\\\\\"", "\\\\\\\\\\\\\\\""};

enum { WORD_BITS = 64 };

static struct json_value *value_of(const struct request *request, size_t segment)
{
    return request->details->root + request->segments[segment].at;
}

static struct text raw_of(const struct request *request, size_t segment)
{
    const struct json_value *value = value_of(request, segment);
    return (struct text){request->details->body.data + value->start + 1, value->end - value->start - 2};
}

/* Takes from the front of `raw` the bytes that mean the next `size` bytes of text, and returns them. */
static struct text take_raw(struct text *raw, size_t size)
{
    const char *start = raw->data;
    while (size > 0 && raw->size > 0) {
        char room[4];
        size_t taken = json_take(raw, size, room).size;
        size -= taken < size ? taken : size;
    }
    return (struct text){start, (size_t)(raw->data - start)};
}

static struct segment_change *change_of(struct request *request, size_t segment)
{
    struct request_details *details = request->details;
    if (!details->changes) {
        details->changes = arena_alloc(details->arena, request->segment_count, sizeof *details->changes);
    }
    return details->changes ? &details->changes[segment] : NULL;
}

/* This walks back over the object. The objects that it is asked about never nest, so all walks together are linear. */
static struct json_value *object_around(struct json_value *value)
{
    struct json_value *object = value - 1;
    while (json_after(object) <= value) {
        object--;
    }
    return object;
}

bool request_cut(struct request *request, size_t segment, size_t size)
{
    struct segment_change *change = change_of(request, segment);
    if (!change) {
        return false;
    }
    struct text *text = &request->segments[segment].text;
    struct text rest = raw_of(request, segment);
    struct text tail = text_from(*text, size);
    text->size = size;
    change->cut_text_bytes += (uint32_t)tail.size;
    request->details->cut_chars += char_count_chars(char_count_of(tail));
    request->details->cut_hash = text_hash_seeded(tail, request->details->cut_hash);
    take_raw(&rest, text->size);
    request->details->dense_bytes -= (int64_t)rest.size - change->cut_bytes;
    change->cut_bytes = (uint32_t)rest.size;
    struct json_value *value = value_of(request, segment);
    if (text->size == 0 && value->marks & MARK_NOT_EMPTY) {
        change->dropped_part = (uint32_t)(object_around(value) - request->details->root);
    }
    return true;
}

struct text request_uncut_text(const struct request *request, size_t segment)
{
    const struct segment_change *changes = request->details->changes;
    struct text text = request->segments[segment].text;
    return (struct text){text.data, text.size + (changes ? changes[segment].cut_text_bytes : 0)};
}

static bool refuse_length(struct refusal *refusal, int32_t message, int64_t most)
{
    if (message < 0) {
        return refuse(refusal, REFUSAL_MESSAGE_TOO_LONG, NULL,
                      "The text is longer than the %" PRId64 " characters that your tier allows. Shorten it.", most);
    }
    return refuse(refusal, REFUSAL_MESSAGE_TOO_LONG, NULL,
                  "Message %d is longer than the %" PRId64 " characters that your tier allows. Shorten it.", message,
                  most);
}

bool request_cap_messages(struct request *request, int64_t most, bool truncate, bool *truncated,
                          struct refusal *refusal)
{
    if (request->api->purpose == API_EMBEDS || (int64_t)request->details->body.size <= most) {
        return true;
    }
    int32_t message = -1;
    int64_t left = most;
    for (size_t i = 0; i < request->segment_count; i++) {
        const struct text_segment *segment = &request->segments[i];
        if (!segment->user_turn || !(value_of(request, i)->marks & MARK_BODY_TEXT)) {
            continue;
        }
        left = segment->message == message ? left : most;
        message = segment->message;
        int64_t chars = char_count_chars(char_count_of(segment->text));
        if (chars > left) {
            if (!truncate) {
                return refuse_length(refusal, message, most);
            }
            if (!request_cut(request, i, char_count_head(segment->text, left, NO_LIMIT).size)) {
                return refuse_for_memory(refusal);
            }
            *truncated = true;
        }
        left -= number_min(chars, left);
    }
    return true;
}

static size_t edge_words(struct text text)
{
    return text.size * 2 / WORD_BITS + 1;
}

static void set_edge(uint64_t *edges, size_t bit)
{
    edges[bit / WORD_BITS] |= UINT64_C(1) << bit % WORD_BITS;
}

bool request_mask(struct request *request, size_t segment, size_t start, size_t end, unsigned quoting,
                  const char *string)
{
    assert(segment < request->segment_count && start <= end && end <= request->segments[segment].text.size);
    assert(quoting < COUNT_OF(quotes));
    if (start == end) {
        return true;
    }
    struct segment_change *change = change_of(request, segment);
    if (change && !change->edges) {
        size_t words = edge_words(request->segments[segment].text);
        change->edges = arena_alloc(request->details->arena, words, sizeof *change->edges);
    }
    if (!change || !change->edges ||
        !ARENA_APPEND(request->details->arena, change->replacements, change->mask_count, {string, quoting})) {
        return false;
    }
    set_edge(change->edges, start * 2 + 1);
    set_edge(change->edges, end * 2);
    int64_t growth = (int64_t)(strlen(string) + 2 * strlen(quotes[quoting])) - (int64_t)(end - start);
    request->details->dense_bytes += request->segments[segment].fixed ? number_max(growth, 0) : growth;
    if (value_of(request, segment)->marks & MARK_SPOKEN) {
        struct text masked = {request->segments[segment].text.data + start, end - start};
        int64_t quoted = quoting > 0 ? 1 << quoting : 0; /* with the backslashes that are left once unescaped */
        request->details->spoken_growth += (int64_t)strlen(string) + quoted - char_count_chars(char_count_of(masked));
    }
    return true;
}

static void write_replacement(const struct replacement *replacement, struct buffer *out)
{
    buffer_add_string(out, quotes[replacement->quoting]);
    buffer_add_string(out, replacement->string);
    buffer_add_string(out, quotes[replacement->quoting]);
}

void request_write_segment(const struct request *request, size_t segment, struct buffer *out)
{
    struct segment_change *changes = request->details->changes;
    struct segment_change change = changes ? changes[segment] : (struct segment_change){0};
    struct text raw = raw_of(request, segment);
    raw.size -= change.cut_bytes;
    buffer_add(out, TEXT("\""));
    size_t done = 0;
    for (size_t word = 0; change.edges && word < edge_words(request->segments[segment].text); word++) {
        for (uint64_t bits = change.edges[word]; bits != 0; bits &= bits - 1) {
            size_t edge = word * WORD_BITS + (size_t)__builtin_ctzll(bits);
            struct text before = take_raw(&raw, edge / 2 - done);
            if (edge % 2 == 1) {
                buffer_add(out, before);
            } else {
                write_replacement(change.replacements++, out);
            }
            done = edge / 2;
        }
    }
    buffer_add(out, raw);
    buffer_add(out, TEXT("\""));
}

/* The first segment that is not before `value`. */
static size_t segment_from(const struct request *request, const struct json_value *value)
{
    size_t low = 0;
    for (size_t high = request->segment_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (value_of(request, middle) < value) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void request_write_value(const struct request *request, const struct json_value *value, struct buffer *out)
{
    const char *body = request->details->body.data;
    size_t copied = value->start;
    size_t i = request->details->changes ? segment_from(request, value) : request->segment_count;
    for (; i < request->segment_count && value_of(request, i)->start < value->end; i++) {
        buffer_add(out, (struct text){body + copied, value_of(request, i)->start - copied});
        request_write_segment(request, i, out);
        copied = value_of(request, i)->end;
    }
    buffer_add(out, (struct text){body + copied, value->end - copied});
}
