#include "screen/bits.h"

void bits_add(struct buffer *bits, size_t start, size_t end)
{
    size_t needed = (end + 7) / 8;
    if (needed > bits->size) {
        size_t more = needed - bits->size + 64;
        char *room = buffer_reserve(bits, more);
        if (!room) {
            return;
        }
        memset(room, 0, more);
        bits->size += more;
    }
    unsigned char *bytes = (unsigned char *)bits->data;
    while (start < end) {
        if (start % 8 == 0 && end - start >= 8) {
            bytes[start / 8] = UINT8_MAX;
            start += 8;
        } else {
            bytes[start / 8] |= (unsigned char)(1U << start % 8);
            start++;
        }
    }
}

bool bits_has(const struct buffer *bits, size_t offset)
{
    return offset / 8 < bits->size && ((unsigned char)bits->data[offset / 8] >> offset % 8 & 1);
}

/* Finds a set bit in the bytes as they are after an exclusive or with `flip`. */
static size_t find(const struct buffer *bits, size_t from, unsigned flip)
{
    for (; from / 8 < bits->size; from = (from / 8 + 1) * 8) {
        unsigned rest = ((unsigned char)bits->data[from / 8] ^ flip) >> from % 8;
        if (rest != 0) {
            return from + (size_t)__builtin_ctz(rest);
        }
    }
    return from;
}

size_t bits_next_in(const struct buffer *bits, size_t from)
{
    size_t found = find(bits, from, 0);
    return found / 8 < bits->size ? found : SIZE_MAX;
}

size_t bits_next_out(const struct buffer *bits, size_t from)
{
    return find(bits, from, UINT8_MAX);
}
