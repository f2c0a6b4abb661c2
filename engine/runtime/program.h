/* The first include of a translated program. */
#pragma once

#include "context.h"
#include "hashes.h"
#include "table.h"

#ifdef SANITIZE
#define LINE_ALIGNED /* its regions come from the heap */
#else
#define LINE_ALIGNED _Alignas(64)
#endif

#define HELPER UNUSED static
#define ROUTINE UNUSED __attribute__((noinline)) static
#define ENTER
#define SCRATCH(name, limbs, offset) UNUSED u64 name[limbs]
#define CLEAR(object) memset(&(object), 0, sizeof(object))
#define COPY(to, from) memmove(&(to), &(from), sizeof(to))
#define COPY_VARBIT(to, from, size, most) memmove(to, from, size)

#define READABLE(c) ((c)->length)
#define FRAME_AT(offset) (c->frame + (offset))
#define OUTPUT_AT(offset) (c->output + (offset))

#define RANDOM_STATE (c->random)
#define OBJECT(slot) (c->pipeline->objects[slot])
#define DEFAULT_ENTRY(slot) (((struct table *)OBJECT(slot))->entries)

INLINE u64 *entry_found(const struct table *table, u64 number, u64 stride)
{
    return number ? table->entries + number * stride : NULL;
}

INLINE void note_count(struct context *c, u64 slot, u64 index)
{
    c->counted.cells[c->counted.total++ % COUNTS_KEPT] = slot << 32 | index;
}
