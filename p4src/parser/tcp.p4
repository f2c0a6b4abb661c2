// The parser's states for TCP. They only find the options; later stages decide whether to change them.

    state tcp {
        packet.extract(hdr.tcp);
        verify(hdr.tcp.words >= 5 && BYTES(hdr.tcp) <= meta.l4_length, error.BadLength);
        transition select(hdr.tcp.words) {
            5:       accept;
            8:       tcp_maybe_usual;
            default: tcp_options;
        }
    }

    // Most segments carry just two no-ops and a timestamp.
    state tcp_maybe_usual {
        transition select(packet.lookahead<bit<32>>()) {
            0x0101080a: tcp_usual;
            default:    tcp_options;
        }
    }

    state tcp_usual {
        packet.extract(hdr.tcp_options8);
        packet.extract(hdr.tcp_options4);
        meta.options.bytes = (bit<320>) (hdr.tcp_options8.bytes ++ hdr.tcp_options4.bytes);
        meta.options.stamp_place = STAMP_LENGTH;
        transition accept;
    }

    state tcp_options {
        left = (bit<8>) BYTES(hdr.tcp) - 20;
        transition select(left) {
            32 &&& 32: tcp_options32;
            16 &&& 16: tcp_options16;
            8 &&& 8:   tcp_options8;
            default:   tcp_options4;
        }
    }

    state tcp_options32 {
        packet.extract(hdr.tcp_options32);
        meta.options.bytes = (bit<320>) hdr.tcp_options32.bytes;
        transition tcp_options_under16;
    }

    state tcp_options16 {
        packet.extract(hdr.tcp_options16);
        meta.options.bytes = (bit<320>) hdr.tcp_options16.bytes;
        transition tcp_options_under16;
    }

    state tcp_options_under16 {
        transition select(left) {
            8 &&& 8: tcp_options8;
            4 &&& 4: tcp_options4;
            default: tcp_walk;
        }
    }

    state tcp_options8 {
        packet.extract(hdr.tcp_options8);
        meta.options.bytes = meta.options.bytes << 64 | (bit<320>) hdr.tcp_options8.bytes;
        transition select(left) {
            4 &&& 4: tcp_options4;
            default: tcp_walk;
        }
    }

    state tcp_options4 {
        packet.extract(hdr.tcp_options4);
        meta.options.bytes = meta.options.bytes << 32 | (bit<320>) hdr.tcp_options4.bytes;
        transition tcp_walk;
    }

    // Hosts differ in where they stop, so the walk never does: an end mark is padding, and no option is under 2 bytes.
    state tcp_walk {
        peek = (bit<32>) SHIFT_DOWN(meta.options.bytes ++ 32w0, left);
        transition select(left, peek) {
            (0, _):                         accept;
            (_, 0x00000000 &&& 0xfe000000): tcp_padding;
            (_, 0x00000000 &&& 0x00fe0000): tcp_too_short;
            default:                        tcp_option;
        }
    }

    state tcp_padding {
        left = left - 1;
        transition tcp_walk;
    }

    state tcp_too_short {
        left = left < 2 ? 0 : left - 2;
        transition tcp_walk;
    }

    // An option counts if enough of it is there, whatever more its length claims.
    state tcp_option {
        from = left;
        left = peek[23:16] < left ? left - peek[23:16] : 0;
        size = (bit<16>) (from - left);
        transition select(peek[31:24], size) {
            (2, 4 .. 63):  tcp_mss;
            (3, 3 .. 63):  tcp_scale;
            (5, 10 .. 63): tcp_sack;
            (8, 10 .. 63): tcp_stamp;
            default:       tcp_walk;
        }
    }

    state tcp_mss {
        meta.options.mss_ones = meta.options.mss_ones | SHIFT_UP(320w1, from - MSS_LENGTH);
        transition tcp_walk;
    }

    state tcp_stamp {
        meta.options.stamp_twice = meta.options.stamp_place != 0;
        meta.options.stamp_place = from;
        transition tcp_walk;
    }

    // Only whole blocks.
    state tcp_sack {
        meta.options.sack_twice = meta.options.sack_place != 0;
        meta.options.sack_place = from;
        meta.options.sack_length = 2 + (from - left - 2 & 0xf8);
        transition tcp_walk;
    }

    state tcp_scale {
        meta.options.scales = true;
        meta.options.shift = peek[15:8] > 14 ? 14 : peek[11:8];
        transition tcp_walk;
    }
