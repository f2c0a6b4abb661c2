/* The last include of a translated program: a packet's way through the v1model architecture. */
#pragma once

enum { INSTANCE_NORMAL, INSTANCE_INGRESS_CLONE };

#define REGISTERS(c) ((c)->pipeline->registers)
#define TIMESTAMP(c) ((c)->now & 0xffffffffffff)

static void begin(struct context *c, struct phv *p)
{
    p->pass = (struct pass){.length = c->length, .limit = ~0ull};
    memset(&p->meta, 0, sizeof p->meta);
    invalidate_headers(c, p, REGISTERS(c));
    STD_ingress_port(p) = c->port;
}

static void leave(struct context *c, struct phv *p, u64 port)
{
    /* There is one queue for each port, and BMv2 drops a packet that asks for another. */
    if (STD_priority(p))
        return;
    p->pass.exited = 0;
    STD_enq_timestamp(p) = (u32)c->now;
    STD_deq_qdepth(p) = STD_enq_qdepth(p) = 0;
    STD_egress_global_timestamp(p) = TIMESTAMP(c);
    STD_egress_port(p) = port;
    STD_egress_spec(p) = 0;
    STD_packet_length(p) = (u32)p->pass.length;
    egress(c, p, REGISTERS(c));
    if (STD_egress_spec(p) == DROP_PORT)
        return;
    update_checksums(c, p, REGISTERS(c));
    u64 payload = c->length - p->pass.parsed, size = headers_size(c, p, REGISTERS(c)) + payload;
    u8 *out = c->emit(c, port, size, at_most(size, p->pass.limit));
    if (out)
        memcpy(deparse(c, p, REGISTERS(c), out), c->frame + p->pass.parsed, payload);
}

/* A clone is the frame as it arrived, parsed again, with no metadata but the preserved fields. */
static void leave_clones(struct context *c, const struct phv *original, struct phv *p)
{
    const struct clone_session *session = &c->pipeline->sessions[original->pass.clone_session % CLONE_SESSIONS];
    for (u64 i = 0; i < session->count; i++) {
        begin(c, p);
        parse(c, p, REGISTERS(c));
        memset(&p->meta, 0, sizeof p->meta);
        preserve_fields(c, p, REGISTERS(c), original);
        STD_instance_type(p) = INSTANCE_INGRESS_CLONE;
        STD_egress_rid(p) = session->replicas[i].instance;
        leave(c, p, session->replicas[i].port);
    }
}

EXPORT const u64 vectors_size = 2 * sizeof(struct phv);
EXPORT const u64 registers_size = sizeof(struct registers);

EXPORT void process(struct context *c)
{
    struct phv *p = c->pipeline->vectors;
    begin(c, p);
    STD_packet_length(p) = c->length;
    STD_deq_qdepth(p) = c->segments - 1;
    STD_enq_qdepth(p) = c->excess;
    STD_ingress_global_timestamp(p) = TIMESTAMP(c);
    STD_parser_error(p) = parse(c, p, REGISTERS(c));
    STD_checksum_error(p) = checksum_error(c, p, REGISTERS(c));
    ingress(c, p, REGISTERS(c));
    if (p->pass.clone_session)
        leave_clones(c, p, p + 1);
    /* No multicast group can be configured, and a packet for an unknown group goes nowhere. */
    if (STD_egress_spec(p) == DROP_PORT || STD_mcast_grp(p))
        return;
    STD_instance_type(p) = INSTANCE_NORMAL;
    leave(c, p, STD_egress_spec(p));
}
