/* Parses a body, has its API mark what is not prompt text, and gathers and measures the rest. */
#include "protocol/request/request.h"

#include "base/number.h"
#include "protocol/request/field_table.h"
#include "protocol/request/options.h"
#include "protocol/token_estimate.h"

enum {
    INHERITED_MARKS = MARK_USER_TURN | MARK_OWN_WORDS | MARK_TOOL_RESULT | MARK_SIGNED | MARK_MODEL_TURN |
                      MARK_FOR_PROVIDER | MARK_DATA
};

/* An array or object that gather_segments is inside. */
struct text_frame {
    const struct json_value *end;
    unsigned marks;
    int32_t message; /* if it is marked as a list of them, that of its latest element */
};

const char *request_kind_name(enum unbounded_kind kind)
{
    static const char *const names[UNBOUNDED_KINDS] = {
        [UNBOUNDED_HOSTED_TOOLS] = "hosted_tools",     [UNBOUNDED_REMOTE_FILES] = "remote_files",
        [UNBOUNDED_PROVIDER_STATE] = "provider_state", [UNBOUNDED_PRICE_OPTIONS] = "price_options",
        [UNBOUNDED_MANY_CHOICES] = "many_choices",     [UNBOUNDED_TOKEN_IDS] = "token_ids",
    };
    return names[kind];
}

/* Whether it can be quoted in a message without quoting anyone's words. */
static bool is_field_name(struct text key)
{
    for (size_t i = 0; i < key.size; i++) {
        if (key.data[i] != '_' && (key.data[i] < 'a' || key.data[i] > 'z')) {
            return false;
        }
    }
    return key.size > 0 && key.size <= 32;
}

static bool refuse_json(const struct json *json, struct refusal *refusal)
{
    static const struct {
        const char *problem;
        const char *remedy;
    } faults[] = {
        [JSON_NO_OBJECT] = {"is not a JSON object", "Send one, uncompressed"},
        [JSON_BAD_SYNTAX] = {"is not valid JSON", "Check its quotes, commas and escapes"},
        [JSON_CUT_SHORT] = {"ends before its JSON does", "Send all of it"},
        [JSON_TRAILING_BYTES] = {"goes on after its JSON object", "Send one object and nothing else"},
        [JSON_TOO_DEEP] = {"is nested more than 128 levels deep", "Flatten it"},
        [JSON_BAD_UTF8] = {"is not valid UTF-8", "Send it in that encoding, uncompressed"},
        [JSON_DUPLICATE_KEY] = {"has the same key twice in one object", "Send each key once"},
        [JSON_TOO_LARGE] = {"holds more than 1,000,000 JSON values", "Split it into several requests"},
    };
    enum json_fault fault = json->outcome.fault;
    if (fault == JSON_NO_MEMORY) {
        return refuse_for_memory(refusal);
    }
    if (is_field_name(json->repeated_key)) {
        char name[sizeof refusal->param] = "";
        memcpy(name, json->repeated_key.data, json->repeated_key.size);
        return refuse(refusal, REFUSAL_INVALID_REQUEST, name, "`%s` is given twice. Send it once.", name);
    }
    if (json->outcome.offset == 0) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, NULL, "The body %s. %s.", faults[fault].problem,
                      faults[fault].remedy);
    }
    return refuse(refusal, REFUSAL_INVALID_REQUEST, NULL, "The body %s, near byte %zu. %s.", faults[fault].problem,
                  json->outcome.offset, faults[fault].remedy);
}

static struct text_segment segment_of(const struct request_parser *parser, const struct json_value *value,
                                      unsigned marks, int32_t message)
{
    bool is_own = (marks & (MARK_OWN_WORDS | MARK_TOOL_RESULT)) == MARK_OWN_WORDS;
    return (struct text_segment){
        .text = json_text(value),
        .at = (uint32_t)(value - parser->root),
        .message = message,
        .user_turn = (marks & MARK_USER_TURN) != 0,
        .own_words = is_own,
        .model_turn = (marks & MARK_MODEL_TURN) != 0,
        .newest = is_own && parser->details->has_newest && message >= parser->newest_from,
        .fixed = (marks & MARK_SIGNED) != 0,
        .for_provider = (marks & MARK_FOR_PROVIDER) != 0,
        .in_data = (marks & MARK_DATA) != 0,
    };
}

/* Makes room for every string and key that is not itself marked. A few may yet lie inside a value that is. */
static struct text_segment *allocate_segments(const struct request_parser *parser)
{
    size_t most = 0;
    for (struct json_value *value = parser->root, *end = json_after(value); value < end; value++) {
        most += json_is(value, JSON_STRING | JSON_KEY) && !(value->marks & (MARK_OPTION | MARK_OPAQUE));
    }
    return arena_bytes(parser->details->arena, most * sizeof(struct text_segment));
}

/* Whether the members in an array or object have names that the caller chose, and not the API. */
static bool holds_data(const struct json_value *value)
{
    return value[-1].kind == JSON_KEY && !(value->marks & MARK_MESSAGES) &&
           word_is_among(json_text(value - 1),
                         WORDS("input", "input_examples", "args", "arguments", "response", "variables", "documents"));
}

static void gather_segments(const struct request_parser *parser)
{
    struct request *request = parser->request;
    struct text_frame frames[JSON_MOST_DEPTH];
    struct text_frame *frame = frames;
    *frame = (struct text_frame){json_after(parser->root), 0, -1};
    for (struct json_value *value = parser->root + 1; value < frames->end;) {
        while (frame > frames && value >= frame->end) {
            frame--;
        }
        frame->message += (frame->marks & MARK_MESSAGES) != 0;
        unsigned marks = value->marks | (frame->marks & INHERITED_MARKS);
        if (marks & (MARK_OPTION | MARK_OPAQUE) || (value->kind == JSON_KEY && frame == frames)) {
            value = json_after(value);
            continue;
        }
        if (json_is(value, JSON_ARRAY | JSON_OBJECT)) {
            frame[1] =
                (struct text_frame){json_after(value), marks | (holds_data(value) ? MARK_DATA : 0), frame->message};
            frame++;
        } else if (json_is(value, JSON_STRING | JSON_KEY)) {
            request->segments[request->segment_count++] = segment_of(parser, value, marks, frame->message);
        } else if (frame->message >= 0) { /* token ids, and the numbers in a tool's input */
            field_mark(value, MARK_OPAQUE);
        }
        value++;
    }
}

bool request_read(struct request *request, const struct client_api *api, struct text body, struct arena *arena,
                  struct refusal *refusal)
{
    return request_read_json(request, api, body, NULL, arena, refusal);
}

bool request_read_json(struct request *request, const struct client_api *api, struct text body,
                       const struct multipart *form, struct arena *arena, struct refusal *refusal)
{
    *request = (struct request){.api = api, .asked_output = REQUEST_UNASKED, .choices = 1};
    body = text_skip_bom(body);
    struct json json = json_read(body, arena);
    if (!json.root) {
        return refuse_json(&json, refusal);
    }
    request->details = arena_bytes(arena, sizeof *request->details);
    if (!request->details) {
        return refuse_for_memory(refusal);
    }
    *request->details = (struct request_details){
        .body = body,
        .arena = arena,
        .root = json.root,
        .form = form,
        .dense_bytes = (int64_t)(body.size - json.outcome.blank_bytes),
    };
    struct request_parser parser = {request, request->details, json.root, refusal, .message = -1, .newest_from = -1};
    options_read_end_user(&parser);
    api->read_request(&parser);
    if (api->fields) {
        field_table_classify(&parser, api->fields);
    }
    request->details->has_newest &= api->purpose != API_EMBEDS && api->purpose != API_COUNTS;
    request->segments = parser.refused ? NULL : allocate_segments(&parser);
    if (arena->failed) {
        request->end_user = (struct text){0}; /* it may have been misread for want of memory */
        return refuse_for_memory(refusal);
    }
    if (!parser.refused) {
        gather_segments(&parser);
    }
    return !parser.refused;
}

bool request_name_model(struct request *request, struct text name, struct refusal *refusal)
{
    if (name.size > REQUEST_NAME_BYTES || memchr(name.data, '\0', name.size) || !text_is_utf8(name)) {
        return refuse(refusal, REFUSAL_INVALID_REQUEST, "model",
                      "The model's name in the URL must be UTF-8 of at most %d bytes, without a NUL.",
                      REQUEST_NAME_BYTES);
    }
    request->model = name;
    return true;
}

const char *request_unfiltered_output(const struct request *request)
{
    struct json_value *root = request->details->root;
    for (const char *const *name = WORDS("logprobs", "return_token_ids", "n_probs"); *name; name++) {
        struct json_value *value = json_member(root, *name);
        if (value && field_is_set(value)) {
            return *name;
        }
    }
    struct json_value *include = json_member(root, "include");
    for (struct json_value *word = NULL; (word = json_next(include, word));) {
        if (text_contains(json_text(word), TEXT("logprobs"))) {
            return "include";
        }
    }
    return request->audio_output ? "modalities" : NULL;
}

struct text request_segment_name(const struct request *request, size_t segment)
{
    const struct json_value *before = request->details->root + request->segments[segment].at - 1;
    return before->kind == JSON_KEY ? json_text(before) : (struct text){0};
}

int64_t request_spoken_chars(const struct request *request)
{
    for (size_t i = 0; i < request->segment_count; i++) {
        const struct text_segment *segment = &request->segments[i];
        if (request->details->root[segment->at].marks & MARK_SPOKEN) {
            return char_count_chars(char_count_of(segment->text)) + request->details->spoken_growth;
        }
    }
    return 0;
}

struct request_size request_measure(const struct request *request)
{
    const struct request_details *details = request->details;
    struct token_estimate all = {0};
    int64_t newest_chars = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < request->segment_count; i++) {
        int64_t chars = token_estimate_add(&all, request->segments[i].text);
        bytes += (int64_t)request->segments[i].text.size;
        newest_chars += request->segments[i].newest ? chars : 0;
    }
    /* Good tokenizers get up to six bytes into a token, and the estimate is never three times too high. */
    int64_t least_tokens = number_max(bytes / 6, token_estimate_total(&all) / 3) + details->token_ids;
    return (struct request_size){
        .least_tokens = details->prompts > 1 ? 0 : least_tokens,
        .text_tokens = token_estimate_total(&all) + details->token_ids + details->reread_tokens,
        .dense_bytes = details->dense_bytes,
        .prompt_chars = char_count_chars(all.chars) + details->cut_chars + details->attached_bytes + details->token_ids,
        .newest_chars = newest_chars,
        .has_newest = details->has_newest,
    };
}

uint64_t request_fingerprint(const struct request *request)
{
    uint64_t hash = request->details->cut_hash;
    for (size_t i = 0; i < request->segment_count; i++) {
        hash = text_hash_seeded(request->segments[i].text, hash);
    }
    for (struct json_value *value = request->details->root, *end = json_after(value); value < end; value++) {
        if (value->marks & MARK_OPAQUE) {
            hash = text_hash_seeded((struct text){value->data, value->size}, hash);
        }
    }
    const struct multipart *form = request->details->form;
    for (size_t i = 0; form && i < form->count; i++) {
        if (form->parts[i].filename.data) {
            hash = text_hash_seeded(form->parts[i].content, hash);
        }
    }
    return hash;
}
