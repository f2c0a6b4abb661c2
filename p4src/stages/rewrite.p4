// Applies every change that earlier stages recorded. Checksums are patched (RFC 1624), so a wrong one stays wrong.

#define ADDRESSES(key)   (key.src ++ key.dst)
#define PORTS(key)       (key.sport ++ key.dport)

// One SACK block, moved into the space of the peer whose data it names.
bit<64> unmodulate(in bit<64> block, in bit<32> offset) {
    return ((bit<32>) (block >> 32) - offset) ++ ((bit<32>) block - offset);
}

// The bits to flip so that no 16-bit value in `bytes` is over `most`. `ones` has the lowest bit of each value.
// All are compared at once: one that is too large carries into the bit above it.
bit<320> clamping(in bit<320> bytes, in bit<320> ones, in bit<16> most) {
    bit<320> values = (ones << 16) - ones;
    bit<320> limits = ones * (bit<320>) most;
    bit<320> carries = ((bytes & values) + (values - limits)) & (ones << 16);
    return (bytes ^ limits) & (carries - (carries >> 16));
}

// Either side's filter clears the bits that mean nothing.
#define NORMALIZES(meta) (INSPECTS(meta, meta.in_iface) || INSPECTS(meta, meta.out_iface))

#define TCP_MUTABLE(tcp) (tcp.seq ++ tcp.ack ++ 4w0 ++ tcp.reserved ++ 8w0 ++ tcp.urgent)

control RewriteTcp(inout headers_t hdr, in metadata_t meta, in tcp_options_t options, in edits_t edits) {
    apply {
        bit<416> before = TCP_MUTABLE(hdr.tcp) ++ options.bytes;
        bit<320> change = 0;

        if (hdr.tcp.reserved != 0 || hdr.tcp.urgent != 0) {
            if (NORMALIZES(meta)) {
                hdr.tcp.reserved = meta.ruleset.options.modern ? 0 : hdr.tcp.reserved & TCP_AE;
                hdr.tcp.urgent = HAS(hdr.tcp.flags, TCP_URG) ? hdr.tcp.urgent : 0;
            }
        }
        if (edits.seq_offset != 0 || edits.ack_offset != 0) {
            bit<32> offset = edits.ack_offset;
            hdr.tcp.seq = hdr.tcp.seq + edits.seq_offset;
            if (HAS(hdr.tcp.flags, TCP_ACK)) {
                hdr.tcp.ack = hdr.tcp.ack - offset;
            }
            if (options.sack_place != 0) {
                bit<8> after = options.sack_place - options.sack_length;   // the bytes that follow the option
                bit<256> blocks = (bit<256>) SHIFT_DOWN(options.bytes, after);
                blocks = blocks ^ (unmodulate((bit<64>) (blocks >> 192), offset) ++ unmodulate((bit<64>) (blocks >> 128), offset)
                                   ++ unmodulate((bit<64>) (blocks >> 64), offset) ++ unmodulate((bit<64>) blocks, offset));
                change = SHIFT_UP((bit<320>) blocks & ~SHIFT_UP(~320w0, options.sack_length - 2), after);
            }
        }
        if (edits.stamp_change != 0) {
            change = change | SHIFT_UP((bit<320>) edits.stamp_change, options.stamp_place - STAMP_LENGTH);
        }
        if (options.mss_ones != 0 && edits.max_mss != 0) {
            change = change | clamping(options.bytes, options.mss_ones, edits.max_mss);
        }

        bit<320> bytes = options.bytes ^ change;
        hash(hdr.tcp.checksum, HashAlgorithm.csum16, 16w0,
             PATCHED(hdr.tcp.checksum, before, TCP_MUTABLE(hdr.tcp) ++ bytes), 32w65536);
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

control RewriteTransport(inout headers_t hdr, in key_t from, in key_t to) {
    apply {
        bit<16> checksum = hdr.tcp.isValid() ? hdr.tcp.checksum : (hdr.udp.isValid() ? hdr.udp.checksum : hdr.icmp.checksum);
        // ICMP for IPv4 has no pseudo-header.
        bit<288> covered = from.proto == Proto.ICMP ? 288w0xffffffff : ~288w0;
        hash(checksum, HashAlgorithm.csum16, 16w0,
             PATCHED(checksum, (ADDRESSES(from) ++ PORTS(from)) & covered, (ADDRESSES(to) ++ PORTS(to)) & covered), 32w65536);

        if (hdr.tcp.isValid()) {
            hdr.tcp.sport = to.sport;
            hdr.tcp.dport = to.dport;
            hdr.tcp.checksum = checksum;
        } else if (hdr.udp.isValid()) {
            hdr.udp.sport = to.sport;
            hdr.udp.dport = to.dport;
            // Zero means that there is no checksum.
            if (hdr.udp.checksum != 0) {
                hdr.udp.checksum = checksum == 0 ? 0xffff : checksum;
            }
        } else if (hdr.icmp.isValid()) {
            // Both ports of a message that is no query stay as they are, and so does the word that would be its id.
            hdr.icmp.id = hdr.icmp.id ^ from.sport ^ to.sport ^ from.dport ^ to.dport;
            hdr.icmp.checksum = checksum;
        }
    }
}

// Gives the frame this tag, or with 0 none.
control Retag(inout headers_t hdr, in bit<12> vlan, in bit<3> prio) {
    apply {
        Ether type = hdr.ipv4.isValid() ? Ether.IPV4 : Ether.IPV6;
        if (vlan != 0) {
            hdr.vlan = { prio, 0, vlan, type };
            hdr.ethernet.type = Ether.VLAN;
        } else if (hdr.vlan.isValid()) {
            hdr.vlan.setInvalid();
            hdr.ethernet.type = type;
        }
    }
}

control Rewrite(inout headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    apply {
        if (!GOING(meta)) {
            return;
        }
        if (meta.translated) {
            if (!CHANGES_FAMILY(meta)) {
                RewriteTransport.apply(hdr, meta.session.key, meta.translation);
            } else {
                if (hdr.icmp.isValid()) {
                    ChangeEcho.apply(hdr.icmp, meta.session.key, meta.translation, meta.l4_length);
                } else {
                    RewriteTransport.apply(hdr, meta.session.key, meta.translation);
                }
                ChangeFamily.apply(hdr, meta, std);
            }
        }
        if (hdr.tcp.isValid() && (meta.edits.seq_offset != 0 || meta.edits.ack_offset != 0 || meta.edits.stamp_change != 0
                                  || (meta.edits.max_mss != 0 && meta.options.mss_ones != 0)
                                  || hdr.tcp.reserved != 0 || hdr.tcp.urgent != 0)) {
            RewriteTcp.apply(hdr, meta, meta.options, meta.edits);
        }

        if (hdr.ipv6.isValid()) {
            hdr.ipv6.ttl = meta.ttl;
            hdr.ipv6.tos = meta.flow.tos;
            hdr.ipv6.src = meta.flow.src;
            hdr.ipv6.dst = meta.flow.dst;
        } else if (!meta.translated && !meta.edits.scrubbed && meta.ttl == hdr.ipv4.ttl - 1
                   && !HAS(hdr.ipv4.fragment, IPV4_RESERVED)) {
            // Only the TTL falls, so the checksum rises by 0x0100, with its carry brought round.
            hdr.ipv4.ttl = meta.ttl;
            hdr.ipv4.checksum = hdr.ipv4.checksum + (hdr.ipv4.checksum >= 0xfeff ? 16w0x0101 : 16w0x0100);
        } else {
            bit<128> before = IPV4_MUTABLE(hdr.ipv4);
            hdr.ipv4.ttl = meta.ttl;
            hdr.ipv4.tos = meta.flow.tos;
            hdr.ipv4.src = (bit<32>) (meta.flow.src >> 96);
            hdr.ipv4.dst = (bit<32>) (meta.flow.dst >> 96);
            if (HAS(hdr.ipv4.fragment, IPV4_RESERVED)) {
                if (NORMALIZES(meta)) {
                    hdr.ipv4.fragment = hdr.ipv4.fragment & ~IPV4_RESERVED;
                }
            }
            if (meta.edits.no_df) {
                hdr.ipv4.fragment = hdr.ipv4.fragment & ~IPV4_DF;
            }
            // Fragments of one datagram must keep their common id.
            if (meta.edits.random_id && meta.flow.kind != FlowKind.FRAGMENT) {
                random(hdr.ipv4.id, 16w1, 16w0xffff);
            }
            hash(hdr.ipv4.checksum, HashAlgorithm.csum16, 16w0, PATCHED(hdr.ipv4.checksum, before, IPV4_MUTABLE(hdr.ipv4)), 32w65536);
        }

        if ((meta.route.vlan != 0 || hdr.vlan.isValid()) && (!meta.route.relayed || (meta.edits.set_prio && hdr.vlan.isValid()))) {
            bit<3> prio = 0;
            if (meta.edits.set_prio) {
                prio = PRIO(meta);
                // 802.1p ranks 1 below 0.
                prio = prio < 2 ? prio ^ 1 : prio;
            }
            Retag.apply(hdr, meta.route.relayed ? hdr.vlan.id : meta.route.vlan, prio);
        }
    }
}
