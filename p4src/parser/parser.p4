// Extracts the headers. A parser error does not drop: Sanity reads it.
// On BMv2 a write costs several times more here than in ingress, so Describe fills in most of meta.flow.

#define BYTES(header) ((bit<16>) header.words << 2)

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<32> peek;      // the start of an extension header or TCP option
    bit<16> size;      // of a header, in bytes
    bit<16> place;     // IPv4's flags and fragment offset; later, the size of a header or of a piece of one
    bit<8>  left;      // option bytes not yet walked
    bit<8>  from;      // the same, before the current TCP option
    bit<2048> options; // of the IP header, right-aligned

    state start {
        transition select(std.ingress_port) {
            CPU_PORT: cpu;
            default:  ethernet;
        }
    }

    state cpu {
        transition select(packet.lookahead<Op>()) {
            Op.TRANSMIT: transmit;
            Op.RECEIVE:  inject;
            Op.POLL:     poll;
            Op.PAGE:     page;
            Op.READ:     order;
            Op.FIND:     order;
            Op.WRITE:    order;
            Op.UPDATE:   order;
            Op.KILL:     order;
            default:     cells;
        }
    }

    state transmit { packet.extract(hdr.transmit); transition ethernet; }
    state inject   { packet.extract(hdr.inject); transition ethernet; }
    state poll     { packet.extract(hdr.poll); transition accept; }
    state page     { packet.extract(hdr.page); transition accept; }
    state order    { packet.extract(hdr.order); transition accept; }
    state cells    { packet.extract(hdr.cells); transition accept; }

    state ethernet {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.type) {
            Ether.IPV4: ipv4;
            Ether.IPV6: ipv6;
            Ether.VLAN: vlan;
            Ether.ARP:  arp;
            default:    accept;
        }
    }

    state vlan {
        packet.extract(hdr.vlan);
        transition select(hdr.vlan.type) {
            Ether.IPV4: ipv4;
            Ether.IPV6: ipv6;
            Ether.ARP:  arp;
            default:    accept;
        }
    }

    state arp {
        packet.extract(hdr.arp);
        transition accept;
    }

    state ipv4 {
        packet.extract(hdr.ipv4);
        verify(hdr.ipv4.version == 4 && hdr.ipv4.words >= 5 && hdr.ipv4.length >= BYTES(hdr.ipv4), error.BadLength);
        meta.l4_length = hdr.ipv4.length - BYTES(hdr.ipv4);
        transition select(hdr.ipv4.words, hdr.ipv4.fragment, hdr.ipv4.proto) {
            (5, 0 &&& IPV4_FRAGMENT, Proto.TCP): tcp;
            (5, 0 &&& IPV4_FRAGMENT, Proto.UDP): udp;
            default:                             ipv4_other;
        }
    }

    state ipv4_other {
        meta.next_header = hdr.ipv4.proto;
        place = hdr.ipv4.fragment;
        transition select(hdr.ipv4.words) {
            5:       ipv4_payload;
            default: ipv4_options;
        }
    }

    state ipv4_payload {
        transition select(place) {
            0 &&& IPV4_FRAGMENT: ipv4_transport;
            default:             ipv4_fragment;
        }
    }

    state ipv4_fragment {
        meta.flow.kind = FlowKind.FRAGMENT;
        transition select(place) {
            0 &&& IPV4_OFFSET: ipv4_transport;
            default:           accept;
        }
    }

    state ipv4_transport {
        transition select(meta.flow.kind, meta.next_header) {
            (FlowKind.PLAIN, Proto.TCP):  tcp;
            (FlowKind.PLAIN, Proto.UDP):  udp;
            (FlowKind.PLAIN, Proto.ICMP): icmp;
            (_, Proto.AH):            authentication;
            default:                  accept;
        }
    }

    state ipv6 {
        packet.extract(hdr.ipv6);
        verify(hdr.ipv6.version == 6 && hdr.ipv6.length <= 65535 - 40, error.BadLength);
        meta.next_header = hdr.ipv6.next_header;
        meta.l4_length = hdr.ipv6.length;
        transition select(hdr.ipv6.next_header) {
            Proto.HOPOPTS: hop_by_hop;
            default:       ipv6_payload;
        }
    }

    // The walk goes on inside a first fragment, so that no routing header hides behind the fragment header.
    state ipv6_payload {
        transition select(meta.flow.kind, meta.next_header) {
            (FlowKind.PLAIN, Proto.TCP):   tcp;
            (FlowKind.PLAIN, Proto.UDP):   udp;
            (FlowKind.PLAIN, Proto.ICMP6): icmp;
            (_, Proto.FRAGMENT):       ipv6_fragment;
            (_, Proto.HOPOPTS):        misplaced_hop_by_hop;
            (_, Proto.ROUTING):        ipv6_routing;
            (_, Proto.DSTOPTS):        ipv6_options;
            (_, Proto.AH):             authentication;
            default:                   accept;
        }
    }

    state misplaced_hop_by_hop {
        verify(meta.next_header != Proto.HOPOPTS, error.BadExtension);
        transition accept;
    }

    state ipv6_routing {
        peek = packet.lookahead<bit<32>>();
        verify(!meta.saw_routing && peek[15:8] != 0, error.BadExtension);
        meta.saw_routing = true;
        transition ipv6_options;
    }

    state ipv6_options {
        peek = packet.lookahead<bit<32>>();
        size = ((bit<16>) peek[23:16] + 1) << 3;
        meta.ip_options = true;
        meta.option_kinds = OTHER_OPTION;
        transition extension;
    }

    // AH hides nothing, so the rules see what lies behind it.
    state authentication {
        peek = packet.lookahead<bit<32>>();
        size = ((bit<16>) peek[23:16] + 2) << 2;
        transition extension;
    }

    state ipv6_fragment {
        verify(!meta.saw_fragment, error.BadExtension);
        meta.saw_fragment = true;
        peek = packet.lookahead<bit<32>>();
        size = 8;
        transition select(peek) {
            0 &&& 0xfff9: extension;   // the only fragment is a whole packet (RFC 6946)
            0 &&& 0xfff8: ipv6_first_fragment;
            default:      ipv6_later_fragment;
        }
    }

    state ipv6_first_fragment {
        meta.flow.kind = FlowKind.FRAGMENT;
        transition extension;
    }

    // Receivers take the protocol from the first fragment alone, so the rules must not trust this one's.
    state ipv6_later_fragment {
        verify(meta.l4_length >= 8, error.BadLength);
        meta.flow.kind = FlowKind.FRAGMENT;
        transition accept;
    }

    // Takes the header of `size` bytes that starts with `peek`.
    state extension {
        verify(size <= meta.l4_length, error.BadLength);
        meta.next_header = (Proto) peek[31:24];
        meta.l4_length = meta.l4_length - size;
        transition extension_piece;
    }

    // The hop-by-hop header counts against the limit too.
    state extension_piece {
        place = size < EXTENSION_BYTES ? size : EXTENSION_BYTES;
        packet.extract(hdr.extensions.next, (bit<32>) (place - 4) << 3);
        verify(!hdr.hop_by_hop.isValid() || !hdr.extensions[EXTENSIONS - 1].isValid(), error.BadExtension);
        size = size - place;
        transition select(size, hdr.ipv6.isValid()) {
            (0, true):  ipv6_payload;
            (0, false): ipv4_transport;
            default:    extension_piece;
        }
    }

    state udp {
        packet.extract(hdr.udp);
        verify(hdr.udp.length >= 8 && hdr.udp.length <= meta.l4_length, error.BadLength);
        transition accept;
    }

#include "options.p4"
#include "tcp.p4"
#include "icmp.p4"
}

control CheckHeader(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(
            hdr.ipv4.isValid(),
            { hdr.ipv4.version, hdr.ipv4.words, hdr.ipv4.tos, hdr.ipv4.length, hdr.ipv4.id, hdr.ipv4.fragment,
              hdr.ipv4.ttl, hdr.ipv4.proto, hdr.ipv4.src, hdr.ipv4.dst,
              hdr.ip_options32.bytes, hdr.ip_options16.bytes, hdr.ip_options8.bytes, hdr.ip_options4.bytes },
            hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

// Rewrite patches checksums. Computing them afresh would repair corrupt packets.
control KeepChecksums(inout headers_t hdr, inout metadata_t meta) {
    apply { }
}

control Deparse(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr);
    }
}
