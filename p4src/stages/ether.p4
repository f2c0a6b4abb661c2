// The `ether` rules of one direction. compiler/tables/ether.py works out their last match, and their tags, beforehand.

control EtherRules(in headers_t hdr, inout metadata_t meta, in iface_t iface, in bit<16> tag, in bit<1> outbound,
                   in bit<32> surplus, out ether_verdict_t verdict) {
    ether_verdict_bits_t found = 0;
    Ether type;

    action judge(ether_verdict_bits_t bits) {
        found = bits;
    }

    table frames {
        key = {
            meta.ruleset.version : ternary;
            iface                : ternary;
            hdr.ethernet.src     : ternary;
            hdr.ethernet.dst     : ternary;
            type                 : ternary;
            tag                  : ternary;
            meta.flow.src        : ternary;
            meta.flow.dst        : ternary;
        }
        actions = { judge; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        if (meta.reason == Reason.NONE && iface != IFACE_NONE && INSPECTS(meta, iface)) {
            type = hdr.vlan.isValid() ? hdr.vlan.type : hdr.ethernet.type;
            frames.apply();
        }
        verdict = unpack_ether_verdict(found);
        if (verdict.rule != 0) {
            CountRule.apply(verdict.rule, outbound, surplus);
        }
        if (verdict.block) {
            meta.reason = Reason.MATCH;
        }
    }
}
