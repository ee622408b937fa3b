/* base/quota.h: caps the memory that the arenas and buffers of calls hold, for each user and for the process. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* What a call may hold without asking, so that large calls never crowd out small ones. */
#define QUOTA_FREE_BYTES ((size_t)256 * 1024)

enum quota_level { QUOTA_USER, QUOTA_PROCESS, QUOTA_LEVELS };

/* One call's share. The counters behind `used` are common to the calls of a user, and of the process. */
struct quota {
    atomic_size_t *used[QUOTA_LEVELS];
    size_t limit[QUOTA_LEVELS];
    bool refused[QUOTA_LEVELS];
    size_t taken;
};

/* False if that would pass a limit, which is then marked in `refused`. A NULL quota allows everything. */
bool quota_take(struct quota *quota, size_t bytes);

void quota_give(struct quota *quota, size_t bytes);
