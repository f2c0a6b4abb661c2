// Counts packets by address, for pf tables that have `counters`.

// Indexed by the address's slot * 4, plus 2 if outbound and 1 if passed.
counter(4 * 65536, CounterType.packets_and_bytes) addresses;

// `src` and `dst` are the ends of the packet that the rule's `from` and `to` stand for.
control Tally(in bit<20> rule, in bit<8> family, in address_t src, in address_t dst, in bit<2> column,
              in bit<32> surplus) {
    bit<64> src_table = 0;
    bit<64> dst_table = 0;

    action names(bit<64> from_table, bit<64> to_table) {
        src_table = from_table;
        dst_table = to_table;
    }

    // A rule stays here after a reload, for the states that it made.
    table rule_tables {
        key = { rule : exact; }
        actions = { names; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    action count(bit<16> slot) {
        addresses.count((bit<32>) (slot ++ column));
        count_framing(FRAMING_OF_ADDRESSES + (bit<32>) (slot ++ column), surplus);
    }

    table sources {
        key = { src_table : exact; family : exact; src : lpm; }
        actions = { count; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 65536;
    }

    table destinations {
        key = { dst_table : exact; family : exact; dst : lpm; }
        actions = { count; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 65536;
    }

    apply {
        if (rule_tables.apply().hit) {
            sources.apply();
            destinations.apply();
        }
    }
}

// A state's rule describes the packet that made the state, so for its replies the ends change places.
#define TALLY(tally, policy, column)                                                                     \
    if (HAS(policy, POLICY_COUNT_TABLES)) {                                                              \
        bool reply = POLICY_IFACE(policy) != IFACE_NONE                                                  \
                     && HAS(policy, POLICY_REVERSED) != (meta.session.reverse == 1);                     \
        tally.apply(POLICY_RULE(policy), meta.flow.family, reply ? meta.flow.dst : sender,               \
                    reply ? sender : meta.flow.dst, column, surplus);                                    \
    }

// The addresses are those of the real ends: the source before translation, and the destination after it.
control CountAddresses(in metadata_t meta, in bit<32> surplus) {
    Tally() tally_in;
    Tally() tally_out;

    apply {
        address_t sender = meta.translated == 1 ? meta.session.key[287:160] : meta.flow.src;
        TALLY(tally_in, meta.inbound, 1w0 ++ (bit<1>) (meta.reason == REASON_NONE || meta.filtered_out == 1))
        TALLY(tally_out, meta.outbound, 1w1 ++ (bit<1>) (meta.reason == REASON_NONE))
    }
}
