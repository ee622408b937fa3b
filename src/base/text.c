#include "base/text.h"

#include "base/lanes.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>
#include <xxhash.h>

bool text_is_caseless(struct text text, const char *string)
{
    return text.size == strlen(string) && (text.size == 0 || strncasecmp(text.data, string, text.size) == 0);
}

struct text text_trim(struct text text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[0])) {
        text = text_from(text, 1);
    }
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

struct text text_cut(struct text text, size_t most)
{
    while (most > 0 && most < text.size && ((uint8_t)text.data[most] & 0xC0) == 0x80) {
        most--;
    }
    return (struct text){text.data, most < text.size ? most : text.size};
}

struct text text_skip_bom(struct text text)
{
    return text_starts(text, "\xEF\xBB\xBF") ? text_from(text, 3) : text;
}

struct text text_split(struct text *rest, char separator)
{
    const char *found = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    struct text head = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = text_from(*rest, head.size + (found != NULL));
    return head;
}

bool text_skip(struct text *rest, const char *prefix)
{
    bool starts = text_starts(*rest, prefix);
    *rest = text_from(*rest, starts ? strlen(prefix) : 0);
    return starts;
}

struct text text_take_character(struct text *rest, int32_t *point)
{
    utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)rest->data, (utf8proc_ssize_t)rest->size, point);
    struct text taken = {rest->data, size > 0 ? (size_t)size : 1};
    *rest = text_from(*rest, taken.size);
    return taken;
}

bool text_is_within(struct text text, unsigned char lowest, unsigned char highest)
{
    for (size_t i = 0; i < text.size; i++) {
        if ((unsigned char)text.data[i] < lowest || (unsigned char)text.data[i] > highest) {
            return false;
        }
    }
    return true;
}

struct path text_path(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(path.string, sizeof path.string, format, arguments);
    va_end(arguments);
    return path;
}

/* The length of the ASCII run that starts `text`, rounded down to 32 bytes. */
static size_t ascii_blocks(struct text text)
{
    uint64_t words[4];
    size_t at = 0;
    for (; text.size - at >= sizeof words; at += sizeof words) {
        memcpy(words, text.data + at, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) {
            break;
        }
    }
    return at;
}

bool text_is_utf8(struct text text)
{
    while (text.size > 0) {
        text = text_from(text, ascii_blocks(text));
        size_t at = 0;
        while (at < text.size && at < 32) {
            const uint8_t *next = (const uint8_t *)text.data + at;
            utf8proc_int32_t point;
            utf8proc_ssize_t size =
                *next < 0x80 ? 1 : utf8proc_iterate(next, (utf8proc_ssize_t)(text.size - at), &point);
            if (size < 0) {
                return false;
            }
            at += (size_t)size;
        }
        text = text_from(text, at);
    }
    return true;
}

enum { BLOCK_BYTES = 4 * sizeof(lanes) };

/* The places among 16 that have the first, the middle and the last byte of `part`. */
static inline lanes likely_places(const char *start, struct text part)
{
    size_t middle = part.size / 2;
    size_t last = part.size - 1;
    return (lanes_at(start) == (int8_t)part.data[0]) & (lanes_at(start + middle) == (int8_t)part.data[middle]) &
           (lanes_at(start + last) == (int8_t)part.data[last]);
}

/* For a short part, skipping the blocks that cannot hold it is several times faster than memmem alone. */
const char *text_search_bytes(const char *bytes, size_t size, const char *sought, size_t sought_size)
{
    struct text text = {bytes, size};
    struct text part = {sought, sought_size};
    bool is_short = part.size > 0 && part.size <= BLOCK_BYTES;
    for (; is_short && text.size >= part.size + BLOCK_BYTES; text = text_from(text, BLOCK_BYTES)) {
        lanes any = {0};
#pragma GCC unroll 4
        for (size_t i = 0; i < BLOCK_BYTES; i += sizeof(lanes)) {
            any |= likely_places(text.data + i, part);
        }
        const char *found =
            lanes_bits(any) ? memmem(text.data, BLOCK_BYTES + part.size - 1, part.data, part.size) : NULL;
        if (found) {
            return found;
        }
    }
    return text.size >= part.size ? memmem(text.data, text.size, part.data, part.size) : NULL;
}

bool text_is_control(int32_t point)
{
    enum { ZERO_WIDTH_NON_JOINER = 0x200C, ZERO_WIDTH_JOINER = 0x200D };
    utf8proc_category_t category = utf8proc_category(point);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP ||
           (category == UTF8PROC_CATEGORY_CF && point != ZERO_WIDTH_NON_JOINER && point != ZERO_WIDTH_JOINER);
}

bool text_is_identifier(struct text text, const char *punctuation)
{
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        bool is_alphanumeric = (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
        if (!is_alphanumeric && (i == 0 || !text_is_among(byte, punctuation))) {
            return false;
        }
    }
    return text.size > 0;
}

bool text_to_number(struct text text, int64_t *number)
{
    int64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!isdigit((unsigned char)text.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.data[i] - '0', &value)) {
            return false;
        }
    }
    *number = value;
    return text.size > 0;
}

double text_to_real(struct text text)
{
    char digits[64] = "";
    text = text_trim(text);
    if (text.size == 0 || text.size >= sizeof digits) {
        return NAN;
    }
    char *end;
    double number = strtod(memcpy(digits, text.data, text.size), &end);
    return end == digits + text.size && strspn(digits, "0123456789.eE+-") == text.size ? number : NAN;
}

void text_write_hex(char *digits, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        digits[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        digits[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
}

uint64_t text_hash_seeded(struct text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.data, text.size, seed);
}

uint64_t text_hash(struct text text)
{
    static const char seed; /* its address is randomised */
    return text_hash_seeded(text, (uintptr_t)&seed);
}
