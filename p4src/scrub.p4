// The classic dialect's scrub rules: the first match applies, to every packet, with or without a state.

control Scrub(in flow_t flow, in bit<16> version, in iface_t iface, inout policy_t scrub) {
    action normalize(policy_t edits) {
        scrub = scrub | edits;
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
    }
}
