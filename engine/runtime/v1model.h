/* The steps of a packet's way through the v1model architecture. Each back end's main.h strings them together. */
#pragma once

enum { INSTANCE_NORMAL, INSTANCE_INGRESS_CLONE, PARSER_LOOPS = 1024 };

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
}

/* No multicast group can be configured, and a packet for an unknown group goes nowhere. */
INLINE int is_sent_on(const struct phv *p) { return STD_egress_spec(p) != DROP_PORT && !STD_mcast_grp(p); }

/* A clone is the frame as it arrived, parsed again, with no metadata but the preserved fields. */
INLINE void make_clone(struct context *c, struct phv *p, struct registers *r, const struct phv *original, u64 instance)
{
    parse_frame(c, p, r);
    CLEAR(p->meta);
    preserve_fields(c, p, r, original);
    STD_instance_type(p) = INSTANCE_INGRESS_CLONE;
    STD_egress_rid(p) = instance;
}

/* Returns whether the packet leaves. */
INLINE int run_egress(struct context *c, struct phv *p, struct registers *r, u64 port)
{
    /* There is one queue for each port, and BMv2 drops a packet that asks for another. */
    if (STD_priority(p))
        return 0;
    p->pass.exited = 0;
    STD_enq_timestamp(p) = (u32)c->now;
    STD_egress_global_timestamp(p) = TIMESTAMP(c);
    STD_egress_port(p) = port;
    STD_egress_spec(p) = STD_deq_qdepth(p) = STD_enq_qdepth(p) = 0;
    STD_packet_length(p) = (u32)p->pass.length;
    egress(c, p, r, 0);
    if (STD_egress_spec(p) == DROP_PORT)
        return 0;
    update_checksums(c, p, r);
    return 1;
}
