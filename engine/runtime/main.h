/* The last include of a program for the embedded engine. */
#pragma once

#include "v1model.h"

static void leave(struct context *c, struct phv *p, struct registers *r, u64 port)
{
    if (!run_egress(c, p, r, c->pipeline->vectors, port))
        return;
    u64 payload = c->length - p->pass.parsed;
    if (!(c->output = c->reserve(c, MOST_HEADER_BYTES + payload)))
        return;
    deparse(c, p, r);
    memcpy(c->output + c->written, c->frame + p->pass.parsed, payload);
    c->emit(c, port, at_most(c->written + payload, p->pass.limit), p->pass.priority);
}

ROUTINE void send_clones(struct context *c, struct vectors *v, struct registers *r)
{
    for (u64 turn = 0, port = 0; turn < CLONE_TURNS && port != NO_MORE_CLONES; turn++)
        if ((port = next_clone(c, &v->clone, r, v, c->pipeline->sessions)) < NO_CLONE)
            leave(c, &v->clone, r, port);
    v->depth = 0;
}

EXPORT const u64 vectors_size = sizeof(struct vectors);
EXPORT const u64 registers_size = sizeof(struct registers);

EXPORT void process(struct context *c)
{
    struct vectors *v = c->pipeline->vectors;
    struct phv *p = v->originals;
    struct registers *r = c->pipeline->registers;
    before_ingress(c, p, r, parse_frame(c, p, r));
    run_ingress(c, p, r);
    if (p->pass.clone_session)
        send_clones(c, v, r);
    if (is_sent_on(p))
        leave(c, p, r, STD_egress_spec(p));
    if (v->depth)
        send_clones(c, v, r);
}
