/* screen/group.h: patterns that are compiled and cached together, and found in one pass over a text. */
#pragma once

#include "base/arena.h"
#include "screen/cache.h"
#include "screen/pattern.h"
#include "screen/rules.h"

#include <hs.h>

struct entry {
    const struct rule *rule;
    struct text expression; /* a folded word or a translated regex, with a NUL after it */
    struct pattern_edges edges;
    bool tracks_start; /* Vectorscan reports where a match of this regex starts, and not only where it ends */
    const char *fault; /* why it is left out, or NULL */
};

/* A match's id is the index of its entry. */
struct group {
    struct entry *entries;
    size_t count;
    bool words;
    hs_database_t *database; /* NULL if every entry is left out */
    /* The same regexes without their starts, or NULL. Tracking starts can be a hundred times slower than finding
     * that there is no match, so `database` sees only the texts in which this finds one. */
    hs_database_t *sentry;
};

/* Sets the databases, from the cache if it can. Sets `fault` in entries that do not compile, and clears `tracks_start`
 * in those that only compile without it. False if memory ran out. */
bool group_build(struct group *group, struct cache *cache, struct arena *arena);

void group_free(struct group *group);
