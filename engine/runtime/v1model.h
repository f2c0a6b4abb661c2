/* The steps of a packet's way through the v1model architecture. Each back end's main.h strings them together. */
#pragma once

enum { INSTANCE_NORMAL, INSTANCE_INGRESS_CLONE, INSTANCE_EGRESS_CLONE, PARSER_LOOPS = 1024 };
enum { CLONE_DEPTH = 4, CLONE_TURNS = 2048 }; /* a program that clones without end would stop the switch */
enum { NO_CLONE = DROP_PORT + 1, NO_MORE_CLONES };

/* The first original is the packet. Those after it, up to `depth`, are what egress has asked to have cloned. */
struct vectors {
    u64 depth;
    LINE_ALIGNED struct phv originals[1 + CLONE_DEPTH], clone;
};

#define TIMESTAMP(c) ((c)->now & 0xffffffffffff)

ROUTINE u64 parse_loops(struct context *c, struct phv *p, struct registers *r, u64 next)
{
    ENTER;
    for (int loops = 0; loops < PARSER_LOOPS; loops++)
        if ((next = parse(c, p, r, next)) >= PARSED)
            return next;
    return PARSED + PARSER_TIMEOUT;
}

/* Returns the parser error. */
INLINE u64 parse_frame(struct context *c, struct phv *p, struct registers *r)
{
    p->pass = (struct pass){.length = c->length, .limit = ~0ull};
    CLEAR(p->meta);
    invalidate_headers(c, p, r);
    STD_ingress_port(p) = c->port;
    STD_packet_length(p) = c->length;
    u64 next = parse(c, p, r, 0);
    return (next < PARSED ? parse_loops(c, p, r, next) : next) - PARSED;
}

INLINE void before_ingress(struct context *c, struct phv *p, struct registers *r, u64 parser_error)
{
    STD_parser_error(p) = parser_error;
    STD_checksum_error(p) = checksum_error(c, p, r);
    STD_deq_qdepth(p) = c->segments - 1;
    STD_enq_qdepth(p) = c->excess;
    STD_enq_timestamp(p) = c->owner;
}

INLINE void run_ingress(struct context *c, struct phv *p, struct registers *r)
{
    STD_ingress_global_timestamp(p) = TIMESTAMP(c);
    ingress(c, p, r, 0);
    STD_instance_type(p) = INSTANCE_NORMAL;
    p->pass.priority = STD_deq_timedelta(p);
}

/* No multicast group can be configured, and a packet for an unknown group goes nowhere. */
INLINE int is_sent_on(const struct phv *p) { return STD_egress_spec(p) != DROP_PORT && !STD_mcast_grp(p); }

/* Makes `p` the next clone that is due, and returns its port. A clone has no metadata but the preserved fields.
 * One from ingress is the frame as it arrived, parsed again. One from egress has the headers that egress left. */
INLINE u64 next_clone(struct context *c, struct phv *p, struct registers *r, struct vectors *v,
                      const struct clone_session *sessions)
{
    u64 depth = bounded(v->depth, CLONE_DEPTH);
    struct phv *original = (struct phv *)opaque((u64)(v->originals + depth));
    const struct clone_session *session =
        sessions + bounded(original->pass.clone_session % CLONE_SESSIONS, CLONE_SESSIONS - 1);
    u64 turn = original->pass.clones_made++;
    if (!original->pass.clone_session || turn >= session->count) {
        v->depth--;
        return depth ? NO_CLONE : NO_MORE_CLONES;
    }
    if (depth) {
        copy_headers(c, p, r, original);
        p->pass = (struct pass){.parsed = original->pass.parsed, .length = original->pass.length, .limit = ~0ull};
    } else {
        parse_frame(c, p, r);
    }
    CLEAR(p->meta);
    preserve_fields(c, p, r, original);
    turn = bounded(turn, MAX_REPLICAS - 1);
    STD_instance_type(p) = v->depth ? INSTANCE_EGRESS_CLONE : INSTANCE_INGRESS_CLONE;
    STD_egress_rid(p) = session->replicas[turn].instance;
    return session->replicas[turn].port;
}

ROUTINE u64 keep_original(struct context *c, struct phv *p, struct registers *r, struct vectors *v)
{
    ENTER;
    if (!v || v->depth >= CLONE_DEPTH)
        return 0;
    struct phv *kept = (struct phv *)opaque((u64)(v->originals + bounded(++v->depth, CLONE_DEPTH)));
    copy_headers(c, kept, r, p);
    preserve_fields(c, kept, r, p);
    COPY(kept->pass, p->pass);
    kept->pass.clones_made = p->pass.clone_session = 0;
    return 0;
}

/* Returns whether the packet leaves. Even one that does not may have clones due. */
INLINE int run_egress(struct context *c, struct phv *p, struct registers *r, struct vectors *v, u64 port)
{
    p->pass.exited = p->pass.clone_session = 0;
    /* There is one queue for each port, and BMv2 drops a packet that asks for another. */
    if (STD_priority(p))
        return 0;
    STD_enq_timestamp(p) = (u32)c->now;
    STD_egress_global_timestamp(p) = TIMESTAMP(c);
    STD_egress_port(p) = port;
    STD_egress_spec(p) = STD_deq_qdepth(p) = STD_enq_qdepth(p) = STD_deq_timedelta(p) = 0;
    STD_packet_length(p) = (u32)p->pass.length;
    egress(c, p, r, 0);
    if (p->pass.clone_session)
        keep_original(c, p, r, v);
    if (STD_egress_spec(p) == DROP_PORT)
        return 0;
    update_checksums(c, p, r);
    return 1;
}
