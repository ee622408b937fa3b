/* fuzz/api_routes.h: lets one byte of an input choose an API, and finds the upstream API for it. */
#pragma once

#include "protocol/api.h"

/* The digits 0 to 7 choose them in this order. The last never goes upstream. */
static inline const struct client_api *api_of_byte(uint8_t byte)
{
    static const char *const routes[] = {
        "/v1/chat/completions", "/v1/completions",           "/v1/embeddings", "/v1/responses",
        "/v1/messages",         "/v1/messages/count_tokens", "/v1/generate",   "/v1/screen",
    };
    return api_find(text_of(routes[byte % 8]));
}

/* As api_for_upstream, for an upstream that speaks all. NULL if the calls never go upstream. */
static inline const struct upstream_api *api_default_upstream(const struct client_api *client)
{
    return api_for_upstream(client, (struct text){0});
}
