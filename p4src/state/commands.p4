// The controller's access to the registers, which BMv2 does not offer over P4Runtime. The parser takes
// commands from the CPU port alone. Each is safe to repeat, and goes back as its own answer.

const time_t EARLY_LEASE = 1000000;

control PollCommand(inout poll_t poll, in time_t now) {
    apply {
        punt_credit.write(0, poll.credit);
        bit<320> secret;
        index_secret.read(secret, 0);
        if (secret == 0) {
            index_secret.write(0, poll.secret);
        }
        if (poll.settled == 1) {
            settings_t wanted = unpack_settings(poll.settings);
            // It lapses by itself, so that a dead controller leaves every rule in force.
            wanted.early_until = wanted.early_accept == 0 ? 0 : now + EARLY_LEASE;
            settings.write(0, pack_settings(wanted));
        }
        totals.read(poll.totals, 0);
    }
}

info_bits_t in_generation(in bit<32> value) {
    return pack_info({ generation = value, ... });
}

// The answer carries the record that a WRITE has stored, or else the one that the command found.
control SlotCommand(inout command_t command, inout record_t record) {
    apply {
        if (command.op == Op.NOTICE) {
            notices.read(command.slot, command.slot & NOTICES - 1);
        }
        ends_bits_t ends_bits = record.ends;
        if (command.op != Op.WRITE) {
            slot_ends.read(ends_bits, command.slot);
        }
        place_t forward = { ... };
        place_t reply = forward;
        if (command.op == Op.WRITE || command.op >= Op.EXPIRE) {
            ends_t ends = unpack_ends(ends_bits);
            Probe.apply(pack_key(ends.forward_key), forward);
            Probe.apply(pack_key(ends.reply_key), reply);
        }
        if (command.op == Op.WRITE) {
            command.slot = forward.slot != NO_SLOT ? forward.slot : reply.slot;
        }

        record_t found;
        slot_ends.read(found.ends, command.slot);
        slot_infos.read(found.info, command.slot);
        slot_lives.read(found.live, command.slot);
        info_t info = unpack_info(found.info);
        live_t live = unpack_live(found.live);
        info_t new_info = unpack_info(record.info);
        change_t change = {
            slot = command.slot, starts = command.op == Op.WRITE, generation = command.generation,
            had = STATES(info.near, info.far), has = STATES(new_info.near, new_info.far),
            urgent = new_info.near.urgent || new_info.far.urgent, notice = false
        };

        bool store = false;
        if (command.op == Op.NOTICE || command.op == Op.READ) {
            if (change.had != 0) {
                live.noticed = 0;
                slot_lives.write(command.slot, pack_live(live));
            }
        } else if (command.op == Op.WRITE) {
            store = forward.vacant && reply.vacant && change.has != 0;
            // The controller knows all of its own sessions, so one with these ends is from this very command.
            if (!store && !(info.by_controller && found.ends == record.ends)) {
                command.status = Status.CONFLICT;
            }
        } else if (info.generation != command.generation || change.had == 0) {
            command.status = Status.GONE;
        } else if (command.op == Op.UPDATE) {
            // A repeat must not wind back the windows of a session that has moved on.
            store = change.has != 0 && (record.info != found.info || live.last_seen == NEVER_SEEN);
        } else {
            // Packets since the record was read don't matter if they are too old as well, and changed no timeout.
            live_t known = unpack_live(record.live);
            store = command.op == Op.KILL
                    || (live.last_seen - known.last_seen <= (record.info == found.info ? command.now : 0)
                        && live.timeout == known.timeout);
            command.status = Status.ALIVE;
            change.has = 0;
        }

        if (store) {
            Ledger.apply(change, command.status);
        }
        if (!store || command.status != Status.DONE) {
            record = found;
        } else if (change.has == 0) {
            unlink(reply);
            // In one bucket, its going has moved the older ways down.
            if (forward.bucket == reply.bucket && forward.way > reply.way) {
                forward.way = forward.way - 1;
            }
            unlink(forward);
            slot_infos.write(change.slot, 0);
            record = found;
        } else {
            record.info = record.info & ~in_generation(~32w0) | in_generation(change.generation);
            slot_infos.write(change.slot, record.info);
            slot_lives.write(change.slot, record.live);
            if (change.starts) {
                link(reply, change.slot);
                link(forward, change.slot);
                slot_ends.write(change.slot, record.ends);
                slot_stamps.write(change.slot, 0);
                command.slot = change.slot;
            } else {
                record = found;
            }
        }
    }
}

// SCAN and FRAMING use the last 256 bits of the record for their own data.
control Order(inout order_t order, in time_t now) {
    apply {
        if (order.command.op == Op.NONE) {
            return;
        }
        bit<256> cell;
        if (order.command.slot >= SLOTS && order.command.op != Op.NOTICE) {
            order.command.status = Status.GONE;
        } else if (order.command.op == Op.SCAN) {
            slots_used.read(cell, order.command.slot >> 8);
            order.record.live = (live_bits_t) cell;
        } else if (order.command.op == Op.FRAMING) {
            framing.read(cell, order.command.slot);
            framing.write(order.command.slot, cell & ~(bit<256>) order.record.live);
            order.record.live = (live_bits_t) cell;
        } else {
            SlotCommand.apply(order.command, order.record);
        }
        order.command.op = Op.ANSWER;
        order.command.now = now;
    }
}

control Commands(inout headers_t hdr, inout standard_metadata_t std) {
    Order() order;

    apply {
        time_t now = std.ingress_global_timestamp;
        std.egress_spec = CPU_PORT;
        if (hdr.transmit.isValid()) {
            std.egress_spec = (bit<9>) hdr.transmit.body.port;
            hdr.transmit.setInvalid();
        } else if (hdr.poll.isValid()) {
            PollCommand.apply(hdr.poll.body, now);
            hdr.poll.command.op = Op.ANSWER;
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
    }
}
