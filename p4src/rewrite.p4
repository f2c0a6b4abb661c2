// Applies every change that earlier stages recorded. Checksums are patched (RFC 1624), so a wrong one stays wrong.

#define PATCH(checksum, before, after) \
    hash(checksum, HashAlgorithm.csum16, 16w0, { ~checksum, ~(before), after }, 32w65536)

#define IPV4_MUTABLE (8w0 ++ hdr.ipv4.tos ++ hdr.ipv4.id ++ hdr.ipv4.fragment ++ hdr.ipv4.ttl ++ 8w0 ++ hdr.ipv4.src ++ hdr.ipv4.dst)

// One SACK block, moved into the space of the peer whose data it names.
#define UNMODULATE(block) (((block)[63:32] - offset) ++ ((block)[31:0] - offset))

control RewriteTcp(inout headers_t hdr, inout metadata_t meta) {
    apply {
        bit<384> before = hdr.tcp.seq ++ hdr.tcp.ack ++ meta.options.bytes;
        bit<320> change = 0;
        bit<8> place;

        if (meta.offsets != 0) {
            bit<32> offset = meta.offsets[31:0];
            hdr.tcp.seq = hdr.tcp.seq + meta.offsets[63:32];
            if (HAS(hdr.tcp.flags, TCP_ACK)) {
                hdr.tcp.ack = hdr.tcp.ack - offset;
            }
            if (meta.options.sack_place != 0) {
                place = meta.options.sack_place & ~PLACE_FOUND;
                bit<256> blocks = (bit<256>) SHIFT_DOWN(meta.options.bytes, place);
                blocks = blocks ^ (UNMODULATE(blocks[255:192]) ++ UNMODULATE(blocks[191:128])
                                   ++ UNMODULATE(blocks[127:64]) ++ UNMODULATE(blocks[63:0]));
                change = SHIFT_UP((bit<320>) blocks & ~SHIFT_UP(~320w0, meta.options.sack_blocks << 3), place);
            }
        }
        if (meta.stamp_change != 0) {
            change = change | SHIFT_UP((bit<320>) meta.stamp_change, meta.options.stamp_place & ~PLACE_FOUND);
        }
        if (meta.options.mss_place != 0 && HAS(hdr.tcp.flags, TCP_SYN) && POLICY_MAX_MSS(meta.edits) != 0) {
            place = meta.options.mss_place & ~PLACE_FOUND;
            bit<16> mss = (bit<16>) SHIFT_DOWN(meta.options.bytes, place);
            if (mss > POLICY_MAX_MSS(meta.edits)) {
                change = change | SHIFT_UP((bit<320>) (mss ^ POLICY_MAX_MSS(meta.edits)), place);
            }
        }

        bit<320> bytes = meta.options.bytes ^ change;
        PATCH(hdr.tcp.checksum, before, hdr.tcp.seq ++ hdr.tcp.ack ++ bytes);
        if (change != 0) {
            if (hdr.tcp_options4.isValid()) {
                hdr.tcp_options4.bytes = (bit<32>) bytes;
                bytes = bytes >> 32;
            }
            if (hdr.tcp_options8.isValid()) {
                hdr.tcp_options8.bytes = (bit<64>) bytes;
                bytes = bytes >> 64;
            }
            if (hdr.tcp_options16.isValid()) {
                hdr.tcp_options16.bytes = (bit<128>) bytes;
            }
            if (hdr.tcp_options32.isValid()) {
                hdr.tcp_options32.bytes = (bit<256>) bytes;
            }
        }
    }
}

control RewriteTransport(inout headers_t hdr, inout metadata_t meta) {
    apply {
        // The session key holds the tuple as it arrived, and a checksum covers just that tuple.
        bit<16> checksum = hdr.tcp.isValid() ? hdr.tcp.checksum : (hdr.udp.isValid() ? hdr.udp.checksum : hdr.icmp.checksum);
        bit<288> covered = ~288w0;
        if (meta.flow.proto == PROTO_ICMP) {
            covered = 128w0 ++ 16w0xffff ++ 128w0 ++ 16w0xffff;   // ICMP for IPv4 has no pseudo-header
        }
        PATCH(checksum, meta.session.key[287:0] & covered, meta.translation & covered);

        if (hdr.tcp.isValid()) {
            hdr.tcp.sport = meta.flow.sport;
            hdr.tcp.dport = meta.flow.dport;
            hdr.tcp.checksum = checksum;
        } else if (hdr.udp.isValid()) {
            hdr.udp.sport = meta.flow.sport;
            hdr.udp.dport = meta.flow.dport;
            // Zero means that there is no checksum.
            if (hdr.udp.checksum != 0) {
                hdr.udp.checksum = checksum == 0 ? 0xffff : checksum;
            }
        } else if (hdr.icmp.isValid()) {
            // Both ports of a message that is no query stay as they are, and so does the word that would be its id.
            hdr.icmp.id = hdr.icmp.id ^ meta.session.key[159:144] ^ meta.flow.sport ^ meta.session.key[15:0] ^ meta.flow.dport;
            hdr.icmp.checksum = checksum;
        }
    }
}

control Rewrite(inout headers_t hdr, inout metadata_t meta) {
    RewriteTcp()       rewrite_tcp;
    RewriteTransport() rewrite_transport;

    apply {
        if (meta.translated == 1) {
            rewrite_transport.apply(hdr, meta);
        }
        if (hdr.tcp.isValid() && ((meta.offsets | meta.stamp_change) != 0 || (meta.edits != 0 && meta.options.mss_place != 0))) {
            rewrite_tcp.apply(hdr, meta);
        }

        if (hdr.ipv6.isValid()) {
            hdr.ipv6.ttl = meta.ttl;
            hdr.ipv6.tos = meta.flow.tos;
            hdr.ipv6.src = meta.flow.src;
            hdr.ipv6.dst = meta.flow.dst;
        } else if (meta.translated == 0 && meta.edits == 0 && meta.ttl == hdr.ipv4.ttl - 1) {
            // Only the TTL falls, so the checksum rises by 0x0100, with its carry brought round.
            hdr.ipv4.ttl = meta.ttl;
            hdr.ipv4.checksum = hdr.ipv4.checksum + (hdr.ipv4.checksum >= 0xfeff ? 16w0x0101 : 16w0x0100);
        } else {
            bit<128> before = IPV4_MUTABLE;
            hdr.ipv4.ttl = meta.ttl;
            hdr.ipv4.tos = meta.flow.tos;
            hdr.ipv4.src = meta.flow.src[127:96];
            hdr.ipv4.dst = meta.flow.dst[127:96];
            if (HAS(meta.edits, POLICY_NO_DF)) {
                hdr.ipv4.fragment = hdr.ipv4.fragment & ~IPV4_DF;
            }
            // Fragments of one datagram must keep their common id.
            if (HAS(meta.edits, POLICY_RANDOM_ID) && meta.flow.kind != FLOW_FRAGMENT) {
                random(hdr.ipv4.id, 16w1, 16w0xffff);
            }
            PATCH(hdr.ipv4.checksum, before, IPV4_MUTABLE);
        }

        bit<16> type = meta.flow.family == INET ? ETHER_IPV4 : ETHER_IPV6;
        if (meta.route.vlan == 0) {
            if (hdr.vlan.isValid()) {
                hdr.vlan.setInvalid();
                hdr.ethernet.type = type;
            }
        } else {
            bit<3> prio = 0;
            if (HAS(meta.edits, POLICY_SET_PRIO)) {
                bool empty_ack = HAS(meta.flow.tcp_flags, TCP_ACK) && meta.tcp_data == 0;
                prio = empty_ack || HAS(meta.flow.tos, 0x10) ? POLICY_ACK_PRIO(meta.edits) : POLICY_PRIO(meta.edits);
                // 802.1p ranks 1 below 0.
                prio = prio < 2 ? prio ^ 1 : prio;
            }
            hdr.vlan = { prio, 0, meta.route.vlan, type };
            hdr.ethernet.type = ETHER_VLAN;
        }
    }
}
