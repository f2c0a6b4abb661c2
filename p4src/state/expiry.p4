// When states expire, and the sweep that frees their slots. None of it needs the controller.

// By rule id, for those that are `timed`. The first has the defaults.
register<timeouts_bits_t>(RULE_IDS) rule_timeouts;

const time_t SECOND = 1000000;

// A session must outlive the way back of its first packet from the controller.
#define IS_FIRST(timeout) HAS(16w1 << (bit<8>) timeout, 1 << (bit<8>) Timeout.TCP_FIRST | 1 << (bit<8>) Timeout.UDP_FIRST \
                                                      | 1 << (bit<8>) Timeout.ICMP_FIRST | 1 << (bit<8>) Timeout.OTHER_FIRST)

// How long a state may be idle. Adaptive timeouts apply when it is looked at, and so reach existing states.
control Span(in rule_t rule, in Timeout timeout, in bit<32> table_share, out time_t span) {
    apply {
        timeouts_bits_t own;
        bit<32> share = table_share;
        rule_timeouts.read(own, (bit<32>) rule);
        if (rule != 0) {
            if (timeouts_adaptive_slope(own) != 0) {
                rule_states_bits_t counts;
                rule_states.read(counts, (bit<32>) rule);
                Scale.apply((bit<32>) rule_states_current(counts), (bit<32>) timeouts_adaptive_start(own),
                            timeouts_adaptive_slope(own), share);
            } else if (own == 0) {
                // They come a moment after the rule.
                rule_timeouts.read(own, 0);
            }
        }
        span = (time_t) (bit<32>) SHIFT_DOWN(timeouts_seconds(own), (bit<8>) timeout << 2) * SECOND;
        if (share != 0) {
            span = span - (time_t) ((bit<64>) span * (bit<64>) share >> 16);
            span = span < SECOND && IS_FIRST(timeout) ? SECOND : span;
        }
    }
}

// The same for both states of a session. Each argument is a rule with its own timeouts, or 0.
control Spans(in rule_t near_rule, in rule_t far_rule, in bool near_translates, in bool far_translates,
              in Timeout timeout, in bit<32> table_share, out time_t near, out time_t far) {
    apply {
        Span.apply(near_rule, timeout, table_share, near);
        far = near;
        if (far_rule != near_rule) {
            Span.apply(far_rule, timeout, table_share, far);
            // Both go with one that translates.
            if (near < far ? near_translates : far_translates) {
                near = near < far ? near : far;
                far = near;
            }
        }
    }
}

#define TIMING(share) (share_timed(share) ? share_rule(share) : 0)

// What decides, besides its record, whether a session has expired.
struct clock_t {
    time_t  now;
    time_t  copies_seen;
    bit<32> shrinkage;
}

// Whether all of a session's states have timed out.
control Expired(in slot_t slot, in booking_bits_t booking, in clock_t clock, out bool expired) {
    apply {
        live_bits_t live;
        time_t near;
        time_t far;
        slot_lives.read(live, slot);
        Spans.apply(TIMING(booking_near(booking)), TIMING(booking_far(booking)), share_translates(booking_near(booking)),
                    share_translates(booking_far(booking)), booking_timeout(booking), clock.shrinkage, near, far);
        bool by_near = share_states(booking_far(booking)) == 0 || (near > far && share_states(booking_near(booking)) != 0);
        time_t span = by_near ? near : far;
        // Written as a sum, so that a clock that steps back expires nothing.
        expired = (live_last_seen(live) == NEVER_SEEN ? clock.copies_seen : live_last_seen(live)) + span <= clock.now;
    }
}

struct sweep_t {
    clock_t  clock;
    slot_t   slot;        // the next to look at, from the last one down
    bit<16>  doomed;      // the slots to kill, with that one's bit on top
    bit<48>  newest;      // the last generation that may be killed
    totals_t total;
}

control SweepSlot(inout sweep_t sweep) {
    apply {
        booking_bits_t booking;
        slot_bookings.read(booking, sweep.slot);
        if (booking_generation(booking) != 0) {
            bool expired;
            Expired.apply(sweep.slot, booking, sweep.clock, expired);
            if (expired || (HAS(sweep.doomed, 1 << SWEPT - 1) && booking_generation(booking) <= sweep.newest)) {
                Release.apply(sweep.slot, booking, sweep.total);
            }
        }
        sweep.slot = sweep.slot - 1;
        sweep.doomed = sweep.doomed << 1;
    }
}

// P4 has no loops.
control SweepFour(inout sweep_t sweep) {
    apply { SweepSlot.apply(sweep); SweepSlot.apply(sweep); SweepSlot.apply(sweep); SweepSlot.apply(sweep); }
}

// A hand goes round the slots. It moves on with any packet once SWEEP_PERIOD has passed. Each new flow brings that
// time forward by two slots' worth, so the sweep outruns any flood.
const time_t SWEEP_PERIOD = 20000;
register<time_t>(1) sweep_due;
register<slot_t>(1) sweep_hand;

action hasten_sweep() {
    time_t due;
    sweep_due.read(due, 0);
    sweep_due.write(0, due - SWEEP_PERIOD * 2 / (time_t) SWEPT);
}

control Sweep(in cells_h order, in time_t now) {
    apply {
        time_t due;
        sweep_due.read(due, 0);
        bool ordered = order.isValid() && order.command.op == Op.SWEEP;
        // The difference wraps once it is due, and is too large if the clock has stepped back.
        if (due - now > SWEEP_PERIOD || ordered) {
            @atomic {
                settings_bits_t setting;
                settings.read(setting, 0);
                sweep_t sweep = { clock = { now, settings_copies_seen(setting), 0 }, ... };
                shrinkage.read(sweep.clock.shrinkage, 0);
                ReadTotals.apply(sweep.total);
                slot_t first;
                if (ordered) {
                    first = order.command.slot & SLOTS - SWEPT;
                    sweep.doomed = (bit<16>) order.cells;
                    sweep.newest = order.command.generation;
                } else {
                    sweep_hand.read(first, 0);
                    first = first + SWEPT <= sweep.total.last_slot ? first + SWEPT : 0;
                    sweep_hand.write(0, first);
                    sweep_due.write(0, now + SWEEP_PERIOD);
                }
                bit<32> before = sweep.total.states;
                if (before != 0) {
                    sweep.slot = first + SWEPT - 1;
                    SweepFour.apply(sweep);
                    SweepFour.apply(sweep);
                    SweepFour.apply(sweep);
                    SweepFour.apply(sweep);
                }
                if (sweep.total.states != before) {
                    note_change(first);
                    WriteTotals.apply(sweep.total);
                }
            }
        }
    }
}
