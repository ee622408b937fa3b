/* screen/cache.h: keeps compiled patterns in files named rules-*.cache, which several processes may share.
 * Every fault here is a miss: it costs a compilation and nothing else. */
#pragma once

#include "base/buffer.h"
#include "base/digest.h"

/* Zero it and set `directory`, which may be NULL for no cache. */
struct cache {
    const char *directory;
    bool read_only;     /* no file is made or removed, and nobody is waited for */
    struct buffer used; /* the names of the files that were asked for */
    bool missed;
    int lock; /* open once `missed` is set, or negative */
};

/* What was stored under `key`, which lives in `file`; or the absent text. Before the first miss it waits a few
 * seconds for any process that is compiling, so that a crowd of CGI requests does the work once. */
struct text cache_load(struct cache *cache, const struct digest *key, struct buffer *file);

void cache_store(struct cache *cache, const struct digest *key, struct text contents);

/* Removes the files that were not asked for. */
void cache_close(struct cache *cache);
