// What a frame is, where it came from, which rule set is in force, and whether the frame is sane enough to filter.

// Each branch sets every field, so that none needs clearing first.
control Describe(in headers_t hdr, inout metadata_t meta) {
    action network(Family family, Proto proto, address_t src, address_t dst, bit<8> tos, bit<8> ttl, bit<16> length) {
        meta.flow.family = family;
        meta.route.family = family;
        meta.flow.proto = proto;
        meta.flow.src = src;
        meta.flow.dst = dst;
        meta.flow.tos = tos;
        meta.ttl = ttl;
        meta.ip_length = length;
    }

    action transport(bit<16> sport, bit<16> dport, bit<8> tcp_flags, bit<16> tcp_data, Icmp type, bit<8> code) {
        meta.flow.sport = sport;
        meta.flow.dport = dport;
        meta.flow.tcp_flags = tcp_flags;
        meta.tcp_data = tcp_data;
        meta.flow.icmp_type = type;
        meta.flow.icmp_code = code;
    }

    apply {
        if (hdr.ipv4.isValid()) {
            network(Family.INET, hdr.ipv4.proto == Proto.AH ? meta.next_header : hdr.ipv4.proto,
                    hdr.ipv4.src ++ 96w0, hdr.ipv4.dst ++ 96w0, hdr.ipv4.tos, hdr.ipv4.ttl, hdr.ipv4.length);
        } else if (hdr.ipv6.isValid()) {
            network(Family.INET6, meta.next_header, hdr.ipv6.src, hdr.ipv6.dst, hdr.ipv6.tos, hdr.ipv6.ttl,
                    hdr.ipv6.length + 40);
        } else {
            network(Family.NONE, (Proto) 0, 0, 0, 0, 0, 0);
        }
        if (hdr.tcp.isValid()) {
            transport(hdr.tcp.sport, hdr.tcp.dport, hdr.tcp.flags, meta.l4_length - BYTES(hdr.tcp), (Icmp) 0, 0);
        } else if (hdr.udp.isValid()) {
            transport(hdr.udp.sport, hdr.udp.dport, 0, 0, (Icmp) 0, 0);
        } else if (hdr.icmp.isValid()) {
            transport(meta.icmp_sport, meta.icmp_dport, 0, 0, hdr.icmp.type, hdr.icmp.code);
        } else {
            transport(0, 0, 0, 0, (Icmp) 0, 0);
        }
    }
}

control Intake(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Arrive()     arrive;
    EtherRules() ether_in;

    action use_ruleset(version_bits_t version, ruleset_mode_bits_t mode) {
        meta.ruleset = { version, unpack_ruleset_option(ruleset_mode_options(mode)), ruleset_mode_skipped(mode) };
    }

    // Changing this default action is the one write that puts a rule set, and its network, in force.
    table ruleset {
        actions = { use_ruleset; }
        default_action = use_ruleset(0, 0);
    }

    apply {
        meta.now = std.ingress_global_timestamp;
        ruleset.apply();
        if (std.ingress_port != CPU_PORT && hdr.ethernet.isValid()) {
            arrive.apply(hdr, meta, std);
            if (meta.ruleset.options.ether_in || meta.crossing.bridge != IFACE_NONE) {
                if (meta.ruleset.options.ether_in) {
                    ether_verdict_t verdict;
                    ether_in.apply(hdr, meta, meta.in_iface, meta.crossing.tag, 0, 0, verdict);
                    meta.crossing.tag = verdict.tag;
                    meta.crossing.queues = verdict.queues;
                }
                if (meta.crossing.bridge != IFACE_NONE && meta.reason == Reason.NONE && meta.in_iface != IFACE_SELF) {
                    LearnAndLookUp.apply(hdr, meta, std);
                }
            }
        } else if (hdr.transmit.isValid()) {
            // Only Deliver has work.
            meta.punt = Kind.TRANSMIT;
        } else if (hdr.inject.isValid()) {
            meta.injection = unpack_injection(hdr.inject.body);
            meta.in_iface = meta.injection.iface;
            meta.crossing = meta.injection.crossing;
            // What the controller concluded about one network must not be carried out on the next.
            if ((meta.injection.bank == 1) != meta.ruleset.options.bank) {
                meta.reason = Reason.CONGESTION;
            }
        }
    }
}

#define IS_MLD(type) ((type >= Icmp.LISTENER_QUERY && type <= Icmp.LISTENER_DONE) || type == Icmp.LISTENER_REPORT2)

// Neither end is multicast or loopback. This spares most packets the exact tests.
#define PLAINLY_UNICAST(ipv4) (ipv4.isValid() && ipv4.src < 0xe0000000 && ipv4.src >> 24 != 127 && ipv4.dst >> 24 != 127)

#define CROSSES(meta) (PER_LINK(meta) || meta.crossing.bridged != 0)

const bit<32> ALL_HOSTS = 0xe0000001;

// What no router forwards is dropped on any interface. A flaw is what only a filter minds.
control Sanity(in headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    action flawed(Reason reason) {
        meta.flaw = reason;
        meta.reason = INSPECTS(meta, meta.in_iface) ? reason : Reason.NONE;
    }

    apply {
        if (!GOING(meta)) {
            return;
        }
        if (std.parser_error != error.NoError) {
            if (std.parser_error == error.BadExtension || std.parser_error == error.StackOutOfBounds) {
                meta.reason = Reason.IP_OPTION;
            } else {
                meta.reason = Reason.SHORT;
            }
        } else if (meta.flow.family == Family.NONE) {
            // Other protocols cross like ARP, to the host or over a bridge. Behind one more tag, or LLC, a host could find IP.
            Ether type = hdr.vlan.isValid() ? hdr.vlan.type : hdr.ethernet.type;
            bool llc = (bit<16>) type < ETHER_LENGTHS && hdr.ethernet.dst != MAC_SPANNING_TREE;
            bool hides = type == Ether.VLAN || type == Ether.OUTER_VLAN || (llc && meta.crossing.bridge != IFACE_NONE);
            if (hdr.arp.isValid() || (CROSSES(meta) && !hides)) {
                meta.punt = Kind.NEIGHBOR;
            } else {
                meta.reason = Reason.NOT_IP;
            }
        } else if (std.packet_length < (bit<32>) meta.ip_length + (hdr.vlan.isValid() ? 32w18 : 32w14)
                                       + (hdr.inject.isValid() ? (bit<32>) INJECTION_BYTES : 0)) {
            meta.reason = Reason.SHORT;
        } else if (std.checksum_error == 1) {
            meta.reason = Reason.IP_CKSUM;
        } else if (!PLAINLY_UNICAST(hdr.ipv4)
                   && (is_multicast(meta.flow.family, meta.flow.src) || meta.flow.src == 0xffffffff << 96
                       || (hdr.ipv6.isValid() && (embeds_ipv4(meta.flow.src) || embeds_ipv4(meta.flow.dst)))
                       || ((is_loopback(meta.flow.family, meta.flow.src) || is_loopback(meta.flow.family, meta.flow.dst))
                           && meta.in_iface != IFACE_SELF && !meta.injection.flags.decided))) {
            meta.reason = Reason.BAD_ADDRESS;
        } else if (!meta.ruleset.options.loaded) {
            meta.reason = Reason.NO_RULES;
        } else if (hdr.tcp.isValid()) {
            // A SYN can't also end the connection. Without SYN there must be ACK or RST. FIN, PSH and URG need ACK.
            bit<8> flags = hdr.tcp.flags;
            if (flags & (TCP_SYN | TCP_ACK) == TCP_ACK && hdr.tcp.dport != 0) {
                // The usual case, in one test.
            } else if (hdr.tcp.dport == 0) {
                flawed(Reason.SHORT);
            } else if ((HAS(flags, TCP_SYN) ? HAS(flags, TCP_RST | TCP_FIN) : !HAS(flags, TCP_RST))
                       || (!HAS(flags, TCP_ACK) && HAS(flags, TCP_FIN | TCP_PSH | TCP_URG))) {
                flawed(Reason.NORMALIZE);
            }
        } else if (hdr.udp.isValid()) {
            if (hdr.udp.dport == 0) {
                flawed(Reason.SHORT);
            }
        } else if (meta.flow.proto == (meta.flow.family == Family.INET ? Proto.ICMP6 : Proto.ICMP)) {
            // The other family's ICMP would pass rules that test its type without having one.
            flawed(Reason.NORMALIZE);
        } else if (meta.flow.kind == FlowKind.FRAGMENT) {
            if (meta.ruleset.options.reassemble && meta.ruleset.options.enabled
                && !meta.injection.flags.as_is && !meta.injection.flags.decided) {
                meta.punt = Kind.FRAGMENT;
            } else if (hdr.ipv4.isValid() && HAS(hdr.ipv4.fragment, IPV4_DF) && meta.ruleset.options.modern) {
                flawed(Reason.FRAGMENT);
            }
        } else if (hdr.ipv4.isValid() && hdr.ipv4.proto == Proto.IGMP) {
            // IGMP and MLD must carry a router alert, so that needs no allow-opts.
            meta.ip_options = meta.ip_options && meta.option_kinds != ROUTER_ALERT;
            if (hdr.ipv4.dst == ALL_HOSTS && meta.ttl != 1) {
                flawed(Reason.IP_OPTION);
            }
        } else if (meta.flow.proto == Proto.ICMP6) {
            Icmp type = hdr.icmp.type;
            meta.ip_options = meta.ip_options && !(IS_MLD(type) && meta.option_kinds == ROUTER_ALERT);
            // Their hop limits prove that these come from the link itself.
            if (IS_DISCOVERY(type) && meta.ttl != 255) {
                meta.reason = Reason.NORMALIZE;
            } else if (IS_MLD(type) && (meta.ttl != 1 || !(is_link_local(Family.INET6, meta.flow.src)
                                                           || (meta.flow.src == 0 && (FROM_HOST(meta) || meta.crossing.bridge != IFACE_NONE))))) {
                flawed(Reason.IP_OPTION);
            } else if (!hdr.inject.isValid()
                       && (type == Icmp.NEIGHBOR_SOLICIT || type == Icmp.NEIGHBOR_ADVERT
                           || ((CROSSES(meta) ? IS_MLD(type) : type == Icmp.LISTENER_QUERY)
                               && is_multicast(Family.INET6, meta.flow.dst)))) {
                meta.punt = Kind.NEIGHBOR;
            }
        }
    }
}
