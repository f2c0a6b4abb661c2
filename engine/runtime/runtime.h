/* What the runtime's files share. Python's view of the exported functions is in native.py. */
#pragma once

#include <linux/virtio_net.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "context.h"
#include "table.h"

enum { MAX_PORTS = 511, MAX_FRAME = 1 << 17, BATCH = 64, HUGE_PAGE = 2 << 20 };
enum { MAX_SUPER_PACKET = (1 << 19) + 512 }; /* the kernel's GSO_MAX_SIZE, with room for headers */

/* region.c */
EXPORT void *region_new(u64 size);
EXPORT void region_prefer_huge(void *region, u64 size);
void *region_grow(void *region, u64 size, u64 new_size);
EXPORT void region_free(void *region, u64 size);

/* table.c and trie.c */
enum outcome { DONE, DUPLICATE, MISSING, FULL, AGAIN /* once packets have had their turn */ };
u32 table_find(const struct table *table, const u64 *identity);
enum outcome table_insert(struct table *table, const u64 *entry);
enum outcome table_delete(struct table *table, u64 *entry);
void trie_insert(struct table *table, u32 entry);
void trie_remove(struct table *table, u32 entry);

/* commands.c: runs a bounded share of the commands in [next, end), and returns where it stopped. */
u8 *commands_run(u8 *next, const u8 *end);

/* A TCP super-packet that goes through the pipeline whole. All is 0 for any other frame. The program may change
 * what lies before the IP header, so that is found from the frame's end. */
struct bundle {
    u32 ip_length;
    u16 step; /* the payload of each segment but the last */
    u8 headers; /* the bytes of IP and TCP that each segment repeats */
    u8 ip_header; /* those of IP alone */
};

#define NO_BUNDLE ((struct bundle){0})

INLINE u64 bundle_excess(struct bundle bundle) { return (u64)(bundle.ip_length - bundle.headers - bundle.step); }

INLINE u64 bundle_segments(struct bundle bundle)
{
    return bundle.step ? 2 + (bundle_excess(bundle) - 1) / bundle.step : 1;
}

/* frames.c: frames packed one after another. */
struct frame {
    u32 port, length, priority;
    struct bundle bundle;
    u16 unused;
    struct virtio_net_hdr undone; /* a port sends it first, and one piece is quicker to send than two */
    u8 bytes[];
};
_Static_assert(offsetof(struct frame, bytes) == sizeof(struct frame), "native.py must follow");

struct frames {
    u8 *data;
    u64 used, capacity;
};

INLINE u64 frame_span(u64 length) { return sizeof(struct frame) + (length + 7) / 8 * 8; }

INLINE struct frame *frame_at(const struct frames *frames, u64 offset)
{
    return offset < frames->used ? (struct frame *)(frames->data + offset) : NULL;
}

INLINE struct frame *frame_after(const struct frames *frames, const struct frame *frame)
{
    return frame_at(frames, (u64)((const u8 *)frame - frames->data) + frame_span(frame->length));
}

#define EACH_FRAME(frame, frames) \
    for (struct frame *frame = frame_at(frames, 0); frame; frame = frame_after(frames, frame))

u8 *frames_reserve(struct frames *frames, u64 size);
void frames_add(struct frames *frames, u64 port, u64 size, struct bundle bundle, u64 priority);
int frames_copy(struct frames *frames, u64 port, const u8 *frame, u64 size);
void frames_swap(struct frames *a, struct frames *b);

/* offload.c */
int offload_finish(const struct virtio_net_hdr *undone, u8 *frame, u64 length);
typedef void segment_taker(void *taker, const u8 *frame, u64 length);
int offload_split(const struct virtio_net_hdr *undone, u8 *frame, u64 length, segment_taker *take, void *taker);
struct bundle offload_bundle(const struct virtio_net_hdr *undone, const u8 *frame, u64 length);
int offload_refit(struct frame *frame);
void offload_delegate(struct frame *frame);
void offload_cut(struct bundle bundle, const u8 *frame, u64 length, u8 *room, segment_taker *take, void *taker);

/* port.c */
struct port_counts {
    u64 received, sent, receive_drops, send_drops, ring_resets;
};

struct port {
    int socket;
    atomic_int attached; /* a device that is renamed stays bound to the socket, but is no longer the port */
    atomic_int check_due;
    atomic_uint mtu; /* as last seen */
    u32 number, priority; /* the socket's */
    u64 next_slot, ring_drops, checked_slot, checked_drops;
    u8 *ring;
    FILE *capture_in, *capture_out;
    struct port_counts counts;
};

struct engine;
int port_open(struct port *port, u32 mark);
void port_close(struct port *port);
unsigned port_receive(struct port *port, struct engine *engine);
void port_send(struct port *port, struct engine *engine);
void port_clear_error(struct port *port);
EXPORT u64 port_ring_drops(struct port *port);

/* capture.c */
FILE *capture_open(const char *path);
void capture_frame(FILE *capture, const u8 *frame, u64 length);

/* engine.c and forwarder.c */
struct engine {
    struct context context; /* first, so that emit can find the engine */
    const volatile u64 *clock; /* NULL for the real one */
    u64 started_at, real_time;
    u32 cpu_port, port_count;
    struct port ports[MAX_PORTS];
    struct frames output;
    u8 jumbo[sizeof(struct virtio_net_hdr) + MAX_SUPER_PACKET];
    u8 segment[MAX_FRAME]; /* room for offload_cut */
    struct bundle bundle; /* of the frame that is in the pipeline */

    /* Once this thread runs, it alone touches the pipeline, and so needs no lock for it. */
    pthread_t thread;
    int threaded, wakeup;
    atomic_int stopping, sleeping, has_mail;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t commands_done, packet_out_room, packet_in_ready;
    u8 *commands, *commands_end;
    struct frames packet_outs, packet_ins;
    u64 listener; /* who may take packet-ins; 0 for nobody */
    u64 packet_in_drops;
};

void engine_read_clock(struct engine *engine);
void engine_process(struct engine *engine, u32 port, const u8 *frame, u64 length, struct bundle bundle);
void engine_publish(struct engine *engine, int answers);
void forwarder_wake(struct engine *engine);
