/* Zeroed memory that costs nothing until it is touched. */
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime.h"

enum { PAGE = 4096, CACHE_LINE = 64 };

/* Each starts at another place in its page, or the first entries of all tables would share one cache set. */
void *region_new(u64 size)
{
#ifdef SANITIZE
    return calloc(1, size ? size : 1); /* the sanitizer guards the heap, but not mappings */
#else
    static atomic_uint made;
    u8 *region = mmap(NULL, size + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return region == MAP_FAILED ? NULL : region + (made++ * 2654435761u >> 16) * CACHE_LINE % PAGE;
#endif
}

static u8 *first_page(void *region) { return (u8 *)region - (uintptr_t)region % PAGE; }

/*
 * Asks for huge pages from `offset` on. With small ones, a new flow pays for several page faults, and an
 * established one for a page-table walk. It is only advice, so a failure changes nothing but speed.
 */
void region_prefer_huge(void *region, u64 offset, u64 size)
{
    if (region && size > offset + HUGE_PAGE)
        madvise(first_page(region) + offset, size - offset, MADV_HUGEPAGE);
}

void region_free(void *region, UNUSED u64 size)
{
#ifdef SANITIZE
    free(region);
#else
    if (region)
        munmap(first_page(region), size + PAGE);
#endif
}
