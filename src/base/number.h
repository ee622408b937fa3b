/* base/number.h: arithmetic that saturates, for tokens, money and time. */
#pragma once

#include <stdint.h>

/* A limit that is not set. Being the largest value, it needs no special case in a comparison. */
#define NO_LIMIT INT64_MAX

#define NANOS_PER_USD INT64_C(1000000000)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t number_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t number_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t number_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum)) {
        return b > 0 ? INT64_MAX : -INT64_MAX;
    }
    return sum;
}

static inline int64_t number_multiply(int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product)) {
        return (a < 0) == (b < 0) ? INT64_MAX : -INT64_MAX;
    }
    return product;
}

/* a / b rounded up, for a >= 0 and b > 0. */
static inline int64_t number_divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}
