// The parser's states for IPv4's options and IPv6's hop-by-hop header, which every router must read.
// allow-opts lets options pass, but not those that are malformed or that pf's own machine would discard.

    state ipv4_options {
        left = (bit<8>) BYTES(hdr.ipv4) - 20;
        size = (bit<16>) left;
        meta.ip_options = true;
        transition options_piece;
    }

    state hop_by_hop {
        packet.extract(hdr.hop_by_hop);
        size = ((bit<16>) hdr.hop_by_hop.bytes[23:16] + 1) << 3;
        verify(size <= meta.l4_length, error.BadLength);
        verify(size <= 256, error.BadExtension);
        meta.next_header = (Proto) hdr.hop_by_hop.bytes[31:24];
        meta.l4_length = meta.l4_length - size;
        meta.ip_options = true;
        options = (bit<2048>) hdr.hop_by_hop.bytes;
        left = (bit<8>) (size - 2);
        size = size - 4;
        transition options_piece;
    }

    // Takes `size` more bytes into `options`.
    state options_piece {
        transition select(size) {
            128 &&& 128: options128;
            64 &&& 64:   options64;
            32 &&& 32:   options32;
            16 &&& 16:   options16;
            8 &&& 8:     options8;
            4 &&& 4:     options4;
            default:     options_walk;
        }
    }

    state options128 {
        packet.extract(hdr.ip_options128);
        options = options[1023:0] ++ hdr.ip_options128.bytes;
        size = size - 128;
        transition options_piece;
    }

    state options64 {
        packet.extract(hdr.ip_options64);
        options = options[1535:0] ++ hdr.ip_options64.bytes;
        size = size - 64;
        transition options_piece;
    }

    state options32 {
        packet.extract(hdr.ip_options32);
        options = options[1791:0] ++ hdr.ip_options32.bytes;
        size = size - 32;
        transition options_piece;
    }

    state options16 {
        packet.extract(hdr.ip_options16);
        options = options[1919:0] ++ hdr.ip_options16.bytes;
        size = size - 16;
        transition options_piece;
    }

    state options8 {
        packet.extract(hdr.ip_options8);
        options = options[1983:0] ++ hdr.ip_options8.bytes;
        size = size - 8;
        transition options_piece;
    }

    state options4 {
        packet.extract(hdr.ip_options4);
        options = options[2015:0] ++ hdr.ip_options4.bytes;
        size = size - 4;
        transition options_piece;
    }

    // The low half of `peek` is an option's type and length. Past the end they read as zero.
    state options_walk {
        peek = (bit<32>) (bit<16>) ((options[2031:0] ++ 16w0) >> left >> left >> left >> left >> left >> left >> left >> left);
        transition select(hdr.ipv6.isValid(), left, peek[15:8]) {
            (true, 0, _):  ipv6_payload;
            (true, _, 0):  option_padding;
            (true, _, _):  hop_by_hop_option;
            (false, _, 0): ipv4_payload;
            (false, _, 1): option_padding;
            default:       ipv4_option;
        }
    }

    state option_padding {
        left = left - 1;
        transition options_walk;
    }

    // A source route, loose or strict, would show the rules another destination than the real one.
    state ipv4_option {
        verify(peek[7:0] >= 2 && peek[7:0] <= left && peek[15:8] != 131 && peek[15:8] != 137, error.BadExtension);
        meta.option_kinds = meta.option_kinds | (peek[15:8] == 148 ? ROUTER_ALERT : OTHER_OPTION);
        left = left - peek[7:0];
        transition options_walk;
    }

    // The top bits of a type tell a router that doesn't know it to discard the packet. Jumbograms have them set.
    // A router alert has two bytes of data.
    state hop_by_hop_option {
        verify(left >= 2 && peek[7:0] <= left - 2 && peek[15:14] == 0 && (peek[15:8] != 5 || peek[7:0] == 2),
               error.BadExtension);
        left = left - 2 - peek[7:0];
        transition select(peek[15:8]) {
            1:       options_walk;   // padding
            default: hop_by_hop_kind;
        }
    }

    state hop_by_hop_kind {
        meta.option_kinds = meta.option_kinds | (peek[15:8] == 5 ? ROUTER_ALERT : OTHER_OPTION);
        transition options_walk;
    }
