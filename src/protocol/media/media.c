#include "protocol/media/media.h"

#include "protocol/media/measure.h"
#include "protocol/request/shared_fields.h"

const struct field_table media_fields = {
    /* A proxy merges it into the request, where it could replace the text or the number that we priced. */
    .members = FIELD_ROWS({NAMED("extra_body"), COST_OVERRIDE}),
    .base = &shared_request_fields,
};

struct json_value *media_read_prompt(struct request_parser *parser, const char *name)
{
    struct json_value *prompt = field_required(parser, parser->root, name, JSON_STRING);
    if (prompt && prompt->size == 0) {
        field_refuse(parser, name, "is empty. Send some text");
    }
    content_read_prompt(parser, prompt);
    return prompt;
}

void media_read_settings(struct request_parser *parser, const char *const *names)
{
    for (; *names; names++) {
        field_setting(parser, parser->root, *names);
    }
}

uint64_t media_fingerprint(const struct request *request)
{
    return text_hash_seeded(request->details->body, request_fingerprint(request));
}

enum event_role media_read_event(struct meter *meter, const struct reply_fields *event)
{
    bool closes =
        word_is_among(event->type, WORDS("speech.audio.done", "transcript.text.done", "transcription.done", "[DONE]"));
    meter_add(meter, event, true);
    if (event->has_error) {
        return EVENT_FAILING;
    }
    return closes ? EVENT_CLOSING : EVENT_RELAYED;
}
