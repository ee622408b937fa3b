#include "screen/screen.h"

#include "screen/bits.h"
#include "screen/compiled.h"
#include "screen/match.h"

#include <stdlib.h>

/* A text may hit a rule that scores nothing this often before the rest of its hits go unrecorded. */
enum { MOST_IDLE_HITS = 4 * SCREEN_MOST_HITS };

/* Spans that may overlap, in memory that depends only on the text's size. Two spans that merely touch stay two. */
struct cover {
    struct buffer bytes;  /* bits: the bytes in a span */
    struct buffer joints; /* bits: those that are in one span with the byte before them */
};

/* The screening of one text. */
struct pass {
    struct screening *screening;
    struct text text;
    struct screen_place place;
    struct folded folded;
    struct cover folded_masks;
    struct cover masks;
    size_t idle_hits;
    size_t rejection_start;
    bool rejected_here;
    bool rejection_is_folded;
    bool is_folded[SCREEN_MOST_HITS]; /* whose spans still have to be taken back to the original */
    const struct rule *last_rule;
    struct text last_matched;
};

static void cover_add(struct cover *cover, struct screen_span span)
{
    bits_add(&cover->bytes, span.start, span.end);
    bits_add(&cover->joints, span.start + 1, span.end);
}

/* Moves `span`, which is zeroed to begin, to the next one. */
static bool cover_next(const struct cover *cover, struct screen_span *span)
{
    span->start = bits_next_in(&cover->bytes, span->end);
    if (span->start == SIZE_MAX) {
        return false;
    }
    span->end = bits_next_out(&cover->joints, span->start + 1);
    return true;
}

/* False if memory ran out at any time. */
static bool cover_free(struct cover *cover)
{
    bool whole = !cover->bytes.failed && !cover->joints.failed;
    if (cover->bytes.data || cover->joints.data) {
        buffer_free(&cover->bytes);
        buffer_free(&cover->joints);
    }
    return whole;
}

static int64_t worth_of(const struct rule *rule, bool newest)
{
    return newest ? rule->score : -1;
}

/* Where a new hit of `rule` would be kept, or SCREEN_MOST_HITS if it would not. */
static size_t slot_for(const struct pass *pass, const struct rule *rule)
{
    const struct screening *screening = pass->screening;
    size_t slot = screening->hit_count;
    int64_t least = worth_of(rule, pass->place.newest);
    if (slot < SCREEN_MOST_HITS && pass->place.newest) {
        return slot;
    }
    for (size_t i = screening->hit_count; i-- > 0;) {
        const struct screen_hit *hit = &screening->hits[i];
        if (!pass->place.newest && !hit->newest && hit->rule == rule) {
            return SCREEN_MOST_HITS;
        }
        if (screening->hit_count == SCREEN_MOST_HITS && worth_of(hit->rule, hit->newest) < least) {
            least = worth_of(hit->rule, hit->newest);
            slot = i;
        }
    }
    return slot;
}

static bool has_hit(const struct screening *screening, const struct rule *rule)
{
    for (size_t i = 0; i < screening->hit_count; i++) {
        if (screening->hits[i].rule == rule) {
            return true;
        }
    }
    return false;
}

static bool wants(void *context, const struct rule *rule)
{
    const struct pass *pass = context;
    const struct screening *screening = pass->screening;
    if (rule->user_only && !pass->place.user_turn) {
        return false;
    }
    if (rule->action == RULE_MASK) {
        return !pass->place.fixed;
    }
    if (rule->action == RULE_WARN ? !screening->warned : !screening->rejection.rule) {
        return true;
    }
    if (rule->score == 0 && pass->idle_hits >= MOST_IDLE_HITS && has_hit(screening, rule)) {
        return false;
    }
    return slot_for(pass, rule) < SCREEN_MOST_HITS;
}

static struct screen_hit hit_of(const struct pass *pass, const struct rule *rule, struct screen_span span,
                                struct text matched)
{
    span = pass->screening->locates ? span : (struct screen_span){0};
    return (struct screen_hit){rule, digest_pair(rule->name, matched), span, pass->place.message, pass->place.newest};
}

static void keep_hit(struct pass *pass, const struct rule *rule, struct screen_span span, struct text matched,
                     bool is_folded)
{
    struct screening *screening = pass->screening;
    if (rule == pass->last_rule && text_equal(matched, pass->last_matched)) {
        return;
    }
    pass->last_rule = rule;
    pass->last_matched = matched;
    size_t slot = slot_for(pass, rule);
    if (slot == SCREEN_MOST_HITS) {
        return;
    }
    struct screen_hit hit = hit_of(pass, rule, span, matched);
    for (const struct screen_hit *old = screening->hits; old && old < screening->hits + screening->hit_count; old++) {
        if (old->rule == rule && old->newest == hit.newest &&
            memcmp(&old->matched, &hit.matched, sizeof hit.matched) == 0) {
            return;
        }
    }
    if (!screening->hits) {
        screening->hits = arena_alloc(screening->arena, SCREEN_MOST_HITS, sizeof hit);
    }
    if (screening->hits) {
        screening->hits[slot] = hit;
        screening->hit_count += slot == screening->hit_count;
        pass->is_folded[slot] = is_folded;
    }
}

/* `span` is in the folded text or in the original, as `is_folded` says. */
static void add_hit(struct pass *pass, const struct rule *rule, struct screen_span span, bool is_folded)
{
    struct screening *screening = pass->screening;
    struct text matched = {(is_folded ? pass->folded.text.data : pass->text.data) + span.start, span.end - span.start};
    bool earlier = pass->rejected_here && pass->rejection_is_folded && is_folded && span.start < pass->rejection_start;
    if (rule->action == RULE_WARN) {
        screening->warned = true;
    } else if (rule->action == RULE_MASK) {
        screening->masked = true;
        cover_add(is_folded ? &pass->folded_masks : &pass->masks, span);
    } else if (!screening->rejection.rule || earlier) {
        screening->rejection = hit_of(pass, rule, span, matched);
        pass->rejected_here = true;
        pass->rejection_start = span.start;
        pass->rejection_is_folded = is_folded;
    }
    pass->idle_hits += rule->score == 0;
    keep_hit(pass, rule, span, matched, is_folded);
}

static void on_hit(void *context, const struct rule *rule, struct screen_span span, bool continued)
{
    struct pass *pass = context;
    if (!continued) {
        add_hit(pass, rule, span, true);
    } else if (rule->action == RULE_MASK) {
        cover_add(&pass->folded_masks, span);
    }
}

static void run_builtin(struct pass *pass, const struct builtin_rule *row)
{
    bool original = row->builtin->reads_original;
    struct text text = original ? pass->text : buffer_text(&pass->folded.text);
    struct screen_span span = {0};
    while (row->builtin->find(text, span.end, &span) && wants(pass, row->rule)) {
        add_hit(pass, row->rule, span, !original);
    }
}

/* One end of a hit's span. */
struct edge {
    size_t folded_byte;
    size_t *offset;
    bool is_end;
};

static int compare_edges(const void *first, const void *second)
{
    size_t a = ((const struct edge *)first)->folded_byte;
    size_t b = ((const struct edge *)second)->folded_byte;
    return (a > b) - (a < b);
}

static size_t add_edges(struct edge *edges, size_t count, struct screen_span *span)
{
    edges[count++] = (struct edge){span->start, &span->start, false};
    edges[count++] = (struct edge){span->end - 1, &span->end, true};
    return count;
}

/* Takes the spans of this text's hits back to the original, in one walk. */
static void unfold_hits(struct pass *pass)
{
    struct screening *screening = pass->screening;
    struct edge edges[2 * (SCREEN_MOST_HITS + 1)];
    size_t count = pass->rejection_is_folded ? add_edges(edges, 0, &screening->rejection.span) : 0;
    for (size_t i = 0; i < screening->hit_count; i++) {
        count = pass->is_folded[i] ? add_edges(edges, count, &screening->hits[i].span) : count;
    }
    qsort(edges, count, sizeof *edges, compare_edges);
    struct fold_cursor cursor = {.text = pass->text};
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        struct screen_span source = fold_locate(&cursor, edge->folded_byte);
        *edge->offset = edge->is_end ? source.end : source.start;
    }
}

static bool list_masks(struct pass *pass)
{
    struct screening *screening = pass->screening;
    struct fold_cursor cursor = {.text = pass->text};
    for (struct screen_span span = {0}; cover_next(&pass->folded_masks, &span);) {
        size_t start = fold_locate(&cursor, span.start).start;
        cover_add(&pass->masks, (struct screen_span){start, fold_locate(&cursor, span.end - 1).end});
    }
    size_t count = 0;
    for (struct screen_span span = {0}; cover_next(&pass->masks, &span);) {
        count++;
    }
    screening->masks = count > 0 ? arena_bytes(screening->arena, count * sizeof *screening->masks) : NULL;
    for (struct screen_span span = {0}; screening->masks && cover_next(&pass->masks, &span);) {
        screening->masks[screening->mask_count++] = span;
    }
    return screening->mask_count == count;
}

static bool run(struct pass *pass)
{
    struct screening *screening = pass->screening;
    struct rules *rules = screening->rules;
    if (!fold_text(&pass->folded, pass->text)) {
        return false;
    }
    bool matched = match_text(rules, &pass->folded, &(struct match_listener){wants, on_hit, pass});
    for (size_t i = 0; i < rules->builtin_count; i++) {
        run_builtin(pass, &rules->builtins[i]);
    }
    if (!pass->last_rule) {
        return matched;
    }
    if (screening->locates) {
        unfold_hits(pass);
    }
    return matched && screening->hits && list_masks(pass);
}

bool screen_text(struct screening *screening, struct text text, struct screen_place place)
{
    screening->masks = NULL;
    screening->mask_count = 0;
    if (text.size == 0 || screening->rules->group_count + screening->rules->builtin_count == 0) {
        return true;
    }
    const struct buffer empty = {.quota = screening->arena->quota};
    struct pass pass = {screening, text, place, {empty, empty}, {empty, empty}, .masks = {empty, empty}};
    bool done = run(&pass);
    fold_free(&pass.folded);
    done &= cover_free(&pass.folded_masks);
    done &= cover_free(&pass.masks);
    return done;
}
