/* base/usage.h: what a call used, in the same terms for every API. */
#pragma once

#include <stdint.h>

/* No count is taken as larger, so that sums over a whole ledger stay within 64 bits. */
#define USAGE_MOST INT64_C(10000000000)

/* All from 0 to USAGE_MOST, with cached + cache_write <= input and cache_write_1h <= cache_write. */
struct usage {
    int64_t input; /* cache reads and writes included */
    int64_t cached;
    int64_t cache_write;
    int64_t cache_write_1h; /* the part of cache_write that has the dearer, longer life */
    int64_t output;
    int64_t searches;
};
