/* Zeroed memory that costs nothing until it is touched. */
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime.h"

void *region_new(u64 size)
{
#ifdef SANITIZE
    return calloc(1, size ? size : 1); /* the sanitizer guards the heap, but not mappings */
#else
    void *region = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return region == MAP_FAILED ? NULL : region;
#endif
}

/*
 * Asks for huge pages from `offset` on. With small ones, a new flow pays for several page faults, and an
 * established one for a page-table walk. It is only advice, so a failure changes nothing but speed.
 */
void region_prefer_huge(void *region, u64 offset, u64 size)
{
    if (region && size > offset + HUGE_PAGE)
        madvise((u8 *)region + offset, size - offset, MADV_HUGEPAGE);
}

void region_free(void *region, UNUSED u64 size)
{
#ifdef SANITIZE
    free(region);
#else
    if (region)
        munmap(region, size + 1);
#endif
}
