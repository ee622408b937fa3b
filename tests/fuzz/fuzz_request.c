/* Whatever body is accepted, what goes upstream is the request that was judged, with its limit, cuts and masks.
 * The first byte chooses the API, the second the edits, and the rest is the body. */
#include "api_routes.h"
#include "fuzz.h"
#include "protocol/echo/echo.h"
#include "protocol/guard_piece.h"
#include "protocol/loops/repetition.h"
#include "protocol/request/excerpts.h"
#include "protocol/request/file_count.h"
#include "protocol/request/request_details.h"

#include <assert.h>

static void mask_first_characters(struct request *request)
{
    for (size_t i = 0; i < request->segment_count; i++) {
        struct text text = request->segments[i].text;
        size_t end = text.size > 0;
        while (end < text.size && ((uint8_t)text.data[end] & 0xC0) == 0x80) {
            end++;
        }
        bool masked = request_mask(request, i, 0, end, i % 4, REQUEST_MASK);
        assert(masked);
    }
}

static void check_same_request(const struct request *request, struct text sent, struct arena *arena)
{
    struct request again;
    struct refusal refusal;
    bool read = request_read(&again, request->api, sent, arena, &refusal);
    assert(read && text_is(again.model, "other") && again.stream == request->stream);
    assert(request->api->purpose != API_GENERATES || again.asked_output == 2000);
    assert(again.choices == request->choices && again.images == request->images && again.files == request->files);
    assert(request_fingerprint(request) == request_fingerprint(&again));

    struct buffer twice = {0};
    request_write(&again, again.api->native, &(struct request_target){TEXT("other"), 2000, .stream_usage = true},
                  &twice);
    assert(text_equal(buffer_text(&twice), sent));
    buffer_free(&twice);
}

static void check_excerpts(const struct request *request)
{
    struct excerpts excerpts = {0};
    bool gathered = excerpts_gather(request, EXCERPTS_OF_ALL, &excerpts);
    for (size_t i = 0; gathered && i < excerpts.count; i++) {
        for (struct text rest = excerpts.texts[i]; rest.size > 0;) {
            struct text piece = guard_piece_take(&rest).text;
            assert(piece.size > 0 && text_is_utf8(piece));
        }
    }
    arena_free(&excerpts.arena);
}

/* Whatever a history holds, it is still JSON once it has been fitted. */
static void check_dialects(const struct request *request, const struct upstream_api *upstream, struct arena *arena)
{
    static const char *const models[] = {"mistral", "gemini-3", "kimi"};
    for (size_t i = 0; i < 2 * sizeof models / sizeof *models; i++) {
        struct request_target target = {text_of(models[i / 2]), 2000, .has_foreign_history = i % 2};
        target.dialect = dialect_of(NULL, target.model);
        struct buffer sent = {0};
        request_write(request, upstream, &target, &sent);
        assert(json_read(buffer_text(&sent), arena).outcome.fault == JSON_OK);
        buffer_free(&sent);
    }
}

static void check_request(struct request *request, uint8_t edits, struct arena *arena)
{
    struct refusal refusal;
    bool truncated = false;
    for (size_t i = 0; i < request->segment_count; i++) {
        assert(text_is_utf8(request->segments[i].text));
    }
    struct repetition repetition;
    bool counted = repetition_count(request, &repetition);
    assert(counted && text_is_utf8(repetition.tool));
    if (edits & 1) {
        bool capped = request_cap_messages(request, edits >> 4, true, &truncated, &refusal);
        assert(capped);
    }
    if (edits & 2) {
        mask_first_characters(request);
    }
    check_excerpts(request);
    struct request_size size = request_measure(request);
    assert(size.dense_bytes > 0 && size.text_tokens <= 3 * size.prompt_chars && size.newest_chars <= size.prompt_chars);

    const struct upstream_api *upstream = api_default_upstream(request->api);
    if (!upstream || (!request->api->native && !request_prepare_translation(request, upstream, &refusal))) {
        return;
    }
    struct request_target target = {TEXT("other"), 2000, .stream_usage = true};
    struct buffer sent = {0};
    if (file_count_api(request, upstream, (struct text){0})) {
        file_count_write(request, upstream, target.model, &sent);
        assert(json_read(buffer_text(&sent), arena).outcome.fault == JSON_OK || edits & 2);
        sent.size = 0;
    }
    if (request->hosted.limits > 0) {
        request_limit_tool_uses(request, (request->hosted.limits + request->hosted.wanted_uses) / 2);
    }
    request_write(request, upstream, &target, &sent);
    enum json_fault fault = json_read(buffer_text(&sent), arena).outcome.fault;
    assert(fault == JSON_OK || (edits & 2 && fault == JSON_DUPLICATE_KEY)); /* two keys can be masked alike */
    if (fault == JSON_OK && upstream->history) {
        check_dialects(request, upstream, arena);
    }
    if (!truncated && !(edits & 2) && request->model.data && !request->details->has_seals) {
        check_same_request(request, buffer_text(&sent), arena);
    }
    sent.size = 0;
    echo_answer(request, upstream, &target, &sent);
    assert(text_is_utf8(buffer_text(&sent)));
    buffer_free(&sent);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2) {
        return 0;
    }
    struct arena arena = {0};
    struct request request;
    struct refusal refusal;
    if (request_read(&request, api_of_byte(data[0]), (struct text){(const char *)data + 2, size - 2}, &arena,
                     &refusal)) {
        check_request(&request, data[1], &arena);
    } else {
        assert(refusal.code == REFUSAL_INVALID_REQUEST && refusal.message[0] != '\0');
    }
    arena_free(&arena);
    return 0;
}
