// What all sessions share: the counts of states, the free slots, and the map of changed pages. Only the controls
// here change them, so a switch with several cores has one place to lock.

register<totals_bits_t>(1) totals;
register<booking_bits_t>(SLOTS) slot_bookings;   // in a free slot: the number of the next free one
register<rule_states_bits_t>(RULE_IDS) rule_states;

// A bit for each page in which a session has started, changed its states or timeout class, or ended.
register<bit<256>>(SLOTS / PAGE >> 8) pages_changed;

// The share of each timeout that adaptive scaling takes away, out of ALL_TIME.
register<bit<32>>(1) shrinkage;
const bit<32> ALL_TIME = 65536;

#define STATES(booking) ((bit<32>) (share_states(booking_near(booking)) + share_states(booking_far(booking))))

control ReadTotals(out totals_t total) {
    apply {
        totals_bits_t bits;
        totals.read(bits, 0);
        total = unpack_totals(bits);
    }
}

control Scale(in bit<32> states, in bit<32> start, in bit<40> slope, out bit<32> share) {
    apply {
        share = 0;
        if (states > start) {
            bit<64> scaled = (bit<64>) (states - start) * (bit<64>) slope >> 16;
            share = scaled < (bit<64>) ALL_TIME ? (bit<32>) scaled : ALL_TIME;
        }
    }
}

control WriteTotals(inout totals_t total) {
    apply {
        settings_bits_t setting;
        settings.read(setting, 0);
        bit<32> share;
        Scale.apply(total.states, settings_adaptive_start(setting), settings_adaptive_slope(setting), share);
        shrinkage.write(0, share);
        if (total.states == 0) {
            total.last_slot = NO_SLOT;
            total.free_slot = NO_SLOT;
        }
        totals.write(0, pack_totals(total));
    }
}

action note_change(in slot_t slot) {
    bit<256> pages;
    pages_changed.read(pages, slot / PAGE >> 8);
    pages_changed.write(slot / PAGE >> 8, pages | 256w1 << (bit<8>) (slot / PAGE));
}

const rule_states_bits_t STATE_COMES = 40w1 ++ 24w1;
const rule_states_bits_t STATE_GOES  = ~64w0;

control CountState(in share_bits_t share, in rule_states_bits_t step) {
    apply {
        if (share_states(share) != 0) {
            rule_states_bits_t counts;
            rule_states.read(counts, (bit<32>) share_rule(share));
            rule_states.write((bit<32>) share_rule(share), counts + step);
            if (share_matches(share) != 0) {
                rule_states.read(counts, (bit<32>) share_matches(share));
                rule_states.write((bit<32>) share_matches(share), counts + step);
            }
        }
    }
}

// Ends a session. The caller notes the change, and writes the totals.
control Release(in slot_t slot, in booking_bits_t booking, inout totals_t total) {
    apply {
        Unlink.apply(booking_forward_way(booking), booking_reply_way(booking));
        CountState.apply(booking_near(booking), STATE_GOES);
        CountState.apply(booking_far(booking), STATE_GOES);
        slot_infos.write(slot, 0);
        slot_bookings.write(slot, (booking_bits_t) total.free_slot);
        total.free_slot = slot;
        total.states = total.states - STATES(booking);
        total.half_open = total.half_open - (bit<32>) booking_half_open(booking);
    }
}

control End(in slot_t slot) {
    apply {
        @atomic {
            booking_bits_t booking;
            totals_t total;
            slot_bookings.read(booking, slot);
            ReadTotals.apply(total);
            Release.apply(slot, booking, total);
            note_change(slot);
            WriteTotals.apply(total);
        }
    }
}

// A new session, or a change to one that keeps a state.
struct change_t {
    slot_t       slot;         // NO_SLOT asks for one, and for a generation
    bit<48>      generation;
    Timeout      timeout;
    share_bits_t near;
    share_bits_t far;
    bit<32>      near_max;     // 0 for any number
    bit<32>      far_max;
    bit<32>      forward_way;
    bit<32>      reply_way;
    bool         urgent;
}

share_bits_t share_of(in policy_bits_t policy) {
    iface_t binding = policy_bound(policy) ? policy_iface(policy) : FLOATING;
    return pack_share({ (bit<8>) (bit<1>) policy_state(policy), policy_state(policy) ? binding : STATELESS,
                        policy_timed(policy), policy_translates(policy), policy_rule(policy), policy_matches(policy) });
}

action propose(in slot_t slot, in info_bits_t info, in Timeout timeout, out change_t change) {
    change = { slot = slot, timeout = timeout,
               urgent = policy_urgent(info_near(info) | info_far(info)), ... };
    change.near = share_of(info_near(info));
    change.far = share_of(info_far(info));
}

// `others` are states of the same rule that come with this one.
control CheckMax(in rule_t rule, in bit<32> max, in bit<32> others, inout Status status) {
    apply {
        rule_states_bits_t counts;
        rule_states.read(counts, (bit<32>) rule);
        if (max != 0 && (bit<32>) rule_states_current(counts) + others >= max) {
            status = Status.MAX;
        }
    }
}

control Exchange(in share_bits_t old, in share_bits_t new, inout totals_t total) {
    apply {
        if (new != old) {
            CountState.apply(old, STATE_GOES);
            CountState.apply(new, STATE_COMES);
            total.inserts = total.inserts + (bit<64>) share_states(new);
        }
    }
}

// Books a change, or refuses it whole.
control Book(inout change_t change, out Status status) {
    apply {
        @atomic {
            settings_bits_t limits;
            totals_t total;
            booking_bits_t old;
            settings.read(limits, 0);
            ReadTotals.apply(total);
            slot_bookings.read(old, change.slot);
            bit<8> has = share_states(change.near) + share_states(change.far);
            bit<32> states = total.states - STATES(old) + (bit<32>) has;

            status = Status.DONE;
            if (states > total.states
                && (states > (change.urgent ? settings_state_limit(limits) : settings_ordinary_limit(limits))
                    || (change.slot == NO_SLOT && total.free_slot == NO_SLOT && total.last_slot == SLOTS - 1))) {
                status = Status.LIMIT;
            }
            if (change.near_max != 0 || change.far_max != 0) {
                bool alike = share_rule(change.near) == share_rule(change.far) && change.near_max != 0;
                CheckMax.apply(share_rule(change.near), change.near_max, 0, status);
                CheckMax.apply(share_rule(change.far), change.far_max, (bit<32>) (bit<1>) alike, status);
                total.over_max = total.over_max + (bit<64>) (bit<1>) (status == Status.MAX);
            }

            if (status == Status.DONE) {
                if (change.slot != NO_SLOT) {
                    change.generation = booking_generation(old);
                    change.forward_way = booking_forward_way(old);
                    change.reply_way = booking_reply_way(old);
                    if (change.near != booking_near(old) || change.far != booking_far(old)) {
                        rebind(change.forward_way, share_binding(booking_near(old)), share_binding(change.near));
                        rebind(change.reply_way, share_binding(booking_far(old)), share_binding(change.far));
                    }
                } else {
                    total.last_generation = total.last_generation + 1;
                    change.generation = total.last_generation;
                    if (total.free_slot == NO_SLOT) {
                        total.last_slot = total.last_slot + 1;
                        change.slot = total.last_slot;
                    } else {
                        booking_bits_t next;
                        change.slot = total.free_slot;
                        slot_bookings.read(next, change.slot);
                        total.free_slot = (slot_t) next;
                    }
                }
                Exchange.apply(booking_near(old), change.near, total);
                Exchange.apply(booking_far(old), change.far, total);
                bit<8> half_open = change.timeout <= Timeout.TCP_OPENING ? has : 0;
                total.states = states;
                total.half_open = total.half_open - (bit<32>) booking_half_open(old) + (bit<32>) half_open;
                slot_bookings.write(change.slot, pack_booking({
                    change.generation, change.timeout, half_open,
                    unpack_share(change.near), unpack_share(change.far), change.forward_way, change.reply_way
                }));
                note_change(change.slot);
            }
            WriteTotals.apply(total);
        }
    }
}
