// What all sessions share: the count of states, the free slots, and the ring of notices. One control changes
// them, in one atomic step, so a switch with several cores has one place to lock.

register<totals_bits_t>(1) totals;

// A bit for each slot in use, so that a controller can find every session after a restart.
register<bit<256>>(SLOTS >> 8) slots_used;

// The slots that the controller should read, because they were filled or their timeout class changed.
register<slot_t>(NOTICES) notices;

// A change to one session.
struct change_t {
    slot_t  slot;         // NO_SLOT asks for one
    bool    starts;       // it is a new session, and gets a generation
    bit<32> generation;
    bit<32> had;          // states. With none left, the slot is free
    bit<32> has;
    bool    urgent;
    bool    notice;       // the controller is to hear of it. Cleared if the ring is full
}

// Books a change, or refuses it whole.
control Ledger(inout change_t change, out Status status) {
    apply {
        @atomic {
            settings_t limits;
            read_settings(limits);
            totals_bits_t bits;
            totals.read(bits, 0);
            totals_t total = unpack_totals(bits);
            bit<32> states = total.states - change.had + change.has;
            bit<32> unread = total.notices_written - limits.notices_read;

            if (change.notice && change.starts && unread >= NEW_NOTICES) {
                status = Status.OVERRUN;
            } else if ((change.has > change.had && states > (change.urgent ? limits.state_limit : limits.ordinary_limit))
                       || (change.slot == NO_SLOT && total.free_slot == NO_SLOT && total.last_slot == SLOTS - 1)) {
                status = Status.LIMIT;
            } else {
                status = Status.DONE;
                total.states = states;
                if (change.starts) {
                    total.inserts = total.inserts + (bit<64>) change.has;
                    total.last_generation = total.last_generation + 1;
                    change.generation = total.last_generation;
                } else {
                    total.inserts = total.inserts + (bit<64>) (change.has > change.had ? change.has - change.had : 0);
                }

                if (change.slot == NO_SLOT || change.has == 0) {
                    if (change.has == 0) {
                        slot_lives.write(change.slot, (live_bits_t) total.free_slot);
                        total.free_slot = change.slot;
                    } else if (total.free_slot == NO_SLOT) {
                        total.last_slot = total.last_slot + 1;
                        change.slot = total.last_slot;
                    } else {
                        live_bits_t next;
                        change.slot = total.free_slot;
                        slot_lives.read(next, change.slot);
                        total.free_slot = (slot_t) next;
                    }
                    bit<256> used;
                    slots_used.read(used, change.slot >> 8);
                    slots_used.write(change.slot >> 8, used ^ 256w1 << (bit<8>) change.slot);
                }

                if (change.notice && unread < NOTICES) {
                    notices.write(total.notices_written & NOTICES - 1, change.slot);
                    total.notices_written = total.notices_written + 1;
                } else if (change.notice) {
                    total.notices_lost = total.notices_lost + 1;
                    change.notice = false;
                }
                totals.write(0, pack_totals(total));
            }
        }
    }
}
