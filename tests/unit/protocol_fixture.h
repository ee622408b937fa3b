/* unit/protocol_fixture.h: reads requests for the tests of protocol/. In all their JSON, ' stands for ". */
#pragma once

#include "../fuzz/api_routes.h"
#include "protocol/reply/reply.h"
#include "unit.h"

#define CHAT "/v1/chat/completions"
#define COMPLETIONS "/v1/completions"
#define EMBEDDINGS "/v1/embeddings"
#define RESPONSES "/v1/responses"
#define MESSAGES "/v1/messages"
#define COUNT_TOKENS "/v1/messages/count_tokens"
#define GENERATE "/v1/generate"
#define SCREEN "/v1/screen"

/* Bodies: with these members; with "hi" and these members; with one user message of these parts. */
#define BODY(members) "{'model':'m'," members "}"
#define HI(members) BODY("'messages':[{'role':'user','content':'hi'}]," members)
#define PARTS(parts) BODY("'messages':[{'role':'user','content':[" parts "]}]")

/* A zeroed one is ready to use. */
struct sample {
    struct arena arena;
    struct request request;
    const struct upstream_api *upstream; /* of a translation */
    struct refusal refusal;
    struct buffer out;
};

/* A copy with " for each ', and a NUL after it. */
struct text sample_json(struct sample *sample, const char *json);

bool sample_try(struct sample *sample, const char *route, const char *body);

/* Fails the test if the body is refused. */
struct request *sample_read(struct sample *sample, const char *route, const char *body);

/* Compares `actual` with JSON in which ' stands for ". */
void sample_expect(struct sample *sample, struct text actual, const char *expected);

void sample_free(struct sample *sample);

/* Does what the gate does before a call: names alice as the caller, and readies the translation of an API that no
 * upstream speaks. Returns the request. */
struct request *sample_prepare(struct request *request);
