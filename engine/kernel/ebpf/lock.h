/*
 * One lock gives the program the single thread of ingress that it was written for. Whoever holds it runs with
 * softirqs off, and so can't be preempted. The kernel's own spin lock allows no calls while it is held.
 */
#pragma once

enum { SPINS = 1 << 23 }; /* the most that a loop may take: some tens of milliseconds */

INLINE int try_lock(void) { return !__sync_lock_test_and_set(&shared.lock, 1); }
INLINE void unlock(void) { __sync_lock_test_and_set(&shared.lock, 0); }

static long spin(UNUSED u32 turn, struct context **held)
{
    if (*(volatile u64 *)&shared.lock || !try_lock())
        return 0;
    (*held)->cursor = 1;
    return 1;
}

ROUTINE u64 wait_for_lock(struct context *c)
{
    if (!c)
        return 0;
    struct context *held = c;
    c->cursor = 0;
    bpf_loop(SPINS, spin, &held, 0);
    c->lock_timeouts += !c->cursor;
    return c->cursor;
}

INLINE int lock(struct context *c) { return try_lock() || wait_for_lock(c); }
