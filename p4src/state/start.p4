// Gives a new session its slot and its keys. Packets and the controller's commands both come through here, one at
// a time, so two flows never get one reply tuple.

#define KEYS(ends) (ends_forward_key(ends) ++ ends_reply_key(ends))

// Its forward key arrives on `arrival`. If another session has either key, the status is CONFLICT, and the change
// names that one's slot.
control Start(in ends_bits_t ends, in iface_t arrival, in time_t now, inout change_t change, out bool second, out Status status) {
    Vacancy() for_forward;
    Vacancy() for_reply;

    apply {
        hasten_sweep();
        place_t forward;
        place_t reply;
        Probe.apply(ends_forward_key(ends), arrival, forward);
        Probe.apply(ends_reply_key(ends), IFACE_NONE, reply);
        second = forward.fit == FIT_ALIEN;
        bool clear = reply.slot == NO_SLOT;
        if (forward.fit > FIT_ALIEN) {
            clear = false;
            reply.slot = forward.slot;
        } else if (!clear) {
            ends_bits_t other;
            booking_bits_t booking;
            bool expired;
            slot_ends.read(other, reply.slot);
            slot_bookings.read(booking, reply.slot);
            clock_t clock = { now, NEVER_SEEN, 0 };
            shrinkage.read(clock.shrinkage, 0);
            Expired.apply(reply.slot, booking, clock, expired);
            if (expired || booking_timeout(booking) == Timeout.TCP_CLOSED) {
                End.apply(reply.slot);
                Probe.apply(ends_reply_key(ends), IFACE_NONE, reply);
                clear = reply.slot == NO_SLOT;
            } else {
                // The same flow, in either direction, seen on another interface.
                clear = second && (KEYS(other) == KEYS(ends) || KEYS(other) == ends_reply_key(ends) ++ ends_forward_key(ends));
            }
        }

        // After the ways of older sessions, which so keep their packets.
        bit<8> forward_way;
        bit<8> reply_way;
        for_forward.apply(forward.bucket, forward.after, forward_way);
        bool behind = reply.bucket == forward.bucket && reply.after <= forward_way;
        for_reply.apply(reply.bucket, behind ? forward_way + 1 : reply.after, reply_way);

        if (!clear || forward_way >= WAYS || reply_way >= WAYS) {
            status = Status.CONFLICT;
            change.slot = clear ? NO_SLOT : reply.slot;
        } else {
            change.forward_way = WAY(forward.bucket, forward_way);
            change.reply_way = WAY(reply.bucket, reply_way);
            Book.apply(change, status);
            if (status == Status.DONE) {
                link(change.forward_way, forward.mark, share_binding(change.near), change.slot);
                link(change.reply_way, reply.mark, share_binding(change.far), change.slot);
                slot_ends.write(change.slot, ends);
            }
        }
    }
}
