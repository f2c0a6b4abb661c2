// The ways out of a switch: in another family, with a tag or a priority, and as clones. A table's default says which.
#include <core.p4>
#include <v1model.p4>

const bit<9>  CPU = 255;
const bit<16> PREFIX = 0xfd00;

header punt_t { bit<8> instance_type; bit<8> left; bit<8> lost; bit<16> rid; }
header ethernet_t { bit<48> dst; bit<48> src; bit<16> type; }
header vlan_t { bit<16> id; bit<16> type; }
header ipv4_t {
    bit<4> version; bit<4> ihl; bit<8> tos; bit<16> length; bit<16> id; bit<16> fragment;
    bit<8> ttl; bit<8> proto; bit<16> checksum; bit<32> src; bit<32> dst;
}
header option_t { bit<32> bytes; }
header ipv6_t { bit<32> start; bit<16> length; bit<8> next; bit<8> ttl; bit<128> src; bit<128> dst; }
header extension_t { bit<8> next; bit<56> rest; }
header tcp_t { bit<80> start; }
header udp_t { bit<48> start; }
header sum_t { bit<16> value; }

struct headers_t {
    punt_t punt; ethernet_t ethernet; vlan_t vlan; ipv4_t ipv4; option_t[10] options; ipv6_t ipv6;
    extension_t[2] extensions; udp_t udp; tcp_t tcp; sum_t sum;
}

struct metadata_t {
    @field_list(1) bit<8>  left;      // of the clones that egress makes, each of the one before
    @field_list(1) bit<16> session;
    bit<8>  lost;
    bit<16> length;
    bit<8>  proto;
    bit<4>  words;
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.type) { 0x8100: vlan; 0x0800: ipv4; 0x86dd: ipv6; default: accept; }
    }
    state vlan {
        packet.extract(hdr.vlan);
        transition select(hdr.vlan.type) { 0x0800: ipv4; 0x86dd: ipv6; default: accept; }
    }
    state ipv4 {
        packet.extract(hdr.ipv4);
        meta.length = hdr.ipv4.length - 20;
        meta.proto = hdr.ipv4.proto;
        meta.words = hdr.ipv4.ihl;
        transition select(meta.words) { 5: transport; default: option; }
    }
    state option {
        packet.extract(hdr.options.next);
        meta.length = meta.length - 4;
        meta.words = meta.words - 1;
        transition select(meta.words) { 5: transport; default: option; }
    }
    state ipv6 {
        packet.extract(hdr.ipv6);
        meta.length = hdr.ipv6.length;
        meta.proto = hdr.ipv6.next;
        transition transport;
    }
    state extension {
        packet.extract(hdr.extensions.next);
        meta.length = meta.length - 8;
        meta.proto = hdr.extensions.last.next;
        transition transport;
    }
    state transport { transition select(meta.proto) { 6: tcp; 17: udp; 60: extension; default: accept; } }
    state tcp { packet.extract(hdr.udp); packet.extract(hdr.tcp); packet.extract(hdr.sum); transition accept; }
    state udp { packet.extract(hdr.udp); packet.extract(hdr.sum); transition accept; }
}

control Verify(inout headers_t hdr, inout metadata_t meta) { apply {} }

control Decide(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<1>  is_translated = 0;
    bit<12> tag = 0;
    bit<16> flooded = 0;

    // A packet's TOS, if it has one, is added to the priority.
    action order(bit<9> port, bit<1> translate, bit<12> vlan, bit<48> mac, bit<32> priority, bit<16> flood,
                 bit<8> copies, bit<16> session) {
        std.egress_spec = port;
        std.deq_timedelta = priority;
        hdr.ethernet.dst = mac;
        is_translated = translate;
        tag = vlan;
        flooded = flood;
        meta.left = copies;
        meta.session = session;
    }

    table orders {
        actions = { order; }
        default_action = order(511, 0, 0, 0, 0, 0, 0, 0);
    }

    apply {
        orders.apply();
        meta.lost = 1;
        if (hdr.ipv4.isValid() && hdr.ipv4.tos != 0) {
            std.deq_timedelta = std.deq_timedelta + (bit<32>) hdr.ipv4.tos;
        }
        if (flooded != 0) {
            clone(CloneType.I2E, (bit<32>) flooded);
        }
        bit<16> type = hdr.vlan.isValid() ? hdr.vlan.type : hdr.ethernet.type;
        if (is_translated == 1 && hdr.sum.isValid()) {
            bit<16> added = PREFIX;
            if (hdr.ipv4.isValid()) {
                type = 0x86dd;
                hdr.ipv6 = { 0x60000000, meta.length, meta.proto, 64, PREFIX ++ 80w0 ++ hdr.ipv4.src, PREFIX ++ 80w0 ++ hdr.ipv4.dst };
                hdr.ipv4.setInvalid();
                hdr.options.pop_front(10);
            } else {
                type = 0x0800;
                added = ~PREFIX;
                hdr.ipv4 = { 4, 5, 0, meta.length + 20, 1, 0, 64, meta.proto, 0, hdr.ipv6.src[31:0], hdr.ipv6.dst[31:0] };
                hash(hdr.ipv4.checksum, HashAlgorithm.csum16, 16w0,
                     { 16w0x4501, hdr.ipv4.length, 8w64, meta.proto, hdr.ipv4.src, hdr.ipv4.dst }, 32w65536);
                hdr.ipv6.setInvalid();
                hdr.extensions.pop_front(2);
            }
            hash(hdr.sum.value, HashAlgorithm.csum16, 16w0, { ~hdr.sum.value, added, added }, 32w65536);
        }
        hdr.vlan.setInvalid();
        hdr.ethernet.type = type;
        if (tag != 0) {
            hdr.vlan = { (bit<16>) tag, type };
            hdr.ethernet.type = 0x8100;
        }
    }
}

// Each clone from egress has a higher address than its original. One whose port is 3 is dropped, but still cloned.
control Leave(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        hdr.punt.setInvalid();
        if (std.egress_port == CPU) {
            hdr.punt = { (bit<8>) std.instance_type, meta.left, meta.lost, std.egress_rid };
        }
        if (std.instance_type == 2) {
            hdr.ethernet.dst = hdr.ethernet.dst + 1;
        }
        if (meta.left != 0) {
            clone_preserving_field_list(CloneType.E2E, (bit<32>) meta.session, 1);
            meta.left = meta.left - 1;
        }
        if (std.egress_port == 3) {
            mark_to_drop(std);
        }
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) { apply {} }

control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), Verify(), Decide(), Leave(), Update(), Deparse()) main;
