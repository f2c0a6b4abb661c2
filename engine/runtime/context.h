/* What the runtime and a translated program know of each other. */
#pragma once

#include "pass.h"

enum { COUNTS_KEPT = 32 };

struct context;

/* All of a program's state, so that one loaded library can serve several switches. */
struct pipeline {
    void (*process)(struct context *);
    struct vectors *vectors;
    struct registers *registers;
    struct clone_session *sessions;
    void *objects[]; /* tables, counters and meters */
};

struct context {
    struct pipeline *pipeline;
    const u8 *frame;
    u64 length, port;
    /* A TCP super-packet has several segments, and `excess` bytes of payload beyond the first. */
    u64 segments, wire_length, excess;
    u64 owner; /* always 0: only the kernel switch sees sockets */
    u8 *output; /* where the deparser writes */
    u64 written;
    u64 now; /* microseconds */
    u64 random;
    /* `reserve` returns room for the next frame, or NULL. `emit` sends the first `size` bytes of it. */
    u8 *(*reserve)(struct context *, u64 size);
    void (*emit)(struct context *, u64 port, u64 size, u64 priority);
    /* A ring of the latest counts, each as the counter's slot << 32 | the index. */
    struct counted {
        u64 total, cells[COUNTS_KEPT];
    } counted;
};
