/* api/tally.h: counts characters, and estimates tokens from them. A zeroed tally is ready to use. */
#pragma once

#include "base/text.h"

struct tally {
    int64_t ascii;
    int64_t other;
};

/* Adds the code points of `text`, which is UTF-8. */
void tally_add(struct tally *tally, struct text text);

static inline int64_t tally_chars(struct tally tally)
{
    return tally.ascii + tally.other;
}

/* A token for every four ASCII characters, rounded up, and one for each other character. */
static inline int64_t tally_tokens(struct tally tally)
{
    return (tally.ascii + 3) / 4 + tally.other;
}

static inline struct tally tally_of(struct text text)
{
    struct tally tally = {0};
    tally_add(&tally, text);
    return tally;
}

/* The longest start of `text` that has at most `chars` characters and is estimated at no more than `tokens`. */
struct text tally_head(struct text text, int64_t chars, int64_t tokens);
