// Counts a packet whose fate is settled.

#include "framing.p4"
#include "tally.p4"

// Each of these goes on where the one before ends.
counter(COUNTER_CELLS, CounterType.packets_and_bytes) rules;
counter(COUNTER_CELLS, CounterType.packets_and_bytes) rules_1;
counter(COUNTER_CELLS, CounterType.packets_and_bytes) rules_2;
counter(COUNTER_CELLS, CounterType.packets_and_bytes) rules_3;

counter(2048, CounterType.packets_and_bytes) traffic;
counter(REASONS, CounterType.packets) drops;

control CountRule(in rule_t id, in bit<1> outbound, in bit<32> surplus) {
    apply {
        bit<32> index = (bit<32>) pack_rule_cell({ id, outbound });
        if (index < COUNTER_CELLS) {
            rules.count(index);
        } else if (index < 2 * COUNTER_CELLS) {
            rules_1.count(index - COUNTER_CELLS);
        } else if (index < 3 * COUNTER_CELLS) {
            rules_2.count(index - 2 * COUNTER_CELLS);
        } else {
            rules_3.count(index - 3 * COUNTER_CELLS);
        }
        CountFraming.apply(FRAMING_OF_RULES + index, surplus);
    }
}

control CountPass(in metadata_t meta, in policy_t policy, in iface_t iface, in bit<1> outbound, in bool blocked,
                  in bit<32> surplus) {
    apply {
        if (policy.rule != 0) {
            bit<1> ipv6 = (bit<1>) (meta.flow.family == Family.INET6);
            bit<32> index = (bit<32>) pack_traffic_cell({ iface, outbound, ipv6, (bit<1>) blocked });
            traffic.count(index);
            CountFraming.apply(FRAMING_OF_TRAFFIC + index, surplus);
            if (meta.reason != Reason.STATE_MISMATCH) {
                CountRule.apply(policy.rule, outbound, surplus);
                if (policy.matches != 0) {
                    CountRule.apply(policy.matches, outbound, surplus);
                }
            }
        }
    }
}

control Account(inout metadata_t meta, in standard_metadata_t std) {
    Tally() tally_in;
    Tally() tally_out;
    bit<32> surplus;

    // As an action, p4c does not copy this into each use of the result.
    action measure_surplus() {
        surplus = (std.packet_length - 14 - (bit<32>) meta.ip_length) * (1 + (bit<32>) MORE_SEGMENTS(std));
    }

    apply {
        measure_surplus();
        if (meta.early != Early.NONE) {
            early_counts.count((bit<32>) (bit<8>) (meta.reason == Reason.MATCH ? Early.BLOCKED : meta.early) - 1);
        }
        if (meta.reason == Reason.NONE) {
            CountPass.apply(meta, meta.inbound, meta.in_iface, 0, false, surplus);
            CountPass.apply(meta, meta.outbound, meta.out_iface, 1, false, surplus);
        } else {
            // A state may have lent its policy to a pass that the packet never reached.
            if (!meta.filtered_out) {
                meta.outbound = NO_POLICY;
            }
            CountPass.apply(meta, meta.inbound, meta.in_iface, 0, !meta.filtered_out, surplus);
            CountPass.apply(meta, meta.outbound, meta.out_iface, 1, true, surplus);
        }
        if ((meta.inbound.count_tables || meta.outbound.count_tables) && meta.reason != Reason.STATE_MISMATCH) {
            tally_in.apply(meta, meta.inbound, 0, meta.reason == Reason.NONE || meta.filtered_out, surplus);
            tally_out.apply(meta, meta.outbound, 1, meta.reason == Reason.NONE, surplus);
        }
    }
}
