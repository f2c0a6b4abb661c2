// A little of everything that the engine supports. The first header says what to do, and carries the answer
// back to the CPU port. Regenerate the JSON and P4Info with tests/engine/sampler/generate.py.
#include <core.p4>
#include <v1model.p4>

const bit<9> CPU = 255;

enum bit<8> Op {
    ECHO = 0, WALK = 1, STACK = 2, VARBIT = 3, HASH = 4, REGISTER = 5, COUNT = 6, METER = 7, CLONE = 8,
    TABLE = 9, CONSTANT = 10, CLOCK = 11, RANDOM = 12, FORWARD = 13, HEADERS = 14, EXIT = 15, BRANCH = 16
}

error { Forbidden }

header ask_t { Op op; bit<8> failure; bit<32> a; bit<32> b; bit<128> answer; bit<16> egress_length; }
header item_t { bit<1> last; bit<15> value; }
header blob_t { bit<16> checksum; varbit<64> bytes; }
struct option_t { bit<8> kind; bit<8> length; }
struct headers_t { ask_t ask; item_t first; item_t second; item_t[3] items; blob_t blob; }

struct metadata_t {
    @field_list(1) bit<32> kept;
    bit<32> lost;
    bit<8> options;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ask);
        transition select(hdr.ask.op, hdr.ask.a) {
            (Op.WALK, _): walk;
            (Op.STACK, _): item;
            (Op.VARBIT, _): blob;
            (Op.HEADERS, 1 &&& 1): first;
            default: accept;
        }
    }
    state walk {
        transition select(packet.lookahead<bit<8>>()) { 0: accept; default: skip; }
    }
    state skip {
        option_t option = packet.lookahead<option_t>();
        verify(option.length >= 2, error.Forbidden);
        meta.options = meta.options + 1;
        packet.advance((bit<32>)option.length * 8);
        transition walk;
    }
    state item {
        packet.extract(hdr.items.next);
        transition select(hdr.items.last.last) { 1: accept; default: item; }
    }
    state blob { packet.extract(hdr.blob, hdr.ask.a); transition accept; }
    state first { packet.extract(hdr.first); transition accept; }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.blob.isValid(), {hdr.ask.b, hdr.blob.bytes}, hdr.blob.checksum, HashAlgorithm.csum16);
    }
}

control Decide(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    @name(".cells") register<bit<520>>(100000) cells;
    @name(".seen") counter(4, CounterType.packets_and_bytes) seen;
    @name(".hits") direct_counter(CounterType.packets_and_bytes) hits;
    @name(".pace") meter(4, MeterType.packets) pace;

    @name(".answer") action answer(bit<128> value) { hdr.ask.answer = value; }
    @name(".mark") action mark() { hdr.ask.answer = 1; }
    action branch() {
        if ((int<32>)hdr.ask.a < (int<32>)hdr.ask.b) {
            seen.count(0);
            hdr.ask.answer = 1;
        } else {
            hdr.ask.answer = (bit<128>)(bit<32>)((int<32>)hdr.ask.a >> 4);
        }
    }

    @name(".answers") table answers {
        key = { hdr.ask.a: exact; }
        actions = { answer; mark; }
        default_action = answer(7);
        counters = hits;
        size = 4;
    }
    @name(".constants") table constants {
        key = { hdr.ask.a: ternary; hdr.ask.b: range; }
        actions = { answer; mark; }
        const entries = {
            (0x10 &&& 0xf0, 5 .. 9): answer(2);
            (0x11, 0 .. 1000): answer(3);
            (_, 100): mark();
        }
        const default_action = answer(4);
    }
    @name(".setting") table setting {
        actions = { answer; }
        default_action = answer(0);
    }

    apply {
        std.egress_spec = CPU;
        if (std.parser_error == error.PacketTooShort) { hdr.ask.failure = 1; }
        else if (std.parser_error == error.StackOutOfBounds) { hdr.ask.failure = 2; }
        else if (std.parser_error == error.HeaderTooShort) { hdr.ask.failure = 3; }
        else if (std.parser_error == error.ParserInvalidArgument) { hdr.ask.failure = 4; }
        else if (std.parser_error == error.Forbidden) { hdr.ask.failure = 5; }
        else if (!hdr.ask.isValid() || hdr.ask.op == Op.ECHO) { setting.apply(); }
        else if (hdr.ask.op == Op.WALK) { hdr.ask.answer = (bit<128>)meta.options; }
        else if (hdr.ask.op == Op.STACK) {
            if (hdr.ask.a == 1) {
                hdr.items.push_front(1);
                hdr.items[0] = {0, 9};
            } else if (hdr.ask.a == 2) {
                hdr.items.pop_front(1);
            }
        } else if (hdr.ask.op == Op.VARBIT) { hdr.ask.answer = (bit<128>)std.checksum_error; }
        else if (hdr.ask.op == Op.HASH) {
            bit<32> crc32; bit<16> crc16; bit<16> sum; bit<64> same;
            hash(crc32, HashAlgorithm.crc32, 32w0, {hdr.ask.answer, hdr.ask.a, 8w1}, 64w0x100000000);
            hash(crc16, HashAlgorithm.crc16, 16w5, {hdr.ask.answer, hdr.ask.a}, 32w1000);
            hash(sum, HashAlgorithm.csum16, 16w0, {hdr.ask.a, hdr.ask.b[23:0]}, 32w0x10000);
            hash(same, HashAlgorithm.identity, 64w0, {hdr.ask.a[11:0], hdr.ask.b}, 64w0xffffffffffffffff);
            hdr.ask.answer = crc32 ++ crc16 ++ sum ++ same;
        } else if (hdr.ask.op == Op.REGISTER) {
            bit<520> cell = 0;
            cells.read(cell, hdr.ask.a);
            bit<128> old = cell[330:203];
            cell[330:203] = hdr.ask.answer;
            cells.write(hdr.ask.a, cell);
            hdr.ask.answer = old;
        } else if (hdr.ask.op == Op.COUNT) { seen.count(hdr.ask.a); }
        else if (hdr.ask.op == Op.METER) {
            bit<2> colour;
            pace.execute_meter(hdr.ask.a, colour);
            hdr.ask.answer = (bit<128>)colour;
        } else if (hdr.ask.op == Op.CLONE) {
            meta.kept = hdr.ask.b;
            meta.lost = hdr.ask.b;
            hdr.ask.b = 0;
            clone_preserving_field_list(CloneType.I2E, hdr.ask.a, 1);
        } else if (hdr.ask.op == Op.TABLE) {
            if (answers.apply().hit) { hdr.ask.b = 1; } else { hdr.ask.b = 2; }
        } else if (hdr.ask.op == Op.CONSTANT) {
            switch (constants.apply().action_run) { mark: { hdr.ask.a = 0xff; } }
        } else if (hdr.ask.op == Op.CLOCK) { hdr.ask.answer = (bit<128>)std.ingress_global_timestamp; }
        else if (hdr.ask.op == Op.RANDOM) { random(hdr.ask.a, hdr.ask.a, hdr.ask.b); }
        else if (hdr.ask.op == Op.FORWARD) {
            std.egress_spec = (bit<9>)hdr.ask.a;
            hdr.ask.failure = (bit<8>)std.ingress_port;
            if (hdr.ask.a == 0) { mark_to_drop(std); }
        } else if (hdr.ask.op == Op.HEADERS) {
            if (hdr.ask.b == 0) { hdr.second = hdr.first; }
            else if (hdr.ask.b == 1) { hdr.first.setInvalid(); }
            else { hdr.second.setValid(); hdr.second.last = 1; hdr.second.value = 2; }
        } else if (hdr.ask.op == Op.EXIT) {
            if (hdr.ask.a == 1) { exit; }
            hdr.ask.answer = 1;
        } else if (hdr.ask.op == Op.BRANCH) { branch(); }
    }
}

control Finish(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        hdr.ask.egress_length = (bit<16>)std.packet_length;
        if (std.instance_type == 1) {
            hdr.ask.answer = meta.kept ++ meta.lost ++ (bit<32>)std.ingress_port ++ (bit<32>)std.egress_rid;
            truncate(30);
        }
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.blob.isValid(), {hdr.ask.b, hdr.blob.bytes}, hdr.blob.checksum, HashAlgorithm.csum16);
    }
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr); }
}

V1Switch(Parse(), Verify(), Decide(), Finish(), Update(), Deparse()) main;
