// The controller's access to the registers, which BMv2 does not offer over P4Runtime. The parser takes
// commands from the CPU port alone. Each is safe to repeat, and goes back as its own answer.

const time_t EARLY_LEASE = 1000000;

control PollCommand(inout poll_t poll, in time_t now) {
    apply {
        punt_credit.write(0, poll.credit);
        // A controller that has only just connected knows none of these yet.
        if (poll.settled == 1) {
            gauges.write(GAUGE_STATE_LIMIT, poll.state_limit);
            gauges.write(GAUGE_ORDINARY_LIMIT, poll.ordinary_limit);
            // It lapses by itself, so that a dead controller leaves every rule in force.
            early_accept.write(0, poll.early_accept == 0 ? 0 : poll.early_accept ++ (now + EARLY_LEASE));
            gauges.write(GAUGE_SYNCOOKIES, (bit<32>) poll.syncookies);
            gauges.write(GAUGE_NOTICES_READ, poll.notices_read);
        }
        gauges.read(poll.notices_written, GAUGE_NOTICES_WRITTEN);
        gauges.read(poll.notices_lost, GAUGE_NOTICES_LOST);
        gauges.read(poll.states, GAUGE_STATES);
        state_inserts.read(poll.inserts, 0);
    }
}

// Every answer carries the slot's record as the command found it.
control SlotCommand(inout command_t command, inout record_t record) {
    Recount() recount;
    Place()   place;

    apply {
        if (command.op == OP_NOTICE) {
            notices.read(command.slot, command.slot & (NOTICES - 1));
        }
        info_t info;
        live_t live;
        slot_infos.read(info, command.slot);
        slot_lives.read(live, command.slot);
        bool same = INFO_GENERATION(info) == command.generation;
        bool store = false;

        if (command.op == OP_NOTICE || command.op == OP_READ) {
            slot_lives.write(command.slot, live & ~(448w1 << 384));
        } else if (command.op == OP_WRITE) {
            // The session's entries are in place by now, so the cache can't take its reply tuple any more.
            // But it may have done so already.
            bit<32> rival;
            key_t rival_key;
            place.apply(record.key, rival, rival_key);
            if (same) {
                command.status = STATES_IN(info) != 0 ? STATUS_DONE : STATUS_GONE;
            } else if (rival_key == record.key) {
                command.status = STATUS_CONFLICT;
            } else {
                store = true;
            }
        } else if (!same || STATES_IN(info) == 0) {
            command.status = STATUS_GONE;
        } else if (command.op == OP_UPDATE) {
            // A repeat must not wind back the windows of a session that has moved on.
            store = record.info != info || LIVE_LAST_SEEN(live) == NEVER_SEEN;
        } else if (command.op == OP_EXPIRE
                   // Packets since the record was read don't matter if they are too old as well, and changed no timeout.
                   && (LIVE_LAST_SEEN(live) - LIVE_LAST_SEEN(record.live) > (info == record.info ? command.now : 0)
                       || LIVE_TIMEOUT(live) != LIVE_TIMEOUT(record.live))) {
            command.status = STATUS_ALIVE;
        } else {
            record.info = command.generation ++ 384w0;
            record.live = 0;
            store = true;
        }

        if (store) {
            recount.apply(command.slot, info, record.info, store);
            command.status = store ? STATUS_DONE : STATUS_LIMIT;
        }
        if (store) {
            slot_infos.write(command.slot, record.info);
            slot_lives.write(command.slot, record.live);
        }
        if (command.slot < CACHE_SLOTS) {
            slot_keys.read(record.key, command.slot);
            if (store && STATES_IN(record.info) == 0) {
                slot_keys.write(command.slot, 0);
            }
        } else if (store && command.op == OP_WRITE) {
            slot_stamps.write(command.slot - CACHE_SLOTS,
                              record.stamp_offsets[63:32] ++ 160w0 ++ record.stamp_offsets[31:0] ++ 160w0);
        } else {
            bit<384> stamps;
            slot_stamps.read(stamps, command.slot - CACHE_SLOTS);
            record.stamp_offsets = stamps[383:352] ++ stamps[191:160];
        }
        record.info = info;
        record.live = live;
    }
}

control Order(inout order_t order, in time_t now) {
    SlotCommand() slot;

    apply {
        if (order.command.op == 0) {
            return;
        }
        if (order.command.slot >= SLOTS && order.command.op != OP_NOTICE) {
            order.command.status = STATUS_GONE;
        } else if (order.command.op == OP_SCAN) {
            bit<256> used;
            slots_used.read(used, order.command.slot >> 8);
            order.record.key = (key_t) used;
        } else if (order.command.op == OP_FRAMING) {
            bit<256> four;
            framing.read(four, order.command.slot);
            framing.write(order.command.slot, four & ~(bit<256>) order.record.key);
            order.record.key = (key_t) four;
        } else {
            slot.apply(order.command, order.record);
        }
        order.command.op = PUNT_ANSWER;
        order.command.now = now;
    }
}

control Commands(inout headers_t hdr, inout standard_metadata_t std) {
    PollCommand() poll;
    Order()       order;

    apply {
        time_t now = std.ingress_global_timestamp;
        if (hdr.poll.isValid()) {
            poll.apply(hdr.poll.body, now);
            hdr.poll.command.op = PUNT_ANSWER;
            hdr.poll.command.now = now;
        } else {
            order.apply(hdr.order.first, now);
            if (hdr.bundle.isValid()) {
                order.apply(hdr.bundle.second, now);
                order.apply(hdr.bundle.third, now);
                order.apply(hdr.bundle.fourth, now);
                order.apply(hdr.bundle.fifth, now);
                order.apply(hdr.bundle.sixth, now);
                order.apply(hdr.bundle.seventh, now);
                order.apply(hdr.bundle.eighth, now);
            }
        }
        std.egress_spec = CPU_PORT;
    }
}
