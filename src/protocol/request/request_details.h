/* protocol/request/request_details.h: the part of a request that only protocol/ sees: its JSON, with marks that say
 * which values are prompt text, and the places that may be edited on the way upstream. */
#pragma once

#include "base/multipart.h"
#include "protocol/request/request.h"
#include "json/json.h"

/* Providers keep limits in 32 bits, and some would read a larger one as "no limit". */
#define REQUEST_MOST_INTEGER INT64_C(2147483647)

/* The bits of json_value.marks. */
enum mark {
    /* A value with one of these is not prompt text, nor is anything inside it. */
    MARK_OPTION = 1 << 0, /* no part of the prompt */
    MARK_OPAQUE = 1 << 1, /* part of the prompt: media, a signature, a reference */

    /* These are inherited by all that is inside the value. */
    MARK_USER_TURN = 1 << 2,
    MARK_OWN_WORDS = 1 << 3,   /* the user's, unless also MARK_TOOL_RESULT */
    MARK_TOOL_RESULT = 1 << 4, /* within a user's message */
    MARK_SIGNED = 1 << 5,      /* thinking that has a signature, and so may not be edited */
    MARK_MODEL_TURN = 1 << 6,
    MARK_FOR_PROVIDER = 1 << 7, /* a hosted tool's settings, which may hold credentials */
    MARK_DATA = 1 << 14,        /* JSON of the caller's own shape, such as a tool's arguments */

    MARK_MESSAGES = 1 << 8,   /* an array whose elements are numbered as messages */
    MARK_BODY_TEXT = 1 << 9,  /* a string that counts towards its message's length, and may be cut */
    MARK_NOT_EMPTY = 1 << 10, /* a string whose object must go if it is cut to nothing */
    MARK_PART = 1 << 11,      /* a content part that is yet to be read */
    MARK_SPOKEN = 1 << 12,    /* a string that is priced by its characters */
    MARK_FILE = 1 << 13,      /* a content part with a file that an upstream can count */
};

/* Anthropic has three hosted tools that take a limit, and a request can offer each once. */
#define REQUEST_MOST_USE_LIMITS 4

/* A limit on the uses of hosted tools, which request_write sets. */
struct use_limit {
    struct json_value *object; /* a tool, or the request */
    const char *name;          /* of the member that holds it */
    int64_t wanted;
    int64_t granted; /* 0 to leave it as the client sent it */
};

/* What stands in a mask's place: see request_mask. */
struct replacement {
    const char *string;
    unsigned quoting;
};

/* The cut and the masks of one segment. */
struct segment_change {
    /* Bit 2n says that a mask ends before byte n of the text, and bit 2n + 1 that one starts there. So any number of
     * masks take a quarter of the text's size, and their edges come up in order. NULL without masks. */
    uint64_t *edges;
    struct replacement *replacements; /* one for each mask */
    size_t mask_count;
    uint32_t cut_bytes;      /* how many raw bytes are gone from its end */
    uint32_t cut_text_bytes; /* the same, unescaped */
    uint32_t dropped_part;   /* the index of the object that goes with it, or 0 */
};

struct request_details {
    struct text body; /* without its BOM */
    struct arena *arena;
    struct json_value *root;
    const struct multipart *form; /* of which `body` has the text fields: see protocol/request/form.h; or NULL */

    /* What request_write may have to edit. A value is here even if it is null. */
    struct json_value *model;
    struct json_value *limits[2];
    const char *limit_name; /* NULL where each upstream chooses, by limit_field */
    struct json_value *thinking_budget;
    struct json_value *stream_options;
    struct use_limit use_limits[REQUEST_MOST_USE_LIMITS]; /* hosted.limits says how many */
    bool usage_is_optional;                               /* its streams report usage only if asked to */
    bool wants_usage;                                     /* the client did ask */
    bool has_seals;                                       /* see translate/seal.h */
    uint32_t *omitted; /* the indexes of the objects with one, which an untranslated call leaves out; in order */
    size_t omitted_count;

    int64_t dense_bytes;    /* see request_size */
    int64_t attached_bytes; /* of media and references */
    int64_t cut_chars;      /* what has been cut from long messages, which still tells one prompt from another */
    uint64_t cut_hash;
    int64_t token_ids;
    int64_t reread_tokens; /* the estimate for reading some of the text more than once */
    int64_t spoken_growth; /* what masks have added to the characters of a MARK_SPOKEN string */
    int64_t prompts;       /* how many separate prompts it holds, where an API takes several */
    bool has_newest;

    struct segment_change *changes;    /* one for each segment; NULL until one is cut or masked */
    struct conversation *conversation; /* NULL until it has been prepared for a translation */
    int64_t least_limit;               /* the highest of the APIs that it has been prepared for */
    int64_t low_limit;                 /* the client's output limit, if `asked_output` was raised to that; or 0 */
    bool sends_service_tier;           /* to one of those APIs */
};

/* As request_read, for JSON that stands for `form`, which may be NULL. */
bool request_read_json(struct request *request, const struct client_api *api, struct text body,
                       const struct multipart *form, struct arena *arena, struct refusal *refusal);

/* Adds one value of the body as it is written, with the masks and cuts of all that is inside it. */
void request_write_value(const struct request *request, const struct json_value *value, struct buffer *out);
