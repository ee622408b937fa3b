/* screen/characters.h: what folding knows of each character. The build derives the table from Unicode's data. */
#pragma once

#include "base/text.h"

enum character_flag {
    CHARACTER_CHANGES = 1,   /* it folds to `folded`, not to itself */
    CHARACTER_INVISIBLE = 2, /* it folds to nothing */
    CHARACTER_COMBINING = 4, /* it may compose or change places with what precedes it */
    CHARACTER_WORD = 8,      /* a letter, mark or digit, in a script that puts spaces between words */
    CHARACTER_TAG = 16,      /* an invisible twin of an ASCII character */
    CHARACTER_GAP = 32,      /* it is invisible, but may be all that parts two words */
    CHARACTER_MARK = 64,     /* it is drawn on or around what precedes it */
    CHARACTER_SYMBOL = 128,  /* no letter or digit, but it folds to some, as ™ and ² do */
};

enum { CHARACTER_BLOCK = 128, CHARACTER_LIMIT = 0x110000 };

struct character {
    uint8_t flags;
    uint8_t script;  /* of a letter's folded form; 0 if it belongs to none in particular */
    uint16_t folded; /* a place in character_strings */
    uint16_t latin;  /* the same, for the Latin letter that it looks like; 0 if there is none */
};

extern const uint16_t character_blocks[CHARACTER_LIMIT / CHARACTER_BLOCK];
extern const struct character character_table[][CHARACTER_BLOCK];
extern const unsigned char character_strings[]; /* each follows a byte that holds its length */

static inline struct text character_string(uint16_t place)
{
    return (struct text){(const char *)character_strings + place + 1, character_strings[place]};
}

static inline bool character_continues(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* Where the character before `at` starts. All of these take valid UTF-8. */
static inline size_t character_before(struct text text, size_t at)
{
    do {
        at--;
    } while (character_continues(text.data[at]));
    return at;
}

/* The code point at `*at`, which is moved past it. */
static inline uint32_t character_decode(struct text text, size_t *at)
{
    const unsigned char *bytes = (const unsigned char *)text.data + *at;
    uint32_t lead = bytes[0];
    if (lead < 0x80) {
        *at += 1;
        return lead;
    }
    if (lead < 0xE0) {
        *at += 2;
        return (lead & 0x1FU) << 6 | (bytes[1] & 0x3FU);
    }
    if (lead < 0xF0) {
        *at += 3;
        return (lead & 0x0FU) << 12 | (bytes[1] & 0x3FU) << 6 | (bytes[2] & 0x3FU);
    }
    *at += 4;
    return (lead & 0x07U) << 18 | (bytes[1] & 0x3FU) << 12 | (bytes[2] & 0x3FU) << 6 | (bytes[3] & 0x3FU);
}

/* The character at `*at`, which is moved past it. */
static inline const struct character *character_next(struct text text, size_t *at)
{
    uint32_t point = character_decode(text, at);
    return &character_table[character_blocks[point / CHARACTER_BLOCK]][point % CHARACTER_BLOCK];
}

static inline const struct character *character_at(struct text text, size_t at)
{
    return character_next(text, &at);
}
