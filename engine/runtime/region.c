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

void region_free(void *region, UNUSED u64 size)
{
#ifdef SANITIZE
    free(region);
#else
    if (region)
        munmap(region, size + 1);
#endif
}
