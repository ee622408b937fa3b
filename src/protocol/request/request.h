/* protocol/request/request.h: what a request's JSON means, and the edits that are spliced into its original bytes. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/refusal.h"
#include "protocol/api.h"
#include "protocol/provider/dialect.h"

#define REQUEST_NAME_BYTES 256 /* the longest model or end-user name */
/* Each is looked up inside a transaction that all calls share. Clients send about two for each earlier turn. */
#define REQUEST_MOST_REFERENCES 4096
#define REQUEST_MOST_UNKNOWN 8 /* how many unknown fields are noted */
#define REQUEST_MASK "[FILTERED]"
#define REQUEST_UNASKED INT64_C(-1)
#define REQUEST_USUAL_TOOL_USES 10 /* of a hosted tool, where the client sets no limit */

/* What a body cannot bound the cost of. */
enum unbounded_kind {
    UNBOUNDED_HOSTED_TOOLS,
    UNBOUNDED_REMOTE_FILES,
    UNBOUNDED_PROVIDER_STATE,
    UNBOUNDED_PRICE_OPTIONS,
    UNBOUNDED_MANY_CHOICES,
    UNBOUNDED_TOKEN_IDS,
    UNBOUNDED_KINDS
};

/* As in a tier's allow_unbounded: "hosted_tools". */
const char *request_kind_name(enum unbounded_kind kind);

/* Something that the API's table lacks. */
struct unknown_field {
    const char *place; /* the member that it is in; NULL at the top of the body */
    struct text name;  /* the caller's text, of any length */
    bool is_value;     /* it is the type or the value of `place`, and no member of it */
};

/* The tools that the provider runs for a request, and how often it may use them. */
struct hosted_tools {
    bool searches;         /* one is a web search */
    bool has_unlimited;    /* one cannot be sent a limit on its uses */
    int64_t limits;        /* how many limits can be sent: one for each tool, or one for them all */
    int64_t asked_uses;    /* the sum of those that the client has set */
    int64_t wanted_uses;   /* the same, with REQUEST_USUAL_TOOL_USES for each of the others */
    int64_t result_tokens; /* the most that the client lets one use add to the context; 0 if it does not say */
};

/* One string of the prompt. */
struct text_segment {
    struct text text;  /* unescaped and valid UTF-8: a lone surrogate is U+FFFD */
    uint32_t at;       /* private to protocol/: where it is in the body */
    int32_t message;   /* the index of its message or input item, or -1 */
    bool user_turn;    /* in a user or tool turn */
    bool own_words;    /* in a user turn, and no tool's result */
    bool model_turn;   /* in what the model is said to have produced */
    bool newest;       /* in the newest turn */
    bool fixed;        /* in a signed thinking block */
    bool for_provider; /* and not for the model, so a credential in it is meant to arrive */
    bool in_data;      /* in JSON of the caller's own shape, where a member's name means nothing to the API */
};

struct request;

/* The name of the member that has a segment as its value. Absent for a key, and in an array. */
struct text request_segment_name(const struct request *request, size_t segment);

/* Its texts and arrays point into the body or the arena. */
struct request {
    const struct client_api *api;
    struct text model;    /* absent where the API names none; holds no NUL */
    struct text end_user; /* as the body names the end user; absent or not empty; holds no NUL */
    bool stream;
    bool asks_for_text; /* the answer is to be the model's bare words, even where they look like JSON */

    unsigned unfit_apis; /* the api_bit of each that request_prepare_translation has refused */

    /* For the gate to set. */
    bool may_be_translated;        /* once it knows the upstreams */
    struct text caller;            /* the user's name, which an answer may repeat */
    const struct profile *profile; /* of the upstream that answers, or NULL */
    struct filter_use *filters;    /* for its answer: see reply/filters/filter.h */

    struct text_segment *segments; /* in the order of the body */
    size_t segment_count;
    struct text *references; /* ids of stored responses and items */
    size_t reference_count;
    struct text reasoning;       /* the last encrypted reasoning or signature of reasoning in it; or absent */
    bool reasoning_is_encrypted; /* so that only the upstream that made it can be relied on to read it */

    int64_t asked_output; /* or REQUEST_UNASKED */
    int64_t least_output; /* the lowest limit with which the request still works; 0 if any will do */
    int64_t choices;      /* how many times the output limit can be spent, or how many pictures; at least 1 */
    int64_t images;       /* inline or linked */
    int64_t files;        /* inline files and sounds */
    struct text sound;    /* the upload that is priced by its length, or absent */
    bool long_cache;      /* it may ask for the dearer, longer-lived kind of cache write */
    bool priority;        /* it asks for the dearer service tier */
    bool audio_output;    /* it asks the model to speak */
    bool compacts;        /* the model may run twice, first to summarise the prompt */
    bool may_be_cut;      /* it asks the provider to drop turns that do not fit the context */
    bool in_conversation; /* which the provider stores, and puts before the prompt */
    bool background;      /* the provider will answer before the work is done */

    struct hosted_tools hosted;
    bool countable_files;      /* it has files, inline or not, that file_count.h can have counted */
    int64_t uncountable_files; /* those of `files` that it cannot */

    const char *unbounded[UNBOUNDED_KINDS]; /* for each kind, the first field of that kind, or NULL */
    const char *never_bounded;              /* an alias of the limit or of n, or a list of fallback models; or NULL */
    const char *chooses_payer;              /* a field that has somebody else billed, or NULL */
    struct text tool_model;        /* that a hosted tool runs, such as an advisor; absent or a name like `model` */
    struct unknown_field *unknown; /* the first few, each once */
    size_t unknown_count;

    /* Set where the request has no body to send, and is about what the provider has stored. */
    struct {
        const char *method, *path, *query;
    } bodiless;

    struct request_details *details; /* private to protocol/ */
};

/* Reads `body`, which like `arena` must outlast the request. On false, `refusal` says why; `end_user` is set even
 * then, if the body is valid JSON that names a valid one. */
bool request_read(struct request *request, const struct client_api *api, struct text body, struct arena *arena,
                  struct refusal *refusal);

/* Gives a request that has been read the model that its URL names. False, with a refusal, if that is no valid name. */
bool request_name_model(struct request *request, struct text name, struct refusal *refusal);

/* Holds each user and tool message to `most` characters. It cuts a longer one, and sets `*truncated`, if `truncate`
 * allows; otherwise it refuses. Segments are shortened to match. Call it once at most, before any request_mask. */
bool request_cap_messages(struct request *request, int64_t most, bool truncate, bool *truncated,
                          struct refusal *refusal);

/* Shortens a segment of such a message to `size` bytes, before any request_mask. False if memory ran out. */
bool request_cut(struct request *request, size_t segment, size_t size);

/* A segment's text as it came. */
struct text request_uncut_text(const struct request *request, size_t segment);

/* Has bytes `start` to `end` of a segment's text sent as `string`, which is ASCII that needs no escapes, and must last
 * as long as the request. Calls come in the order of the segments and
 * then of their bytes, and do not overlap. The segment's `text` stays as it is. A `fixed` one is masked only in a
 * translation, which then drops its signature. With a `quoting` of 1 to 3 the mask has quotes, and is a string of the
 * JSON text that lies so many layers deep. False if memory ran out. */
bool request_mask(struct request *request, size_t segment, size_t start, size_t end, unsigned quoting,
                  const char *string);

/* The field with which it asks for the model's words in a form that filters cannot read, such as tokens or sound; or
 * NULL. */
const char *request_unfiltered_output(const struct request *request);

/* Has its hosted tools sent with limits that allow `uses` in all, which is from hosted.limits to hosted.wanted_uses. */
void request_limit_tool_uses(struct request *request, int64_t uses);

/* The size of a request, after any cut. */
struct request_size {
    int64_t text_tokens;  /* the estimate for the prompt's text and token ids; no media */
    int64_t least_tokens; /* what that text has with even a good tokenizer; 0 if it is several prompts */
    int64_t dense_bytes;  /* of the body as it will be sent, less media and the white space between JSON tokens */
    int64_t prompt_chars; /* the prompt's characters before any cut, plus the bytes of its media and references */
    int64_t newest_chars;
    bool has_newest; /* it has a newest turn, if only of pictures */
};

struct request_size request_measure(const struct request *request);

/* The characters of the text to be read aloud, as it will be sent. */
int64_t request_spoken_chars(const struct request *request);

/* Of the whole prompt as it came, with its media and references, and without the model or any option. */
uint64_t request_fingerprint(const struct request *request);

/* Readies the request for being written in `upstream`, which is not its native API. Call it for each such API, after
 * all cuts and masks, and before request_measure. False, with a refusal, if something cannot be carried over. */
bool request_prepare_translation(struct request *request, const struct upstream_api *upstream, struct refusal *refusal);

/* For a request that goes to no upstream untranslated. What translations drop then asks for nothing: hosted tools,
 * stored items, priority, and room for a thinking budget. */
void request_forget_dropped(struct request *request);

enum model_reasoning { MODEL_REASONING_UNKNOWN, MODEL_REASONING_NO, MODEL_REASONING_YES };

/* What differs from one upstream to the next. */
struct request_target {
    struct text model;       /* the name to send */
    int64_t output_limit;    /* for each choice; ignored unless the API generates */
    const char *limit_field; /* the name that chat's limit goes by */
    bool stream_usage;       /* ask for usage in a chat or completions stream */
    enum model_reasoning reasoning;
    struct dialect dialect;
    bool has_foreign_history; /* another provider gave the earlier answers, so their reasoning is not for this one */
};

/* Adds the body to send to `out`: the client's own bytes, edited, if `upstream` is its native API, and otherwise a
 * translation. It can be called again for another upstream. Check out->failed. */
void request_write(const struct request *request, const struct upstream_api *upstream,
                   const struct request_target *target, struct buffer *out);

/* Adds the header lines that a translation into `upstream` needs, each ended by a NUL. */
void request_write_headers(const struct request *request, const struct upstream_api *upstream,
                           const struct request_target *target, struct buffer *out);

/* Adds a segment's text as a JSON string, with its masks and its cut. */
void request_write_segment(const struct request *request, size_t segment, struct buffer *out);
