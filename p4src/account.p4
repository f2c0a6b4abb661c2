// Counts a packet whose fate is settled.

// Indexed by id * 2, plus 1 if outbound.
counter(2 * RULE_IDS, CounterType.packets_and_bytes) rules;
counter(REASONS, CounterType.packets) drops;

// Indexed by interface * 8, plus 4 if outbound, 2 if IPv6 and 1 if blocked.
counter(2048, CounterType.packets_and_bytes) traffic;

#define COUNT(counter, first_place, index)                             \
    counter.count((bit<32>) (index));                                  \
    if (surplus != 0) {                                                \
        count_framing(first_place + (bit<32>) (index), surplus);       \
    }

#define COUNT_PASS(policy, iface, direction, blocked)                                                        \
    if (POLICY_RULE(policy) != 0) {                                                                          \
        COUNT(traffic, FRAMING_OF_TRAFFIC, iface ++ direction ++ meta.flow.family[1:1] ++ (bit<1>) (blocked)) \
        if (meta.reason != REASON_STATE_MISMATCH) {                                                          \
            COUNT(rules, FRAMING_OF_RULES, POLICY_RULE(policy) ++ direction)                                 \
            if (POLICY_MATCHES(policy) != 0) {                                                               \
                COUNT(rules, FRAMING_OF_RULES, POLICY_MATCHES(policy) ++ direction)                          \
            }                                                                                                \
        }                                                                                                    \
    }

control Account(inout metadata_t meta, in bit<32> frame_length) {
    CountAddresses() count_addresses;

    apply {
        bit<32> surplus = frame_length - 14 - (bit<32>) meta.ip_length;
        if (meta.early != 0) {
            early_counts.count((bit<32>) (meta.reason == REASON_MATCH ? EARLY_BLOCKED : meta.early) - 1);
        }
        if (meta.reason == REASON_NONE) {
            COUNT_PASS(meta.inbound, meta.in_iface, 1w0, false)
            COUNT_PASS(meta.outbound, meta.out_iface, 1w1, false)
        } else {
            // A state may have lent its policy to a pass that the packet never reached.
            if (meta.filtered_out == 0) {
                meta.outbound = 0;
            }
            COUNT_PASS(meta.inbound, meta.in_iface, 1w0, meta.filtered_out == 0)
            COUNT_PASS(meta.outbound, meta.out_iface, 1w1, true)
        }
        if (HAS(meta.inbound | meta.outbound, POLICY_COUNT_TABLES) && meta.reason != REASON_STATE_MISMATCH) {
            count_addresses.apply(meta, surplus);
        }
    }
}
