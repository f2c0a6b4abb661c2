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

/* For watching.py. A report leaves as a frame for a port that no switch has: a word, then two runs of limbs. */
BULK void report(struct context *c, u64 port, u64 word, const u64 *first, u64 firsts, const u64 *second, u64 seconds)
{
    u64 size = 8 * (1 + firsts + seconds);
    u8 *out = c->reserve(c, size);
    if (!out)
        return;
    memcpy(out, &word, 8);
    if (firsts)
        memcpy(out + 8, first, 8 * firsts);
    if (seconds)
        memcpy(out + 8 + 8 * firsts, second, 8 * seconds);
    c->emit(c, port, size, 0);
}

INLINE void note_count(struct context *c, u64 slot, u64 index)
{
    c->counted.cells[c->counted.total++ % COUNTS_KEPT] = slot << 32 | index;
}
