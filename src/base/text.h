/* base/text.h: a borrowed run of bytes that carries its length. It may hold NULs and need not end in one. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* `data` is NULL for a text that is absent, as opposed to empty. */
struct text {
    const char *data;
    size_t size;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})

/* The two arguments of printf's "%.*s". */
#define TEXT_ARGS(text) (int)(text).size, (text).data ? (text).data : ""

/* NULL gives the absent text. */
static inline struct text text_of(const char *string)
{
    return (struct text){string, string ? strlen(string) : 0};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders by bytes, as memcmp does. */
static inline int text_compare(struct text a, struct text b)
{
    size_t size = a.size < b.size ? a.size : b.size;
    int order = size > 0 ? memcmp(a.data, b.data, size) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool text_is(struct text text, const char *string)
{
    return text_equal(text, (struct text){string, strlen(string)});
}

/* As memmem. */
__attribute__((nonnull)) const char *text_search_bytes(const char *bytes, size_t size, const char *sought,
                                                       size_t sought_size);

/* Where `part` first stands in `text`, or NULL. */
static inline const char *text_search(struct text text, struct text part)
{
    return text.size > 0 ? text_search_bytes(text.data, text.size, part.data, part.size) : NULL;
}

static inline bool text_contains(struct text text, struct text part)
{
    return text_search(text, part) != NULL;
}

static inline bool text_starts(struct text text, const char *prefix)
{
    size_t size = strlen(prefix);
    return text.size >= size && (size == 0 || memcmp(text.data, prefix, size) == 0);
}

/* Whether `byte` is one of `bytes`. A NUL never is. */
static inline bool text_is_among(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte);
}

/* What follows the first `count` bytes, which must exist. */
static inline struct text text_from(struct text text, size_t count)
{
    return count == 0 ? text : (struct text){text.data + count, text.size - count};
}

/* Ignores the case of ASCII letters. */
bool text_is_caseless(struct text text, const char *string);

/* Without ASCII white space at either end. */
struct text text_trim(struct text text);

/* Its first `most` bytes, less any part of a character. */
struct text text_cut(struct text text, size_t most);

/* Without a leading byte order mark. */
struct text text_skip_bom(struct text text);

/* Returns what precedes the first `separator`, or all if there is none, and leaves what follows it in `rest`. */
struct text text_split(struct text *rest, char separator);

/* Takes `prefix` off the front of `rest`, if it is there. */
bool text_skip(struct text *rest, const char *prefix);

/* Takes the first character off `rest`, which is not empty. A byte that is not UTF-8 is taken alone, as point -1. */
struct text text_take_character(struct text *rest, int32_t *point);

/* Whether every byte is from `lowest` to `highest`. */
bool text_is_within(struct text text, unsigned char lowest, unsigned char highest);

/* A path as printf writes it. One that is cut short here is too long for the system as well. */
struct path {
    char string[PATH_MAX];
};
struct path text_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether it is well-formed UTF-8: no overlong forms, no surrogates, nothing above U+10FFFF. */
bool text_is_utf8(struct text text);

/* Whether a character controls a terminal, breaks a line, reorders text or is invisible, and so must not be shown as it
 * is. The two joiners are not: they are part of the spelling of Persian, of Indic scripts and of emoji. */
bool text_is_control(int32_t point);

/* Whether it is an ASCII letter or digit, followed by any of those and of `punctuation`. */
bool text_is_identifier(struct text text, const char *punctuation);

/* Reads a whole decimal number without a sign. False if it is anything else, or too large. */
bool text_to_number(struct text text, int64_t *number);

/* Reads a decimal number of any kind, such as -1.5e3, which may have spaces around it. NAN if it is anything else. */
double text_to_real(struct text text);

/* Writes 2 * size lower-case digits, and no NUL. */
void text_write_hex(char *digits, const uint8_t *bytes, size_t size);

/* XXH3, which is the same on every machine, and no cryptographic digest. To hash several texts, make each result the
 * next seed. */
uint64_t text_hash_seeded(struct text text, uint64_t seed);

/* For tables in memory: its seed differs from process to process. */
uint64_t text_hash(struct text text);
