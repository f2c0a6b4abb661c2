/* What a translated program takes for granted, on both back ends. */
#pragma once

#include "words.h"

enum { MAX_REPLICAS = 255, CLONE_SESSIONS = 1 << 15, CLONE_REQUESTED = CLONE_SESSIONS, DROP_PORT = 511 };

/* An entry is a run of limbs: these three, its identity, then its action's data. The identity is the key, followed
 * for a prefix by the count of free low bits, and for a list entry by masks and a priority. */
enum { ENTRY_ACTION, ENTRY_PACKETS, ENTRY_BYTES, ENTRY_IDENTITY };

struct clone_session {
    u16 count, defined;
    struct {
        u16 port, instance;
    } replicas[MAX_REPLICAS];
};

/* What one pass through the pipeline remembers, besides headers and metadata. */
struct pass {
    u64 parsed;
    u64 length; /* follows setValid and setInvalid, and becomes egress's packet_length */
    u64 limit; /* set by truncate */
    u64 clone_session, clone_fields, clones_made;
    u64 priority; /* for Linux's qdisc */
    u64 exited;
};
