// The textbook firewall: a rule set as one table with priorities.
#include "common.p4"

control Ternary(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action allow() { CROSS_OVER; }
    action deny() { mark_to_drop(std); }

    table rules {
        key = {
            hdr.ipv4.src: ternary; hdr.ipv4.dst: ternary; hdr.ipv4.proto: ternary;
            hdr.ports.src: range; hdr.ports.dst: range;
        }
        actions = { allow; deny; }
        default_action = allow;
        size = 16384;
    }

    apply { rules.apply(); }
}

SWITCH(Ternary);
