/* protocol/media/measure.h: what the gate needs to know of a request for pictures, sound or reranking, beyond
 * request_measure. */
#pragma once

#include "protocol/request/request.h"

/* As request_fingerprint, but every option counts too, so that it differs from one seed, size or voice to the next. */
uint64_t media_fingerprint(const struct request *request);

/* Of each picture that is asked for; 0 if the request names no size. */
int64_t images_pixels(const struct request *request);

extern const struct client_api rerank_client;

struct rerank_size {
    int64_t search_units, most_search_units;
    int64_t most_extra_tokens; /* beyond the body's bytes, since the model reads the query beside each document */
};

struct rerank_size rerank_measure(const struct request *request);
