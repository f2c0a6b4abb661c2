/* The first include of a translated program. */
#pragma once

#include "context.h"
#include "externs.h"
#include "table.h"

#ifdef SANITIZE
#define LINE_ALIGNED /* its regions come from the heap */
#else
#define LINE_ALIGNED _Alignas(64)
#endif

#define OBJECT(slot) (c->pipeline->objects[slot])

enum { DROP_PORT = 511, CLONE_REQUESTED = CLONE_SESSIONS };

/* What one pass through the pipeline remembers, besides headers and metadata. */
struct pass {
    u64 parsed;
    u64 length; /* follows setValid and setInvalid, and becomes egress's packet_length */
    u64 limit; /* set by truncate */
    u64 clone_session, clone_fields;
    u64 exited;
};
