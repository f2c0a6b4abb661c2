/* The last include of a program for the embedded engine. */
#pragma once

#include "v1model.h"

static void leave(struct context *c, struct phv *p, struct registers *r, u64 port)
{
    if (!run_egress(c, p, r, port))
        return;
    u64 payload = c->length - p->pass.parsed, size = headers_size(c, p, r) + payload;
    if (!(c->output = c->emit(c, port, size, at_most(size, p->pass.limit))))
        return;
    deparse(c, p, r);
    memcpy(c->output + c->written, c->frame + p->pass.parsed, payload);
}

EXPORT const u64 vectors_size = 2 * sizeof(struct phv);
EXPORT const u64 registers_size = sizeof(struct registers);

EXPORT void process(struct context *c)
{
    struct phv *p = c->pipeline->vectors, *clone = p + 1;
    struct registers *r = c->pipeline->registers;
    before_ingress(c, p, r, parse_frame(c, p, r));
    run_ingress(c, p, r);
    const struct clone_session *session = &c->pipeline->sessions[p->pass.clone_session % CLONE_SESSIONS];
    for (u64 i = 0; p->pass.clone_session && i < session->count; i++) {
        make_clone(c, clone, r, p, session->replicas[i].instance);
        leave(c, clone, r, session->replicas[i].port);
    }
    if (is_sent_on(p))
        leave(c, p, r, STD_egress_spec(p));
}
