// What the peer programs share: IPv4 with its ports, and a wire between ports 1 and 2.
#include <core.p4>
#include <v1model.p4>

header ethernet_h { bit<96> addresses; bit<16> type; }
header ipv4_h     { bit<72> front; bit<8> proto; bit<16> checksum; bit<32> src; bit<32> dst; }
header ports_h    { bit<16> src; bit<16> dst; }

struct headers_t { ethernet_h ethernet; ipv4_h ipv4; ports_h ports; }
struct metadata_t { }

#define CROSS_OVER std.egress_spec = std.ingress_port ^ 3

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.ipv4);
        packet.extract(hdr.ports);
        transition accept;
    }
}

control NoChecksum(inout headers_t hdr, inout metadata_t meta) { apply { } }

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply { } }

control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

#define SWITCH(ingress) V1Switch(Parse(), NoChecksum(), ingress(), NoEgress(), NoChecksum(), Deparse()) main
