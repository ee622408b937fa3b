#include "base/stack.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* In a larger frame, its variables could lie in the pages that it gives back. */
__attribute__((noinline)) void stack_trim(void)
{
    pthread_attr_t attributes;
    if (gettid() == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0) {
        return;
    }
    void *lowest = NULL;
    pthread_attr_getstack(&attributes, &lowest, &(size_t){0});
    pthread_attr_destroy(&attributes);
    size_t page = (size_t)getpagesize();
    size_t free_pages = ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest) / page;
    /* The top one stays, for this function's own variables and for the call to madvise. */
    if (free_pages > 1) {
        madvise(lowest, (free_pages - 1) * page, MADV_DONTNEED);
    }
}
