// The parser's states for TCP. They only find the options; later stages decide whether to change them.

    state tcp {
        packet.extract(hdr.tcp);
        verify(hdr.tcp.words >= 5 && BYTES(hdr.tcp) <= meta.l4_length && hdr.tcp.dport != 0, error.BadLength);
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

    // Past the end, `peek` reads as the end-of-options mark.
    state tcp_walk {
        peek = (bit<32>) SHIFT_DOWN(meta.options.bytes ++ 32w0, left);
        transition select(peek) {
            0x00000000 &&& 0xff000000: accept;
            0x01000000 &&& 0xff000000: tcp_no_op;
            0x00000000 &&& 0x00fe0000: accept;   // a length below 2 ends the walk, as it does on a host
            default:                   tcp_option;
        }
    }

    state tcp_no_op {
        left = left - 1;
        transition tcp_walk;
    }

    state tcp_option {
        // An option that runs past the end takes `left` below zero.
        size = (bit<16>) left - (bit<16>) peek[23:16];
        left = (bit<8>) size;
        transition select(size, peek) {
            (0x8000 &&& 0x8000, _):         accept;
            (_, 0x02040000 &&& 0xffff0000): tcp_mss;
            (_, 0x03030000 &&& 0xffff0000): tcp_scale;
            (_, 0x080a0000 &&& 0xffff0000): tcp_stamp;
            (_, 0x05020000 &&& 0xff070000): tcp_sack;
            default:                        tcp_walk;
        }
    }

    // A second copy of an option would escape its rewriting.
    state tcp_mss {
        verify(meta.options.mss_place == 0, error.BadOption);
        meta.options.mss_place = left + MSS_LENGTH;
        transition tcp_walk;
    }

    state tcp_stamp {
        verify(meta.options.stamp_place == 0, error.BadOption);
        meta.options.stamp_place = left + STAMP_LENGTH;
        transition tcp_walk;
    }

    state tcp_sack {
        verify(meta.options.sack_place == 0, error.BadOption);
        meta.options.sack_place = left + peek[23:16];
        meta.options.sack_length = peek[23:16];
        transition tcp_walk;
    }

    state tcp_scale {
        meta.options.scales = true;
        meta.options.shift = peek[15:8] > 14 ? 14 : peek[11:8];
        transition tcp_walk;
    }
