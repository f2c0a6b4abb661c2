// One exact table of flows, to time how fast BMv2 takes entries.
#include "common.p4"

control Exact(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action forward(bit<9> port) { std.egress_spec = port; }

    table flows {
        key = {
            hdr.ipv4.src: exact; hdr.ipv4.dst: exact; hdr.ipv4.proto: exact;
            hdr.ports.src: exact; hdr.ports.dst: exact;
        }
        actions = { forward; NoAction; }
        size = 262144;
    }

    apply { flows.apply(); }
}

SWITCH(Exact);
