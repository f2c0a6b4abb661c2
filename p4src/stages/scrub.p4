// The classic dialect's scrub rules: the first match applies, to every packet, with or without a state.

control Scrub(in flow_t flow, in version_bits_t version, in iface_t iface, out policy_t scrub) {
    policy_bits_t found = 0;

    action normalize(policy_bits_t edits) {
        found = edits;
    }

    // BMv2 scans a ternary table, which is fine for the handful of scrub rules that people write.
    table scrubs {
        key = {
            version     : ternary;
            iface       : ternary;
            flow.family : ternary;
            flow.kind   : ternary;
            flow.proto  : ternary;
            flow.dport  : ternary;
            flow.sport  : ternary;
            flow.src    : ternary;
            flow.dst    : ternary;
            flow.tos    : ternary;
        }
        actions = { normalize; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        scrubs.apply();
        scrub = unpack_policy(found);
    }
}
