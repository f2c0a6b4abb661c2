// What a frame is, where it came from, which rule set is in force, and whether the frame is sane enough to filter.

// Each branch sets every field, so that none needs clearing first.
control Describe(in headers_t hdr, inout metadata_t meta) {
    action network(bit<8> family, bit<8> proto, address_t src, address_t dst, bit<8> tos, bit<8> ttl, bit<16> length) {
        meta.flow.family = family;
        meta.flow.proto = proto;
        meta.flow.src = src;
        meta.flow.dst = dst;
        meta.flow.tos = tos;
        meta.ttl = ttl;
        meta.ip_length = length;
    }

    action transport(bit<16> sport, bit<16> dport, bit<8> tcp_flags, bit<16> tcp_data, bit<16> icmp) {
        meta.flow.sport = sport;
        meta.flow.dport = dport;
        meta.flow.tcp_flags = tcp_flags;
        meta.tcp_data = tcp_data;
        meta.flow.icmp = icmp;
    }

    apply {
        if (hdr.ipv4.isValid()) {
            network(INET, hdr.ipv4.proto == PROTO_AH ? meta.next_header : hdr.ipv4.proto,
                    hdr.ipv4.src ++ 96w0, hdr.ipv4.dst ++ 96w0, hdr.ipv4.tos, hdr.ipv4.ttl, hdr.ipv4.length);
        } else if (hdr.ipv6.isValid()) {
            network(INET6, meta.next_header, hdr.ipv6.src, hdr.ipv6.dst, hdr.ipv6.tos, hdr.ipv6.ttl,
                    hdr.ipv6.length + 40);
        } else {
            network(0, 0, 0, 0, 0, 0, 0);
        }
        if (hdr.tcp.isValid()) {
            transport(hdr.tcp.sport, hdr.tcp.dport, hdr.tcp.flags, meta.l4_length - BYTES(hdr.tcp), 0);
        } else if (hdr.udp.isValid()) {
            transport(hdr.udp.sport, hdr.udp.dport, 0, 0, 0);
        } else if (hdr.icmp.isValid()) {
            transport(meta.icmp_ports[31:16], meta.icmp_ports[15:0], 0, 0, hdr.icmp.type ++ hdr.icmp.code);
        } else {
            transport(0, 0, 0, 0, 0);
        }
    }
}

control Intake(inout headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    Arrive() arrive;

    action use_ruleset(bit<16> version, bit<8> options) {
        meta.ruleset.version = version;
        meta.ruleset.options = options;
        meta.ruleset.bank = options & RULESET_BANK;
    }

    // Changing this default action is the one write that puts a rule set, and its network, in force.
    table ruleset {
        actions = { use_ruleset; }
        default_action = use_ruleset(0, 0);
    }

    apply {
        meta.now = std.ingress_global_timestamp;
        ruleset.apply();
        if (hdr.inject.isValid()) {
            meta.in_iface = hdr.inject.iface;
            meta.inject_flags = hdr.inject.flags;
            // What the controller concluded about one network must not be carried out on the next.
            if (hdr.inject.flags & INJECT_BANK != meta.ruleset.bank) {
                meta.reason = REASON_CONGESTION;
            }
        } else if (hdr.ethernet.isValid()) {
            arrive.apply(hdr, meta, std.ingress_port);
        }
    }
}

#define IS_DISCOVERY(icmp6_type) (icmp6_type >= 133 && icmp6_type <= 137)
#define IS_MLD(icmp6_type)       ((icmp6_type >= 130 && icmp6_type <= 132) || icmp6_type == 143)
#define PLAINLY_UNICAST \
    (hdr.ipv4.isValid() && hdr.ipv4.src < 0xe0000000 && hdr.ipv4.src[31:24] != 127 && hdr.ipv4.dst[31:24] != 127)

control Sanity(in headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    apply {
        if (std.parser_error != error.NoError) {
            if (std.parser_error == error.BadOption) {
                meta.reason = REASON_NORMALIZE;
            } else if (std.parser_error == error.BadExtension || std.parser_error == error.StackOutOfBounds) {
                meta.reason = REASON_IP_OPTION;
            } else {
                meta.reason = REASON_SHORT;
            }
        } else if (meta.flow.family == 0) {
            if ((hdr.vlan.isValid() ? hdr.vlan.type : hdr.ethernet.type) == ETHER_ARP) {
                meta.punt = PUNT_NEIGHBOR;
            } else {
                meta.reason = REASON_NOT_IP;
            }
        } else if (std.packet_length < (bit<32>) meta.ip_length + (hdr.vlan.isValid() ? 32w18 : 32w14)
                                       + (hdr.inject.isValid() ? (bit<32>) hdr.inject.minSizeInBytes() : 0)) {
            meta.reason = REASON_SHORT;
        } else if (std.checksum_error == 1) {
            meta.reason = REASON_IP_CKSUM;
        } else if (!PLAINLY_UNICAST
                   && (is_multicast(meta.flow.family, meta.flow.src) || meta.flow.src == 0xffffffff << 96
                       || (hdr.ipv6.isValid() && (embeds_ipv4(meta.flow.src) || embeds_ipv4(meta.flow.dst)))
                       || ((is_loopback(meta.flow.family, meta.flow.src) || is_loopback(meta.flow.family, meta.flow.dst))
                           && meta.in_iface != IFACE_SELF && !DECIDED))) {
            meta.reason = REASON_BAD_ADDRESS;
        } else if (!HAS(meta.ruleset.options, RULESET_LOADED)) {
            meta.reason = REASON_NO_RULES;
        } else if (hdr.tcp.isValid()) {
            // A SYN can't also end the connection. Without SYN there must be ACK or RST. FIN, PSH and URG need ACK.
            bit<8> flags = hdr.tcp.flags;
            if (flags & (TCP_SYN | TCP_ACK) != TCP_ACK
                && ((HAS(flags, TCP_SYN) ? HAS(flags, TCP_RST | TCP_FIN) : !HAS(flags, TCP_ACK | TCP_RST))
                    || (!HAS(flags, TCP_ACK) && HAS(flags, TCP_FIN | TCP_PSH | TCP_URG)))) {
                meta.reason = HAS(meta.ruleset.options, RULESET_ENABLED) ? REASON_NORMALIZE : REASON_NONE;
            }
        } else if (meta.flow.proto == (meta.flow.family == INET ? PROTO_ICMP6 : PROTO_ICMP)) {
            // The other family's ICMP would pass rules that test its type without having one.
            meta.reason = REASON_NORMALIZE;
        } else if (meta.flow.kind == FLOW_FRAGMENT) {
            if (HAS(meta.ruleset.options, RULESET_REASSEMBLE) && HAS(meta.ruleset.options, RULESET_ENABLED)
                && !HAS(meta.inject_flags, INJECT_AS_IS | INJECT_DECIDED)) {
                meta.punt = PUNT_FRAGMENT;
            } else if (hdr.ipv4.isValid() && HAS(hdr.ipv4.fragment, IPV4_DF)
                       && HAS(meta.ruleset.options, RULESET_NO_DF_FRAGMENTS)) {
                meta.reason = REASON_FRAGMENT;
            }
        } else if (meta.flow.proto == PROTO_ICMP6) {
            // Their hop limits prove that these come from the link itself.
            bit<8> type = hdr.icmp.type;
            if (IS_DISCOVERY(type) && meta.ttl != 255) {
                meta.reason = REASON_NORMALIZE;
            } else if (IS_MLD(type) && (meta.ttl != 1 || !is_link_local(INET6, meta.flow.src))) {
                meta.reason = REASON_IP_OPTION;
            } else if ((type == 135 || type == 136) && !hdr.inject.isValid()) {
                meta.punt = PUNT_NEIGHBOR;
            }
        }
    }
}
