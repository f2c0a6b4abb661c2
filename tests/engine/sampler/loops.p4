// What only the embedded engine has: loops, and checksums of the payload. Each frame goes back to the CPU port.
#include <core.p4>
#include <v1model.p4>

header ask_t { bit<16> checksum; bit<8> wrong; bit<8> step; bit<32> count; bit<32> sum; varbit<24> more; }
header size_t { bit<8> bytes; }
struct headers_t { size_t size; ask_t ask; }
struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.size);
        packet.extract(hdr.ask, (bit<32>) hdr.size.bytes * 8);
        transition accept;
    }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply { verify_checksum_with_payload(true, { hdr.ask.step, hdr.ask.more }, hdr.ask.checksum, HashAlgorithm.csum16); }
}

control Decide(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action add_up() {
        for (bit<32> i = 0; i < hdr.ask.count; i = i + (bit<32>) hdr.ask.step) {
            if (i == 3) { continue; }
            if (i == 1000) { break; }
            hdr.ask.sum = hdr.ask.sum + i;
        }
    }

    apply {
        add_up();
        std.egress_spec = 255;
        hdr.ask.wrong = (bit<8>) std.checksum_error;
    }
}

control Leave(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply { update_checksum_with_payload(true, { hdr.ask.step, hdr.ask.more }, hdr.ask.checksum, HashAlgorithm.csum16); }
}

control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), Verify(), Decide(), Leave(), Update(), Deparse()) main;
