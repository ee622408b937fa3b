/* screen/bits.h: a set of offsets into a text, at one bit for each. A zeroed buffer is the empty set. */
#pragma once

#include "base/buffer.h"

/* Adds `start` up to but not including `end`. If memory runs out, the buffer is marked as failed. */
void bits_add(struct buffer *bits, size_t start, size_t end);

bool bits_has(const struct buffer *bits, size_t offset);

/* The first offset from `from` on that is in the set, or SIZE_MAX. */
size_t bits_next_in(const struct buffer *bits, size_t from);

/* The first offset from `from` on that is not in the set. */
size_t bits_next_out(const struct buffer *bits, size_t from);
