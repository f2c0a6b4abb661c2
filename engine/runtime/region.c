/* Zeroed memory that costs nothing until it is touched. */
#include <stdlib.h>
#include <sys/mman.h>

#include "runtime.h"

enum { PAGE = 4096, CACHE_LINE = 64 };

/* Linux aligns a mapping of whole huge pages, which can then move without being split. */
static u64 mapped(u64 size)
{
    return size > HUGE_PAGE ? (size + PAGE + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE : size + PAGE;
}

/* Each starts at another place in its page, or the first entries of all tables would share one cache set. */
void *region_new(u64 size)
{
#ifdef SANITIZE
    return calloc(1, size ? size : 1); /* the sanitizer guards the heap, but not mappings */
#else
    static atomic_uint made;
    u8 *region = mmap(NULL, mapped(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return region == MAP_FAILED ? NULL : region + (made++ * 2654435761u >> 16) * CACHE_LINE % PAGE;
#endif
}

static u8 *first_page(void *region) { return (u8 *)region - (uintptr_t)region % PAGE; }

/* It may move, by page tables and not by copying. NULL leaves it as it was. */
void *region_grow(void *region, u64 size, u64 new_size)
{
#ifdef SANITIZE
    u8 *moved = realloc(region, new_size);
    if (moved)
        memset(moved + size, 0, new_size - size);
    return moved;
#else
    u8 *moved = mremap(first_page(region), mapped(size), mapped(new_size), MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved + (uintptr_t)region % PAGE;
#endif
}

/*
 * Asks for huge pages. With small ones, a new flow pays for several page faults, and an
 * established one for a page-table walk. It is only advice, so a failure changes nothing but speed.
 */
void region_prefer_huge(void *region, u64 size)
{
    /* All of it, since a mapping in two parts could not grow. */
    if (region && size > HUGE_PAGE)
        madvise(first_page(region), mapped(size), MADV_HUGEPAGE);
}

void region_free(void *region, UNUSED u64 size)
{
#ifdef SANITIZE
    free(region);
#else
    if (region)
        munmap(first_page(region), mapped(size));
#endif
}
