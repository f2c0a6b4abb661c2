// The least that BMv2 can do with a packet.
#include "common.p4"

control Bare(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply { CROSS_OVER; }
}

SWITCH(Bare);
