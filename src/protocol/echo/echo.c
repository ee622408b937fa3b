#include "protocol/echo/echo.h"

#include "base/digest.h"
#include "base/number.h"
#include "protocol/char_count.h"
#include "protocol/translate/answer.h"

/* An event is far larger than its word, so a long text goes several words at a time. */
enum { MOST_EVENTS = 4096 };

struct text echo_take_word(const struct echo *echo, struct text *rest)
{
    size_t least = echo->text.size / MOST_EVENTS;
    const char *space = least < rest->size ? memchr(rest->data + least, ' ', rest->size - least) : NULL;
    struct text word = {rest->data, space ? (size_t)(space - rest->data) + 1 : rest->size};
    *rest = text_from(*rest, word.size);
    return word;
}

void echo_write_id(struct json_writer *json, const char *key, const char *prefix, const struct echo *echo)
{
    struct buffer *out = json_begin_raw(json, key);
    buffer_format(out, "\"%s", prefix);
    buffer_add_hex(out, echo->id, sizeof echo->id);
    buffer_add(out, TEXT("\""));
}

void echo_write_answer(const struct echo *echo, const struct answer_format *format, struct buffer *out)
{
    struct conversation conversation = {
        .source.request = echo->request, .created = echo->created, .input_estimate = echo->input_tokens};
    memcpy(conversation.answer_id, echo->id, sizeof conversation.answer_id);
    struct filter_stack no_filters = {.arena.quota = out->quota};
    struct answer answer;
    answer_open(&answer, format, &conversation, &no_filters);
    answer.model = echo->model;
    answer.is_stream = echo->request->stream;
    answer.out = out;
    answer_begin(&answer);
    answer_begin_text(&answer);
    for (struct text rest = echo->text; rest.size > 0;) {
        answer_add_text(&answer, echo_take_word(echo, &rest));
    }
    answer.usage.output = echo->output_tokens;
    answer.end = echo->cut ? ANSWER_AT_LIMIT : ANSWER_DONE;
    out->failed |= !answer_end(&answer);
    answer_free(&answer);
}

void echo_write_count(const struct echo *echo, struct buffer *out)
{
    echo->request->api->write_count(echo->input_tokens, out);
}

/* The last text of a user or tool turn as a provider would get it, in `room`. */
static struct text last_user_text(const struct request *request, struct buffer *room)
{
    for (size_t i = request->segment_count; i-- > 0;) {
        const struct text_segment *segment = &request->segments[i];
        if (segment->user_turn && segment->text.size > 0 &&
            request->details->root[segment->at].marks & MARK_BODY_TEXT) {
            request_write_segment(request, i, room);
            return room->failed ? TEXT("") : json_unescape((struct text){room->data + 1, room->size - 2}, room->data);
        }
    }
    return TEXT("");
}

const char *echo_answer(const struct request *request, const struct upstream_api *upstream,
                        const struct request_target *target, struct buffer *out)
{
    struct buffer room = {.quota = out->quota};
    struct text whole = request->api->purpose == API_GENERATES ? last_user_text(request, &room) : TEXT("");
    struct echo echo = {
        .request = request,
        .model = target->model.data ? target->model : request->model,
        .text = char_count_head(whole, NO_LIMIT, target->output_limit),
        .stream_usage = target->stream_usage || request->details->wants_usage,
        .input_tokens = request_measure(request).text_tokens,
        .created = clock_now() / SECOND,
    };
    echo.cut = echo.text.size < whole.size;
    echo.output_tokens = char_count_tokens(char_count_of(echo.text));
    digest_random(echo.id, sizeof echo.id);
    upstream->write_echo(&echo, out);
    out->failed |= room.failed;
    buffer_free(&room);
    if (request->stream) {
        return "text/event-stream";
    }
    if (upstream->answers == ANSWER_JSON_OR_SOUND) {
        return "audio/wav";
    }
    return request->asks_for_text ? "text/plain" : "application/json";
}
