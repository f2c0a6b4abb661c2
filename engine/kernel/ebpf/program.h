/* The first include of a program for the kernel. abi.py mirrors what user space sees of it. */
#pragma once

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include "externs.h"
#include "pass.h"

#define SECTION(name) __attribute__((section(name), used))
#define HELPER UNUSED INLINE
#define ROUTINE __attribute__((noinline))
#define ENTER \
    if (!c || !p || !r) \
    return 0
#define LINE_ALIGNED _Alignas(64)

/* None of these is for GPL programs only. */
#define KERNEL_HELPER(result, name, ...) UNUSED static result (*const bpf_##name)(__VA_ARGS__) = (void *)BPF_FUNC_##name
typedef struct __sk_buff skb;
KERNEL_HELPER(void *, map_lookup_elem, void *map, const void *key);
KERNEL_HELPER(u64, ktime_get_ns, void);
KERNEL_HELPER(u32, get_smp_processor_id, void);
KERNEL_HELPER(long, loop, u32 turns, void *callback, void *argument, u64 flags);
KERNEL_HELPER(long, ringbuf_output, void *ring, void *data, u64 size, u64 flags);
KERNEL_HELPER(u64, ringbuf_query, void *ring, u64 what);
KERNEL_HELPER(long, skb_load_bytes, const skb *, u32 offset, void *to, u32 size);
KERNEL_HELPER(long, skb_store_bytes, skb *, u32 offset, const void *from, u32 size, u64 flags);
KERNEL_HELPER(long, l4_csum_replace, skb *, u32 offset, u64 from, u64 to, u64 flags);
KERNEL_HELPER(i64, csum_update, skb *, u32 sum);
KERNEL_HELPER(long, skb_vlan_push, skb *, u16 protocol, u16 tag);
KERNEL_HELPER(long, skb_vlan_pop, skb *);
KERNEL_HELPER(long, skb_change_head, skb *, u32 size, u64 flags);
KERNEL_HELPER(long, skb_change_proto, skb *, u16 protocol, u64 flags);
KERNEL_HELPER(long, skb_adjust_room, skb *, int change, u32 mode, u64 flags);
KERNEL_HELPER(u32, get_socket_uid, skb *);
KERNEL_HELPER(long, redirect, u32 device, u64 flags);
KERNEL_HELPER(long, clone_redirect, skb *, u32 device, u64 flags);

#define MAP(name, kind, entries, key_bytes, value_bytes, flags) \
    struct { \
        int (*type)[BPF_MAP_TYPE_##kind], (*max_entries)[entries], (*map_flags)[flags]; \
        int (*key_size)[key_bytes], (*value_size)[value_bytes]; \
    } name SECTION(".maps")

enum { MAX_FRAME = 1 << 17, MAX_HEADER = 1 << 15, SCRATCH_LIMBS = 1024, KEY_LIMBS = 64 };

/* What a packet on one core has to itself. */
struct context {
    u64 request, port, length; /* user space sets these in the first context, which is its own */
    u64 lock_timeouts, packet_in_drops, unfit;
    u64 now, segments, wire_length, excess;
    u64 owner; /* of the socket that has sent it: the user id plus one, or 0 */
    u64 readable, written;
    u64 link, transport, checksum; /* offsets in the frame; see offloads.h */
    u64 has_pseudo_sum, cursor;
    u64 is_rewritten; /* the packet's buffer may differ from the output in its tag or its family */
    u64 scratch[SCRATCH_LIMBS];
    u8 frame[MAX_FRAME + MAX_HEADER];
    u16 output_port, output_is_answer; /* with what follows, a record of the ring */
    u32 output_priority;
    u8 output[MAX_FRAME + MAX_HEADER];
};

#define SCRATCH(name, limbs, offset) \
    _Static_assert(offset + limbs <= SCRATCH_LIMBS, "a statement is too wide for the kernel"); \
    UNUSED u64 *name = c->scratch + offset
#define CLEAR(object) wide_clear((u64 *)&(object), sizeof(object) / 8)
#define COPY(to, from) wide_copy((u64 *)&(to), (const u64 *)&(from), sizeof(to) / 8)
#define COPY_VARBIT(to, from, size, most) wide_copy((u64 *)(to), (const u64 *)(from), (most + 7) / 8)

#define READABLE(c) ((c)->readable)
#define FRAME_AT(offset) (c->frame + bounded(offset, MAX_FRAME))
#define OUTPUT_AT(offset) (c->output + bounded(offset, MAX_FRAME))
#define note_count(c, slot, index)

/* What all cores share. The translator says how much `memory` the tables' defaults, counters and meters need. */
struct settings {
    u64 clock_start, clock_is_set, clock; /* nanoseconds; a truth; microseconds */
    u32 cpu_port, loop_in, loop_out, port_count;
    struct {
        u32 device, port;
    } ports[DROP_PORT];
    u32 devices[DROP_PORT + 1]; /* by port */
};

#define SHARED(limbs) \
    struct { \
        struct settings settings; \
        LINE_ALIGNED u64 lock; \
        u64 random, parcels; \
        LINE_ALIGNED u64 memory[limbs]; \
        u64 key[KEY_LIMBS + 1]; /* Linux 6.1 takes no key from behind a function's argument */ \
        struct small small; /* registers */ \
    } shared
#define RANDOM_STATE (shared.random)
#define OBJECT(slot) (shared.memory + OFFSET_##slot)
#define DEFAULT_ENTRY(slot) OBJECT(slot)

INLINE u64 *cell_in(void *map, u32 index) { return surely(bpf_map_lookup_elem(map, &index)); }

#include "hashes.h"
