/* upstream/site.h: what is kept for each place that calls go to: idle libcurl handles with their open connections,
 * the certificates to trust, and whether it could be reached lately. For any thread. */
#pragma once

#include "base/clock.h"
#include "base/text.h"

#include <curl/curl.h>

struct sites;
struct site;

/* One transfer at a time. Its multi handle keeps the connection between them. */
struct handle {
    struct handle *next;
    CURL *easy;
    CURLM *multi;
    instant idle_since;
    /* Of the first connection that was closed since `closed_at` was last zeroed. */
    instant closed_at; /* on the steady clock */
    bool delivered;    /* its peer had acknowledged all that was sent */
};

/* NULL if memory ran out. */
struct sites *sites_open(void);

/* Takes NULL. No handle may be in use. */
void sites_close(struct sites *sites);

/* Closes the handles that have been idle for a while. */
void sites_trim(struct sites *sites);

/* The site of a URL and a CA file, which may be absent. It lasts as long as `sites`. NULL if memory ran out. */
struct site *sites_find(struct sites *sites, const char *base_url, struct text ca_file);

/* The URL without a final slash or a query, and its query from the "?" on, or "". */
struct text site_base(const struct site *site);
const char *site_query(const struct site *site);

/* Whether its host is OpenAI's or Azure's, whose newer models refuse max_tokens. */
bool site_is_openai(const struct site *site);

/* A handle with the options that all transfers share, or NULL and the reason in `fault`. */
struct handle *site_take_handle(struct site *site, const char **fault);
void site_return_handle(struct site *site, struct handle *handle);

/* A site that could not be connected to counts as down for a few seconds. */
void site_mark(struct site *site, bool reachable);
bool site_is_down(struct site *site);
