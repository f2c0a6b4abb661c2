// The parser's states for ICMP. A query gets its id and type as ports, so that its answer has the reverse tuple.

    state icmp {
        packet.extract(hdr.icmp);
        verify(meta.l4_length >= 8, error.BadLength);
        meta.icmp_ports = (bit<32>) hdr.icmp.type;
        // What is left for a quoted header, after the eight bytes of transport that must follow it.
        size = meta.l4_length - 16;
        transition select(meta.next_header, hdr.icmp.type) {
            (PROTO_ICMP, 8):    icmp_query;    // echo
            (PROTO_ICMP, 0):    icmp_echo_answer;
            (PROTO_ICMP, 13):   icmp_query;    // timestamp
            (PROTO_ICMP, 14):   icmp_answer;
            (PROTO_ICMP, 15):   icmp_query;    // information
            (PROTO_ICMP, 16):   icmp_answer;
            (PROTO_ICMP, 17):   icmp_query;    // address mask
            (PROTO_ICMP, 18):   icmp_answer;
            (PROTO_ICMP, 3):    icmp_error;    // unreachable
            (PROTO_ICMP, 4):    icmp_error;    // source quench
            (PROTO_ICMP, 5):    icmp_error;    // redirect
            (PROTO_ICMP, 11):   icmp_error;    // time exceeded
            (PROTO_ICMP, 12):   icmp_error;    // parameter problem
            (PROTO_ICMP6, 128): icmp_query;
            (PROTO_ICMP6, 129): icmp_answer;
            (PROTO_ICMP6, 1):   icmp6_error;   // unreachable
            (PROTO_ICMP6, 2):   icmp6_error;   // too big
            (PROTO_ICMP6, 3):   icmp6_error;   // time exceeded
            (PROTO_ICMP6, 4):   icmp6_error;   // parameter problem
            default:            accept;
        }
    }

    state icmp_query {
        meta.icmp_ports = hdr.icmp.id ++ (bit<16>) hdr.icmp.type;
        transition accept;
    }

    state icmp_echo_answer {
        meta.flow.kind = FLOW_ANSWER;
        meta.icmp_ports = 16w8 ++ hdr.icmp.id;
        transition accept;
    }

    state icmp_answer {
        meta.flow.kind = FLOW_ANSWER;
        meta.icmp_ports = ((bit<16>) hdr.icmp.type - 1) ++ hdr.icmp.id;
        transition accept;
    }

    // An error that quotes too little is no parser error: it finds no session, and the rules decide.
    state icmp_error {
        meta.flow.kind = FLOW_ERROR;
        transition select(meta.l4_length >= 16 + 20) {
            true:    quoted_ipv4;
            default: accept;
        }
    }

    state quoted_ipv4 {
        packet.extract(hdr.quoted_ipv4);
        peek = (bit<32>) hdr.quoted_ipv4.words << 2;
        transition select(peek >= 20 && peek <= (bit<32>) size && hdr.quoted_ipv4.fragment[12:0] == 0) {
            true:    quoted_ipv4_options;
            default: accept;
        }
    }

    state quoted_ipv4_options {
        packet.extract(hdr.quoted_ipv4_options, (peek - 20) << 3);
        meta.quoted_proto = hdr.quoted_ipv4.proto;
        size = size - (bit<16>) peek;
        transition quoted_payload;
    }

    state icmp6_error {
        meta.flow.kind = FLOW_ERROR;
        transition select(meta.l4_length >= 16 + 40) {
            true:    quoted_ipv6;
            default: accept;
        }
    }

    state quoted_ipv6 {
        packet.extract(hdr.quoted_ipv6);
        meta.quoted_proto = hdr.quoted_ipv6.next_header;
        size = size - 40;
        transition quoted_payload;
    }

    state quoted_payload {
        peek = packet.lookahead<bit<32>>();
        place = ((bit<16>) peek[23:16] + 1) << 3;
        transition select(hdr.quoted_ipv6.isValid(), meta.quoted_proto, peek[15:3]) {
            (_, PROTO_AH, _):          quoted_authentication;
            (true, PROTO_FRAGMENT, 0): quoted_fragment;
            (true, PROTO_FRAGMENT, _): accept;
            (true, PROTO_HOPOPTS, _):  quoted_extension;
            (true, PROTO_ROUTING, _):  quoted_extension;
            (true, PROTO_DSTOPTS, _):  quoted_extension;
            default:                   quoted_transport;
        }
    }

    state quoted_authentication {
        place = ((bit<16>) peek[23:16] + 2) << 2;
        transition quoted_extension;
    }

    state quoted_fragment {
        place = 8;
        transition quoted_extension;
    }

    // `place` is where the next header starts.
    state quoted_extension {
        transition select(place <= size && place <= 256) {
            true:    quoted_whole_extension;
            default: accept;
        }
    }

    state quoted_whole_extension {
        packet.extract(hdr.quoted_extensions.next, (bit<32>) (place - 4) << 3);
        meta.quoted_proto = peek[31:24];
        size = size - place;
        transition quoted_payload;
    }

    state quoted_transport {
        packet.extract(hdr.quoted_transport);
        transition accept;
    }
