// Counts packets by address, for pf tables that have `counters`.

// The second goes on where the first ends.
counter(COUNTER_CELLS, CounterType.packets_and_bytes) addresses;
counter(COUNTER_CELLS, CounterType.packets_and_bytes) addresses_1;

control CountAddress(in bit<32> cell, in bit<32> surplus) {
    apply {
        if (cell < COUNTER_CELLS) {
            addresses.count(cell);
        } else {
            addresses_1.count(cell - COUNTER_CELLS);
        }
        CountFraming.apply(FRAMING_OF_ADDRESSES + cell, surplus);
    }
}

// The addresses are those of the real ends: the source before translation, and the destination after it.
control Tally(in metadata_t meta, in policy_t policy, in bit<1> outbound, in bool passed, in bit<32> surplus) {
    Family family;
    address_t src;
    address_t dst;
    bit<32> cell;
    bit<64> src_table = 0;
    bit<64> dst_table = 0;

    action names(bit<64> from_table, bit<64> to_table) {
        src_table = from_table;
        dst_table = to_table;
    }

    // A rule stays here after a reload, for the states that it made.
    table rule_tables {
        key = { policy.rule : exact; }
        actions = { names; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    action count(bit<16> slot) {
        cell = (bit<32>) pack_address_cell({ slot, outbound, (bit<1>) passed });
    }

    table sources {
        key = { src_table : exact; family : exact; src : lpm; }
        actions = { count; @defaultonly NoAction; }
        const default_action = NoAction;
        size = TALLIED_ADDRESSES;
    }

    table destinations {
        key = { dst_table : exact; family : exact; dst : lpm; }
        actions = { count; @defaultonly NoAction; }
        const default_action = NoAction;
        size = TALLIED_ADDRESSES;
    }

    apply {
        if (policy.count_tables && rule_tables.apply().hit) {
            // A state's rule describes the packet that made the state, so for its replies the ends change places.
            bool reply = policy.iface != IFACE_NONE && policy.reversed != meta.session.reverse;
            address_t sender = meta.translated ? meta.session.key.src : meta.flow.src;
            address_t receiver = meta.flow.dst;
            family = meta.flow.family;
            // The rule of af-to knows only the initiator's family.
            if (CHANGES_FAMILY(meta)) {
                sender = reply ? meta.translation.src : sender;
                receiver = reply ? meta.translation.dst : meta.session.key.dst;
                family = reply ? meta.route.family : family;
            }
            src = reply ? receiver : sender;
            dst = reply ? sender : receiver;
            switch (sources.apply().action_run) {
                count: { CountAddress.apply(cell, surplus); }
            }
            switch (destinations.apply().action_run) {
                count: { CountAddress.apply(cell, surplus); }
            }
        }
    }
}
