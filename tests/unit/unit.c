#include "unit.h"

int64_t random_below(uint64_t *seed, int64_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*seed >> 17) % (uint64_t)bound);
}

void assert_text_equal(struct text actual, const char *expected)
{
    if (!text_is(actual, expected)) {
        fail_msg("got      %.*s\nexpected %s", TEXT_ARGS(actual), expected);
    }
}
