/*
 * The last include of a program for the kernel. One tc program sits on every port's ingress, and on both hooks of
 * the loop's far end. A frame that user space sends there rings a bell: it has put a request in the first context.
 * A second program is for the egress of guarded devices, since a program can't tell which hook it is on.
 */
#pragma once

#include "v1model.h"

#include "lock.h"
#include "offloads.h"

#include "guard.h"
#include "output.h"

struct core {
    struct context context;
    LINE_ALIGNED struct registers variables;
    struct vectors vectors;
};

/* The loader makes it one for user space, and one for each core that the machine can have. */
MAP(cores, ARRAY, 1, 4, sizeof(struct core), BPF_F_MMAPABLE);

enum { PORT_BITS = 9 };
enum request { REQUEST_NONE, REQUEST_FRAME, REQUEST_LOAD, REQUEST_STORE };

_Static_assert(__builtin_offsetof(struct context, frame) == 8344, "abi.py must follow");
_Static_assert(__builtin_offsetof(typeof(shared), memory) == 6272, "abi.py must follow");

/* Otherwise clang reaches each field from the core's start, too far for an instruction, and spills the addresses. */
#define PART(core, member) ((typeof(&(core)->member))opaque((u64)&(core)->member))
#define MEMORY_LIMBS (sizeof shared.memory / 8)

/* Returns whether ingress has run. */
INLINE int locked_ingress(struct context *c, struct phv *p, struct registers *r)
{
    if (!lock(c))
        return 0;
    const struct settings *settings = &shared.settings;
    c->now = settings->clock_is_set ? settings->clock : (bpf_ktime_get_ns() - settings->clock_start) / 1000;
    run_ingress(c, p, r);
    unlock();
    return 1;
}

/* Returns whether there is a frame to send, whose headers it has written. */
INLINE int leave(struct context *c, struct phv *p, struct registers *r, struct vectors *v, u64 port)
{
    if (EGRESS_SHARES && !lock(c))
        return 0;
    int leaves = run_egress(c, p, r, v, port);
    if (EGRESS_SHARES)
        unlock();
    if (leaves)
        deparse(c, p, r);
    return leaves;
}

/* Sends the output through the ring, unless it can leave in the packet's buffer. Returns whether it can. */
INLINE int is_left_to_send(struct context *c, struct phv *p, skb *packet, u64 port)
{
    if (c->request)
        answer(c, p, port);
    else if (fits_buffer(c, p, port))
        return 1;
    else
        send_by_ring(c, p, packet, port);
    return 0;
}

ROUTINE u64 make_clone(struct core *core)
{
    if (!core)
        return NO_MORE_CLONES;
    return next_clone(&core->context, PART(core, vectors.clone), PART(core, variables), PART(core, vectors),
                      (const struct clone_session *)OBJECT(SESSIONS));
}

ROUTINE u64 send_clone(struct core *core, skb *packet, u64 port)
{
    if (!core)
        return 0;
    struct context *c = &core->context;
    struct phv *clone = PART(core, vectors.clone);
    if (leave(c, clone, PART(core, variables), PART(core, vectors), port) && is_left_to_send(c, clone, packet, port))
        send_copy(c, clone, packet, port);
    return 0;
}

ROUTINE u64 send_clones(struct core *core, skb *packet)
{
    if (!core)
        return 0;
    for (u64 turn = 0, port = 0; turn < CLONE_TURNS && port != NO_MORE_CLONES; turn++)
        if ((port = make_clone(core)) < NO_CLONE)
            send_clone(core, packet, port);
    return core->vectors.depth = 0;
}

ROUTINE u64 parse_whole_frame(struct core *core, skb *packet)
{
    if (!core || !read_frame(&core->context, packet, MAX_FRAME))
        return PACKET_TOO_SHORT;
    return parse_frame(&core->context, PART(core, vectors.originals[0]), PART(core, variables));
}

/* Returns tc's verdict, which is TC_ACT_SHOT if the lock was not to be had. */
INLINE int process(struct core *core, skb *packet)
{
    struct context *c = &core->context;
    struct phv *p = PART(core, vectors.originals[0]);
    struct registers *r = PART(core, variables);
    u64 error = parse_frame(c, p, r);
    if (error == PACKET_TOO_SHORT && c->readable < c->length)
        error = parse_whole_frame(core, packet);
    before_ingress(c, p, r, error);
    if (!locked_ingress(c, p, r))
        return TC_ACT_SHOT;
    if (p->pass.clone_session)
        send_clones(core, packet);
    u64 port = STD_egress_spec(p);
    struct vectors *v = PART(core, vectors);
    int in_place = is_sent_on(p) && leave(c, p, r, v, port) && is_left_to_send(c, p, packet, port);
    if (v->depth) {
        send_clones(core, packet);
        deparse(c, p, r);
    }
    return in_place ? send_in_place(c, p, packet, port) : TC_ACT_STOLEN;
}

static long copy_limb(u32 turn, struct context **held)
{
    struct context *c = *held;
    u64 *cell = shared.memory + bounded(c->port + turn, MEMORY_LIMBS - 1), *own = (u64 *)FRAME_AT(8 * turn);
    if (c->request == REQUEST_LOAD)
        *own = *cell;
    else
        *cell = *own;
    return 0;
}

/* Copies `length` limbs between the frame and shared memory from limb `port` on, between two packets. */
ROUTINE u64 copy_memory(struct context *c)
{
    if (!c || !lock(c))
        return 0;
    struct context *held = c;
    bpf_loop(c->length, copy_limb, &held, 0);
    unlock();
    return 1;
}

/* A request that is left standing must be made again. */
ROUTINE u64 serve(skb *bell)
{
    struct core *core = (struct core *)cell_in(&cores, 0);
    struct context *c = &core->context;
    c->readable = c->wire_length = c->length;
    c->segments = 1;
    if (c->request == REQUEST_FRAME ? process(core, bell) != TC_ACT_SHOT : c->request && copy_memory(c))
        c->request = REQUEST_NONE;
    return 0;
}

ROUTINE u64 search_ports(u32 device)
{
    for (u64 i = 0; i < DROP_PORT && i < shared.settings.port_count; i++)
        if (shared.settings.ports[i].device == device)
            return shared.settings.ports[i].port;
    return DROP_PORT;
}

/* A switch's first two ports are found without a call. */
INLINE u64 port_of(u32 device)
{
    UNROLL
    for (int i = 0; i < 2; i++)
        if (shared.settings.ports[i].device == device)
            return shared.settings.ports[i].port;
    return search_ports(device);
}

INLINE struct core *this_core(void) { return (struct core *)cell_in(&cores, 1 + bpf_get_smp_processor_id()); }

/* Returns tc's verdict on a frame that comes in by `port`. */
INLINE int arrive(skb *packet, u64 port, u64 owner, int looped)
{
    struct core *core = this_core();
    struct context *c = &core->context;
    c->port = port;
    c->owner = owner;
    if (port >= DROP_PORT || !read_headers(c, packet))
        return TC_ACT_SHOT;
    if (note_offloads(c, packet))
        return process(core, packet);
    if (looped) {
        c->unfit++;
        return TC_ACT_SHOT;
    }
    /* The socket stays behind. Its owner goes in two halves. */
    packet->mark = MARK_ARRIVAL | owner >> 16 << PORT_BITS | port;
    packet->tc_index = (u16)owner;
    return bpf_redirect(shared.settings.loop_in, 0);
}

SECTION("tc") int p4pf(skb *packet)
{
    int looped = packet->ifindex == shared.settings.loop_out;
    if (looped && !packet->ingress_ifindex) {
        if (packet->mark == MARK_BELL)
            serve(packet);
        else if (packet->mark & MARK_ONWARD)
            return send_onward(packet, packet->mark ^ MARK_ONWARD);
        return TC_ACT_STOLEN;
    }
    if (looped && packet->mark & MARK_PARCEL) {
        deliver_parcel(&this_core()->context, packet);
        return TC_ACT_STOLEN;
    }
    if (looped && !(packet->mark & MARK_ARRIVAL))
        return packet->mark & MARK_COPY ? send_onward(packet, packet->mark ^ MARK_COPY) : TC_ACT_SHOT;
    u64 port = looped ? packet->mark & DROP_PORT : port_of(packet->ifindex);
    u64 owner = looped ? (u32)(packet->mark >> PORT_BITS << 16) | packet->tc_index : 0;
    if (!looped && !shared.settings.port_count && (port = enter_guarded(packet, 0)) == DROP_PORT + 1)
        return TC_ACT_UNSPEC;
    /* At tcx, any verdict that it does not know would let the packet in. */
    int verdict = arrive(packet, port, owner, looped);
    return verdict == TC_ACT_STOLEN && !shared.settings.port_count ? TC_ACT_SHOT : verdict;
}

SECTION("tc") int p4pf_leaving(skb *packet)
{
    u64 port = enter_guarded(packet, 1);
    if (port == DROP_PORT + 1)
        return TC_ACT_UNSPEC;
    int verdict = arrive(packet, port, packet->sk ? bpf_get_socket_uid(packet) + 1 : 0, 0);
    if (verdict != TC_ACT_STOLEN)
        return verdict;
    /* It ends on the loop. Told of a drop, Linux would not send the other fragments of a datagram. */
    packet->mark = 0;
    return bpf_redirect(shared.settings.loop_out, 0);
}

char licence[] SECTION("license") = "Apache-2.0";
