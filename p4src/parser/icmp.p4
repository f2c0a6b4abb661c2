// The parser's states for ICMP. A query gets its id and type as ports, so that its answer has the reverse tuple.

    state icmp {
        packet.extract(hdr.icmp);
        verify(meta.l4_length >= 8, error.BadLength);
        meta.icmp_dport = PORT(hdr.icmp.type);
        // What is left for a quoted header, after the eight bytes of transport that must follow it.
        size = meta.l4_length - 16;
        transition select(meta.next_header, hdr.icmp.type) {
            (Proto.ICMP, Icmp.ECHO):                icmp_query;
            (Proto.ICMP, Icmp.ECHO_REPLY):          icmp_echo_answer;
            (Proto.ICMP, Icmp.TIMESTAMP):           icmp_query;
            (Proto.ICMP, Icmp.TIMESTAMP_REPLY):     icmp_answer;
            (Proto.ICMP, Icmp.INFO):                icmp_query;
            (Proto.ICMP, Icmp.INFO_REPLY):          icmp_answer;
            (Proto.ICMP, Icmp.MASK):                icmp_query;
            (Proto.ICMP, Icmp.MASK_REPLY):          icmp_answer;
            (Proto.ICMP, Icmp.UNREACHABLE):         icmp_error;
            (Proto.ICMP, Icmp.SOURCE_QUENCH):       icmp_error;
            (Proto.ICMP, Icmp.REDIRECT):            icmp_error;
            (Proto.ICMP, Icmp.TIME_EXCEEDED):       icmp_error;
            (Proto.ICMP, Icmp.PARAMETER_PROBLEM):   icmp_error;
            (Proto.ICMP6, Icmp.ECHO6):              icmp_query;
            (Proto.ICMP6, Icmp.ECHO_REPLY6):        icmp_answer;
            (Proto.ICMP6, Icmp.UNREACHABLE6):       icmp6_error;
            (Proto.ICMP6, Icmp.TOO_BIG6):           icmp6_error;
            (Proto.ICMP6, Icmp.TIME_EXCEEDED6):     icmp6_error;
            (Proto.ICMP6, Icmp.PARAMETER_PROBLEM6): icmp6_error;
            (Proto.ICMP6, Icmp.NEIGHBOR_SOLICIT):   solicitation;
            default:                                accept;
        }
    }

    // Only the two usual shapes: with no option, or one.
    state solicitation {
        transition select(meta.l4_length) {
            24:      solicited;
            32:      solicited_with_option;
            default: accept;
        }
    }

    state solicited {
        packet.extract(hdr.solicited);
        transition accept;
    }

    state solicited_with_option {
        packet.extract(hdr.solicited);
        packet.extract(hdr.link_option);
        transition accept;
    }

    state icmp_query {
        meta.icmp_sport = hdr.icmp.id;
        transition accept;
    }

    state icmp_echo_answer {
        meta.flow.kind = FlowKind.ANSWER;
        meta.icmp_sport = PORT(Icmp.ECHO);
        meta.icmp_dport = hdr.icmp.id;
        transition accept;
    }

    state icmp_answer {
        meta.flow.kind = FlowKind.ANSWER;
        meta.icmp_sport = PORT(hdr.icmp.type) - 1;
        meta.icmp_dport = hdr.icmp.id;
        transition accept;
    }

    // An error that quotes too little is no parser error: it finds no session, and the rules decide.
    state icmp_error {
        meta.flow.kind = FlowKind.ERROR;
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
        meta.flow.kind = FlowKind.ERROR;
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
            (_, Proto.AH, _):          quoted_authentication;
            (true, Proto.FRAGMENT, 0): quoted_fragment;
            (true, Proto.FRAGMENT, _): accept;
            (true, Proto.HOPOPTS, _):  quoted_extension;
            (true, Proto.ROUTING, _):  quoted_extension;
            (true, Proto.DSTOPTS, _):  quoted_extension;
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
        transition select(place <= size) {
            true:    quoted_whole_extension;
            default: accept;
        }
    }

    state quoted_whole_extension {
        meta.quoted_proto = (Proto) peek[31:24];
        size = size - place;
        transition quoted_piece;
    }

    state quoted_piece {
        peek = (bit<32>) (place < EXTENSION_BYTES ? place : EXTENSION_BYTES);
        packet.extract(hdr.quoted_extensions.next, (peek - 4) << 3);
        place = place - (bit<16>) peek;
        transition select(place) {
            0:       quoted_payload;
            default: quoted_piece;
        }
    }

    state quoted_transport {
        packet.extract(hdr.quoted_transport);
        transition accept;
    }
