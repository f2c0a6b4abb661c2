// `switch`, const entries, header unions and varbits. Each frame goes back to the CPU port with its answer.
#include <core.p4>
#include <v1model.p4>

enum bit<8> Op {
    SWITCH = 0, EXACT = 1, LPM = 2, TERNARY = 3, RANGE = 4, VARBITS = 5, UNION = 6, UNIONS = 7
}

header ask_t { Op op; bit<8> a; bit<8> b; bit<8> answer; }
header short_t { bit<8> value; }
header long_t { bit<16> value; }
header blob_t { varbit<160> bytes; }
header_union either_t { short_t short; long_t long; }
struct headers_t { ask_t ask; blob_t left; blob_t right; either_t one; either_t other; either_t[3] many; }
struct metadata_t {}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ask);
        transition select(hdr.ask.op) { Op.VARBITS: blobs; Op.UNION: one; Op.UNIONS: many; default: accept; }
    }
    state blobs {
        packet.extract(hdr.left, (bit<32>) hdr.ask.a * 8);
        packet.extract(hdr.right, (bit<32>) hdr.ask.b * 8);
        transition accept;
    }
    state one { packet.extract(hdr.one.short); transition accept; }
    state many { transition select(packet.lookahead<bit<8>>()) { 1: short; 2: long; default: accept; } }
    state short { packet.extract(hdr.many.next.short); transition many; }
    state long { packet.extract(hdr.many.next.long); transition many; }
}

control Decide(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action answer(bit<8> value) { hdr.ask.answer = value; }

    table by_value {
        key = { hdr.ask.a: exact; hdr.ask.b: exact; }
        actions = { answer; }
        const entries = { (0, 0): answer(1); (1, 2): answer(2); }
    }
    table by_prefix {
        key = { hdr.ask.a: exact; hdr.ask.b: lpm; }
        actions = { answer; }
        const entries = { (1, _): answer(1); (1, 0x80 &&& 0x80): answer(2); (1, 0xc1): answer(3); }
    }
    table by_mask {
        key = { hdr.ask.a: ternary; hdr.ask.b: optional; }
        actions = { answer; }
        const entries = { (1 &&& 1, 5): answer(1); (2 &&& 2, _): answer(2); (_, _): answer(3); }
    }
    table by_range {
        key = { hdr.ask.a: range; }
        actions = { answer; }
        entries = { priority=20: 15..30: answer(2); priority=9: 10..20: answer(1); priority=4: 0..255: answer(3); }
    }
    // P4Info gives its key no width.
    table by_error {
        key = { std.parser_error: exact; }
        actions = { answer; }
        default_action = answer(1);
    }

    apply {
        std.egress_spec = 255;
        switch (hdr.ask.op) {
            Op.SWITCH: {
                switch (hdr.ask.a + hdr.ask.b) {
                    1:
                    2: { answer(12); }
                    255: { answer(255); }
                    default: { answer(9); }
                }
            }
            Op.EXACT: { by_value.apply(); }
            Op.LPM: { by_prefix.apply(); }
            Op.TERNARY: { by_mask.apply(); }
            Op.RANGE: { by_range.apply(); }
            Op.VARBITS: {
                if (hdr.left.bytes == hdr.right.bytes) { hdr.ask.answer = 1; }
                if (hdr.left.bytes != hdr.right.bytes) { hdr.ask.answer = 2; }
            }
            Op.UNION: {
                switch (hdr.ask.a) {
                    1: { hdr.one.long = { 0xbeef }; }
                    2: { hdr.one.short.setInvalid(); }
                    3: { hdr.other.long = { 0 }; hdr.other = hdr.one; }
                }
                hdr.ask.answer = 6w0 ++ (bit<1>) hdr.other.isValid() ++ (bit<1>) hdr.one.isValid();
            }
            Op.UNIONS: {
                switch (hdr.ask.a) {
                    1: { hdr.many.pop_front(1); }
                    2: { hdr.many.push_front(1); hdr.many[0].long = { 0xbeef }; }
                    3: { hdr.many[1].short = { 0xaa }; }
                }
                by_error.apply();
                if (std.parser_error == error.StackOutOfBounds) { answer(2); }
            }
        }
    }
}

control Leave(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control Unchecked(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), Unchecked(), Decide(), Leave(), Unchecked(), Deparse()) main;
