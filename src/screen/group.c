#include "screen/group.h"

#include "screen/characters.h"

#include <limits.h>
#include <malloc.h>
#include <stdlib.h>

/* Changes whenever the same entries would be compiled, sieved or stored differently. */
#define FORMAT "7"

/* With less of regexes than this, Vectorscan alone is as fast as a sieve. */
enum { FEWEST_SIEVED_BYTES = 2048 };

/* Two faults of Vectorscan 5.4.9 decide how it is called, and test_screen_masks.c has cases of both.
 * - Its AVX2 and AVX-512 scanners miss matches. A build for x86 that chooses its scanner at run time also exports the
 *   SSE one, so patterns are compiled for no processor in particular, and that scanner is called by name.
 * - In block mode, some regexes overrun a buffer on texts longer than 255 bytes. Vectored mode never takes that path.
 */
extern __typeof__(hs_scan_vector) corei7_hs_scan_vector __attribute__((weak));
static const hs_platform_info_t any_processor = {.tune = HS_TUNE_FAMILY_GENERIC};

/* Folded text has no capitals, and a caseless regex is slower to compile, so only those that need it are. */
static bool may_name_capitals(struct text regex)
{
    for (size_t at = 0; at < regex.size;) {
        struct text rest = text_from(regex, at);
        bool escaped = rest.data[0] == '\\' && rest.size > 1;
        bool may_span_them = at > 0 && regex.data[at - 1] < 'A' && rest.size > 1 && rest.data[0] == '-' &&
                             text_is_among(rest.data[1], "[\\^_`"); /* as [0-_] does */
        at += escaped;
        bool changes = character_next(regex, &at)->flags & CHARACTER_CHANGES;
        if (escaped ? strchr("pPxo01234567", rest.data[1]) != NULL
                    : (changes && rest.data[0] != ' ') || text_starts(rest, "[:") || may_span_them) {
            return true;
        }
    }
    return false;
}

static unsigned flags_of(const struct entry *entry)
{
    return HS_FLAG_UTF8 | HS_FLAG_DOTALL | (may_name_capitals(entry->expression) ? HS_FLAG_CASELESS : 0U) |
           (entry->start == START_TRACKED ? HS_FLAG_SOM_LEFTMOST : 0U);
}

static struct digest key_of(const struct group *group)
{
    hs_platform_info_t platform = {0};
    hs_populate_platform(&platform);
    const uint64_t facts[] = {platform.tune, platform.cpu_features, group->words};
    struct digester digester;
    digest_begin(&digester);
    digest_add(&digester, TEXT(FORMAT));
    digest_add(&digester, text_of(hs_version()));
    digest_add(&digester, (struct text){(const char *)facts, sizeof facts});
    for (const struct entry *entry = group->entries; entry < group->entries + group->count; entry++) {
        digest_add(&digester, entry->expression);
        if (!group->words) {
            digest_add(&digester, (struct text){(const char *)&entry->start, sizeof entry->start});
        }
    }
    return digest_end(&digester);
}

/* What is stored is a note for each entry (a digit for `start`, its fault, a NUL), and then the database. */
static void store(const struct group *group, struct cache *cache, const struct digest *key)
{
    struct buffer contents = {0};
    for (const struct entry *entry = group->entries; entry < group->entries + group->count; entry++) {
        buffer_add_number(&contents, entry->start);
        buffer_add_string(&contents, entry->fault);
        buffer_add(&contents, TEXT("\0"));
    }
    char *bytes = NULL;
    size_t size = 0;
    if (!group->database || hs_serialize_database(group->database, &bytes, &size) == HS_SUCCESS) {
        buffer_add(&contents, (struct text){bytes, size});
        if (!contents.failed) {
            cache_store(cache, key, buffer_text(&contents));
        }
    }
    free(bytes);
    buffer_free(&contents);
}

static bool restore(struct group *group, struct text contents, struct arena *arena)
{
    struct text database = contents;
    for (size_t i = 0; i < group->count; i++) {
        if (text_split(&database, '\0').size == 0) {
            return false;
        }
    }
    if (database.size > 0 && hs_deserialize_database(database.data, database.size, &group->database) != HS_SUCCESS) {
        return false;
    }
    for (struct entry *entry = group->entries; entry < group->entries + group->count; entry++) {
        struct text note = text_split(&contents, '\0');
        entry->start = (enum start_method)(note.data[0] - '0');
        entry->fault = note.size > 1 ? arena_copy(arena, text_from(note, 1)).data : NULL;
    }
    return true;
}

static void leave_out(struct entry *entry, const char *message, struct arena *arena)
{
    const char *remedy = strstr(message, "large") || strstr(message, "limit")
                             ? "Lower its repeat counts, or split it into several rules."
                             : "Correct the pattern: the syntax is PCRE's, without look-around or back-references.";
    arena->failed |= strstr(message, "allocate memory") != NULL;
    entry->fault = arena_format(arena, "%s %s", message, remedy);
}

/* Finds all faults of syntax at once, where compiling would stop at each. */
static void check_regexes(struct group *group, struct arena *arena)
{
    for (struct entry *entry = group->entries; entry < group->entries + group->count; entry++) {
        hs_expr_info_t *facts = NULL;
        hs_compile_error_t *error = NULL;
        if (hs_expression_info(entry->expression.data, flags_of(entry), &facts, &error) != HS_SUCCESS) {
            leave_out(entry, error->message, arena);
            hs_free_compile_error(error);
        } else if (facts->min_width == 0) {
            entry->fault = "It matches the empty text, and so could hit anything. Make it require a character.";
        }
        free(facts);
    }
}

/* The arguments of Vectorscan's compilers, with room for two items for each entry. */
struct pattern_batch {
    struct arena arena;
    const char **expressions;
    size_t *sizes;
    unsigned *flags;
    unsigned *ids;
    unsigned count;
};

static void add_item(struct pattern_batch *batch, struct text expression, unsigned flags, size_t id)
{
    batch->expressions[batch->count] = expression.data;
    batch->sizes[batch->count] = expression.size;
    batch->flags[batch->count] = flags;
    batch->ids[batch->count] = (unsigned)id;
    batch->count += expression.size > 0; /* it is empty if memory ran out */
}

static hs_compile_error_t *compile_batch(struct group *group, struct pattern_batch *batch)
{
    batch->count = 0;
    for (size_t id = 0; id < group->count; id++) {
        const struct entry *entry = &group->entries[id];
        if (!entry->fault) {
            add_item(batch, entry->expression, group->words ? 0 : flags_of(entry), id);
        }
        if (!entry->fault && entry->start == START_ANCHORED) {
            const char *anchored = arena_format(&batch->arena, "^(?:%s)", entry->expression.data);
            add_item(batch, text_of(anchored), flags_of(entry), group->count + id);
        }
    }
    hs_compile_error_t *error = NULL;
    if (batch->count > 0 && group->words) {
        hs_compile_lit_multi(batch->expressions, batch->flags, batch->ids, batch->sizes, batch->count, HS_MODE_VECTORED,
                             &any_processor, &group->database, &error);
    } else if (batch->count > 0) {
        hs_compile_multi(batch->expressions, batch->flags, batch->ids, batch->count, HS_MODE_VECTORED, &any_processor,
                         &group->database, &error);
    }
    return error;
}

/* Where Vectorscan blames no expression, the longest is the likeliest cause. */
static struct entry *culprit_of(const struct group *group, const struct pattern_batch *batch,
                                const hs_compile_error_t *error)
{
    unsigned blamed = error->expression < 0 ? 0 : (unsigned)error->expression;
    for (unsigned i = 0; i < batch->count && error->expression < 0; i++) {
        blamed = batch->sizes[i] > batch->sizes[blamed] ? i : blamed;
    }
    return &group->entries[batch->ids[blamed] % group->count];
}

static void compile(struct group *group, struct arena *arena)
{
    struct pattern_batch batch = {0};
    batch.expressions = arena_alloc(&batch.arena, 2 * group->count, sizeof *batch.expressions);
    batch.sizes = arena_alloc(&batch.arena, 2 * group->count, sizeof *batch.sizes);
    batch.flags = arena_alloc(&batch.arena, 2 * group->count, sizeof *batch.flags);
    batch.ids = arena_alloc(&batch.arena, 2 * group->count, sizeof *batch.ids);
    arena->failed |= batch.arena.failed;
    if (!group->words) {
        check_regexes(group, arena);
    }
    hs_compile_error_t *error;
    while (!arena->failed && (error = compile_batch(group, &batch))) {
        struct entry *culprit = culprit_of(group, &batch, error);
        if (culprit->start == START_TRACKED && !strstr(error->message, "allocate memory")) {
            culprit->start = START_ANCHORED;
        } else {
            leave_out(culprit, error->message, arena);
        }
        hs_free_compile_error(error);
    }
    arena->failed |= batch.arena.failed;
    arena_free(&batch.arena);
    malloc_trim(0); /* the compiler's tens of megabytes would otherwise stay resident */
}

static void load_or_compile(struct group *group, struct cache *cache, struct arena *arena)
{
    struct digest key = key_of(group);
    struct buffer file = {0};
    struct text contents = cache_load(cache, &key, &file);
    bool restored = contents.data && restore(group, contents, arena);
    buffer_free(&file);
    if (!restored) {
        compile(group, arena);
    }
    if (!restored && !arena->failed) {
        store(group, cache, &key);
    }
}

static void add_sentry(struct group *group, struct cache *cache, struct arena *arena)
{
    struct group sentry = {.entries = arena_alloc(arena, group->count, sizeof *sentry.entries)};
    for (size_t i = 0; sentry.entries && i < group->count; i++) {
        const struct entry *entry = &group->entries[i];
        if (!entry->fault && entry->start != START_TRACKED) {
            return; /* it is likely to be slow to compile, and would be so twice */
        }
        if (!entry->fault) {
            sentry.entries[sentry.count++] = (struct entry){.expression = entry->expression};
        }
    }
    if (sentry.count > 0) {
        load_or_compile(&sentry, cache, arena);
    }
    for (size_t i = 0; i < sentry.count; i++) {
        if (sentry.entries[i].fault) {
            group_free(&sentry);
        }
    }
    group->sentry = sentry.database;
}

/* The stored sieve, which is empty if some regex has no snippets. */
static struct text make_sieve(const struct group *group, struct arena *arena)
{
    struct snippets snippets = {0};
    for (const struct entry *entry = group->entries; entry < group->entries + group->count; entry++) {
        if (!entry->fault && !snippets_add(&snippets, entry->expression, arena)) {
            return TEXT("");
        }
    }
    return sieve_make(snippets, arena);
}

static void add_sieve(struct group *group, struct cache *cache, struct arena *arena)
{
    size_t bytes = 0;
    for (const struct entry *entry = group->entries; entry < group->entries + group->count; entry++) {
        bytes += entry->expression.size;
    }
    if (bytes < FEWEST_SIEVED_BYTES) {
        return;
    }
    struct digest of_group = key_of(group);
    struct digest key = digest_pair(TEXT("sieve"), digest_text(&of_group));
    struct arena scratch = {0};
    struct buffer file = {0};
    struct text contents = cache_load(cache, &key, &file);
    if (!contents.data) {
        contents = make_sieve(group, &scratch);
        if (!scratch.failed) {
            cache_store(cache, &key, contents);
        }
    }
    void *sieve = contents.size > 0 ? arena_bytes(arena, contents.size) : NULL;
    group->sieve = sieve ? memcpy(sieve, contents.data, contents.size) : NULL;
    arena->failed |= scratch.failed;
    buffer_free(&file);
    arena_free(&scratch);
}

bool group_build(struct group *group, struct cache *cache, struct arena *arena)
{
    load_or_compile(group, cache, arena);
    if (group->database && !group->words) {
        add_sentry(group, cache, arena);
        add_sieve(group, cache, arena);
    }
    return !arena->failed;
}

void group_free(struct group *group)
{
    hs_free_database(group->database);
    hs_free_database(group->sentry);
    group->database = NULL;
    group->sentry = NULL;
}

size_t group_longest_match(const struct entry *entry)
{
    hs_expr_info_t *facts = NULL;
    hs_compile_error_t *error = NULL;
    bool is_known = hs_expression_info(entry->expression.data, flags_of(entry), &facts, &error) == HS_SUCCESS;
    size_t longest = is_known && facts->max_width != UINT_MAX ? facts->max_width : SIZE_MAX;
    hs_free_compile_error(error);
    free(facts);
    return longest;
}

hs_error_t group_scan(const hs_database_t *database, struct text text, hs_scratch_t *scratch,
                      match_event_handler handler, void *context)
{
    if (text.size > UINT_MAX) {
        return HS_INVALID;
    }
    const unsigned size = (unsigned)text.size;
    return (corei7_hs_scan_vector ? corei7_hs_scan_vector : hs_scan_vector)(database, &text.data, &size, 1, 0, scratch,
                                                                            handler, context);
}
