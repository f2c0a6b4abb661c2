// The controller's access to the registers, which BMv2 does not offer over P4Runtime. The parser takes
// commands from the CPU port alone. Each is safe to repeat, and goes back as its own answer.

const time_t LEASE = 1000000;

control PollCommand(inout poll_t poll, in time_t now) {
    apply {
        punt_credit.write(0, poll.credit);
        bit<320> secret;
        index_secret.read(secret, 0);
        if (secret == 0) {
            index_secret.write(0, poll.secret);
        }
        totals.read(poll.totals, 0);
        if (poll.settled == 1) {
            settings_t wanted = unpack_settings(poll.settings);
            wanted.lease = now + LEASE;
            settings.write(0, pack_settings(wanted));
            totals_t total = unpack_totals(poll.totals);
            WriteTotals.apply(total);
        }
    }
}

// The answer carries the record that a WRITE has stored, or else the one that the command found.
control SlotCommand(inout command_t command, inout record_t record, in time_t now) {
    apply {
        change_t change;
        propose(NO_SLOT, record.info, live_timeout(record.live), change);
        bool has_states = share_states(change.near | change.far) != 0;
        bool second = info_second(record.info);
        bool store = false;
        if (command.op == Op.FIND) {
            place_t place;
            Probe.apply(ends_forward_key(record.ends), command.iface, place);
            command.slot = place.slot;
        } else if (command.op == Op.WRITE) {
            command.status = Status.CONFLICT;
            if (has_states) {
                change.near_max = command.near_max;
                change.far_max = command.far_max;
                Start.apply(record.ends, command.iface, now, change, second, command.status);
            }
            command.slot = change.slot;
        }
        record_t found;
        booking_bits_t booking;
        Read.apply(command.slot, found);
        slot_bookings.read(booking, command.slot);

        if (command.op == Op.WRITE) {
            store = command.status == Status.DONE;
            // The controller knows all of its own sessions, so one with these ends is from this very command.
            if (info_by_controller(found.info) && found.ends == record.ends) {
                command.status = Status.DONE;
            }
        } else if (command.op == Op.READ || command.op == Op.FIND) {
            // It changes nothing.
        } else if (booking_generation(booking) != command.generation || booking_generation(booking) == 0) {
            command.status = Status.GONE;
        } else if (command.op == Op.KILL) {
            End.apply(command.slot);
        } else if (has_states
                   // A repeat must not wind back the windows of a session that has moved on.
                   && (record.info != found.info || live_last_seen(found.live) == NEVER_SEEN)) {
            change.slot = command.slot;
            Book.apply(change, command.status);
            store = command.status == Status.DONE;
        }

        if (store) {
            info_t info = unpack_info(record.info);
            info.generation = change.generation;
            info.second = second;
            record.info = pack_info(info);
            slot_infos.write(command.slot, record.info);
            slot_lives.write(command.slot, record.live);
        }
        if (store && command.op == Op.WRITE) {
            slot_stamps.write(command.slot, 0);
        } else {
            record = found;
        }
    }
}

control ReadFour(in slot_t first, inout four_t four) {
    apply {
        Read.apply(first, four.a);
        Read.apply(first + 1, four.b);
        Read.apply(first + 2, four.c);
        Read.apply(first + 3, four.d);
    }
}

control ReadSixteen(in slot_t first, inout sixteen_t sixteen) {
    apply {
        ReadFour.apply(first, sixteen.a);
        ReadFour.apply(first + 4, sixteen.b);
        ReadFour.apply(first + 8, sixteen.c);
        ReadFour.apply(first + 12, sixteen.d);
    }
}

// Shifts a bit into `taken`, and goes on to the next port, which is the end of a key.
control TryPort(inout key_bits_t key, inout bit<16> taken) {
    apply {
        bool this_one;
        Taken.apply(key, this_one);
        taken = (bit<16>) (bit<1>) this_one << 15 | taken >> 1;
        key = key + 1;
    }
}

control TryFourPorts(inout key_bits_t key, inout bit<16> taken) {
    apply {
        TryPort.apply(key, taken);
        TryPort.apply(key, taken);
        TryPort.apply(key, taken);
        TryPort.apply(key, taken);
    }
}

// These swap the lowest bits of `cells`, a mask, for a cell, which they put on top. Four steps go through all.
control SwapCell(in Op op, in bit<32> index, inout cells_t cells) {
    apply {
        bit<256> cell = 0;
        if (op == Op.CHANGES && index < SLOTS / PAGE >> 8) {
            pages_changed.read(cell, index);
            pages_changed.write(index, cell & ~(bit<256>) cells);
        } else if (op == Op.FRAMING && index < FRAMING_CELLS) {
            framing.read(cell, index);
            framing.write(index, cell & ~(bit<256>) cells);
        }
        cells = cell ++ (bit<768>) (cells >> 256);
    }
}

action swap_count(in bit<32> id, inout cells_t cells) {
    rule_states_bits_t cell;
    rule_states.read(cell, id);
    rule_states.write(id, cell & ~(bit<64>) cells);
    cells = cell ++ (bit<960>) (cells >> 64);
}

control SwapQuarter(in Op op, in bit<32> index, inout cells_t cells) {
    apply {
        if (op == Op.STATES && index < RULE_IDS >> 2) {
            swap_count(index << 2, cells);
            swap_count(index << 2 | 1, cells);
            swap_count(index << 2 | 2, cells);
            swap_count(index << 2 | 3, cells);
        } else {
            SwapCell.apply(op, index, cells);
        }
    }
}

control CellsCommand(in Op op, in bit<32> index, in time_t now, inout cells_t cells) {
    apply {
        if (op == Op.PORTS) {
            key_bits_t key = (key_bits_t) cells;
            bit<16> taken = 0;
            TryFourPorts.apply(key, taken);
            TryFourPorts.apply(key, taken);
            TryFourPorts.apply(key, taken);
            TryFourPorts.apply(key, taken);
            cells = (cells_t) taken;
        } else if (op == Op.TIMEOUTS) {
            rule_timeouts.write(index & RULE_IDS - 1, (timeouts_bits_t) cells);
        } else if (op == Op.STATION) {
            iface_t member;
            FindStation.apply((station_bits_t) cells, now, member);
            cells = (cells_t) member;
        } else if (op != Op.SWEEP) {   // which Sweep has done
            SwapQuarter.apply(op, index << 2, cells);
            SwapQuarter.apply(op, index << 2 | 1, cells);
            SwapQuarter.apply(op, index << 2 | 2, cells);
            SwapQuarter.apply(op, index << 2 | 3, cells);
        }
    }
}

control Answer(inout command_t command, in time_t now) {
    apply {
        command.op = Op.ANSWER;
        command.now = now;
    }
}

control Commands(inout headers_t hdr, inout standard_metadata_t std) {
    apply {
        time_t now = std.ingress_global_timestamp;
        std.egress_spec = CPU_PORT;
        if (hdr.poll.isValid()) {
            PollCommand.apply(hdr.poll.body, now);
            Answer.apply(hdr.poll.command, now);
        } else if (hdr.page.isValid()) {
            slot_t first = hdr.page.command.slot * PAGE & SLOTS - 1;
            ReadSixteen.apply(first, hdr.page.a);
            ReadSixteen.apply(first + 16, hdr.page.b);
            ReadSixteen.apply(first + 32, hdr.page.c);
            ReadSixteen.apply(first + 48, hdr.page.d);
            Answer.apply(hdr.page.command, now);
        } else if (hdr.cells.isValid()) {
            CellsCommand.apply(hdr.cells.command.op, hdr.cells.command.slot, now, hdr.cells.cells);
            Answer.apply(hdr.cells.command, now);
        } else if (hdr.order.isValid()) {
            if (hdr.order.command.slot < SLOTS) {
                SlotCommand.apply(hdr.order.command, hdr.order.record, now);
            } else {
                hdr.order.command.status = Status.GONE;
            }
            Answer.apply(hdr.order.command, now);
        } else {
            mark_to_drop(std);
        }
    }
}
