#include "screen/private_keys.h"

#include "screen/fold.h"

#include <ctype.h>

#define BEGIN "-----begin "
#define END "-----end "
#define DASHES "-----"

enum {
    LONGEST_LABEL = 40,
    LONGEST_GAP = 160, /* room for headers such as DEK-Info, or for a file's name from grep */
    FULL_LINE = 32,
    LONGEST_NAME = 48,
    SHORTEST_BODY = 14, /* of a key that has its END line */
    SHORTEST_LINE = 4,
};

static bool is_base64(char byte)
{
    return isalnum((uint8_t)byte) || byte == '+' || byte == '/' || byte == '=';
}

/* The next run of base64 from `at` on. One that would begin at `limit` or later is empty, and is there. */
static struct screen_span next_run(struct text text, size_t at, size_t limit)
{
    limit = limit < text.size ? limit : text.size;
    while (at < limit && !is_base64(text.data[at])) {
        size_t escape = fold_escape_size(text_from(text, at));
        at += escape > 0 ? escape : 1;
    }
    struct screen_span run = {at, at};
    while (at < limit && run.end < text.size && is_base64(text.data[run.end])) {
        run.end++;
    }
    return run;
}

/* Where the BEGIN or END line of a private key that starts at `at` ends, or 0. */
static size_t marker_end(struct text text, size_t at, const char *marker)
{
    struct text label = text_from(text, at);
    if (!text_skip(&label, marker)) {
        return 0;
    }
    const char *dashes = text_search(text_cut(label, LONGEST_LABEL), TEXT(DASHES));
    label.size = dashes ? (size_t)(dashes - label.data) : 0;
    return text_contains(label, TEXT("private key")) ? (size_t)(dashes - text.data) + strlen(DASHES) : 0;
}

/* Whether a run is the first word of a BEGIN or END line. `gap` is where the run before it ended. */
static bool is_in_marker(struct text text, size_t gap, struct screen_span run)
{
    return run.start - gap >= strlen(DASHES) && text_starts(text_from(text, run.start - strlen(DASHES)), DASHES);
}

/* Whether a run is a name in source code, in a path or in a header. */
static bool is_name(struct text text, struct screen_span run)
{
    struct text after = text_from(text, run.end);
    bool is_joined = after.size > 1 && text_is_among(after.data[0], ".-") && isalnum((uint8_t)after.data[1]);
    return run.end - run.start < LONGEST_NAME &&
           (is_joined || (after.size > 0 && text_is_among(after.data[0], "(_:}")) || text_starts(after, " + \"") ||
            (run.start > 0 && text_is_among(text.data[run.start - 1], "._{$")));
}

/* Where the key whose BEGIN line ends at `start` ends, or 0 if that line is only mentioned. */
static size_t key_end(struct text text, size_t start)
{
    size_t end = 0; /* of the last full line */
    bool has_body = false;
    for (size_t gap = start;;) {
        struct screen_span run = next_run(text, gap, (end > 0 ? end : start) + LONGEST_GAP);
        if (run.start == run.end) {
            return end;
        }
        if (is_in_marker(text, gap, run)) {
            size_t last = marker_end(text, run.start - strlen(DASHES), END);
            return has_body && last > 0 ? last : end;
        }
        size_t size = is_name(text, run) ? 0 : run.end - run.start;
        has_body |= size >= SHORTEST_BODY;
        end = size >= FULL_LINE ? run.end : end;
        gap = run.end;
    }
}

bool private_keys_find(struct text folded, size_t from, struct screen_span *hit)
{
    for (const char *found; (found = text_search(text_from(folded, from), TEXT(BEGIN)));) {
        hit->start = (size_t)(found - folded.data);
        size_t body = marker_end(folded, hit->start, BEGIN);
        hit->end = body > 0 ? key_end(folded, body) : 0;
        if (hit->end > 0) {
            return true;
        }
        from = hit->start + strlen(BEGIN);
    }
    return false;
}

bool private_keys_next_line(struct text key, struct screen_span *line)
{
    const char *dashes = line->end == 0 ? text_search(text_from(key, 1), TEXT(DASHES)) : NULL;
    for (size_t gap = dashes ? (size_t)(dashes - key.data) + strlen(DASHES) : line->end;; gap = line->end) {
        *line = next_run(key, gap, key.size);
        if (line->start == line->end || is_in_marker(key, gap, *line)) {
            return false;
        }
        /* A diff's plus sign is left to be seen, and so are line numbers. */
        line->start += key.data[line->start] == '+';
        struct text run = {key.data + line->start, line->end - line->start};
        if (run.size >= SHORTEST_LINE && !text_is_within(run, '0', '9') && !is_name(key, *line)) {
            return true;
        }
    }
}
