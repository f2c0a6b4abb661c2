// af-to: between IPv4 and IPv6, by RFC 7915. The controller translates ICMP errors, and cuts packets up.

#define MAY_FRAGMENT(hdr, meta) (!HAS(hdr.ipv4.fragment, IPV4_DF) || meta.edits.no_df)
#define IS_UNFORWARDABLE(family, address) (is_martian(family, address) || is_link_local(family, address))

// What Forward must test in another way. From here on, `route.mtu` is for the packet as it came.
control ForwardAcrossFamilies(in headers_t hdr, inout metadata_t meta) {
    apply {
        if (meta.out_iface == IFACE_SELF) {
            // It would reach the firewall past the rules for its new family.
            meta.out_iface = IFACE_NONE;
        } else if (IS_UNFORWARDABLE(meta.flow.family, meta.flow.src) || IS_UNFORWARDABLE(meta.route.family, meta.flow.dst)) {
            meta.reason = Reason.BAD_ADDRESS;
        } else if (meta.saw_routing || (hdr.ipv4.isValid() && meta.route.mtu < IPV6_MIN_MTU)) {
            meta.reason = Reason.TRANSLATE;
        }
        bit<16> mtu = meta.route.mtu;
        // No router will cut it up later, and its sender would not listen to one.
        if (hdr.ipv4.isValid() && MAY_FRAGMENT(hdr, meta)) {
            mtu = IPV6_MIN_MTU;
        }
        meta.route.mtu = mtu + (meta.ip_length - meta.l4_length) - (hdr.ipv4.isValid() ? 16w40 : 16w20);
    }
}

// What ICMP's checksum covers of an echo with this tuple. Only ICMPv6 has a pseudo-header.
bit<320> echo_words(in key_t key, in bit<16> length) {
    bool answer = key.kind == FlowKind.ANSWER;
    bit<16> id = answer ? key.dport : key.sport;
    if (key.family == Family.INET) {
        return (bit<320>) ((bit<8>) (answer ? Icmp.ECHO_REPLY : Icmp.ECHO) ++ 8w0 ++ id);
    }
    return key.src ++ key.dst ++ length ++ 8w0 ++ (bit<8>) key.proto ++ (bit<8>) (answer ? Icmp.ECHO_REPLY6 : Icmp.ECHO6) ++ 8w0 ++ id;
}

control ChangeEcho(inout icmp_h icmp, in key_t from, in key_t to, in bit<16> length) {
    apply {
        bit<320> before = echo_words(from, length);
        bit<320> after = echo_words(to, length);
        icmp.type = (Icmp) (bit<8>) (after >> 24);
        icmp.id = (bit<16>) after;
        hash(icmp.checksum, HashAlgorithm.csum16, 16w0, PATCHED(icmp.checksum, before, after), 32w65536);
    }
}

// Replaces the IP header, with all its options and extension headers. A `fragment_size` sends it by the controller.
control ChangeFamily(inout headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    apply {
        key_t to = meta.translation;
        bool reassembled = meta.injection.fragment_size != 0;
        if (hdr.ipv4.isValid()) {
            // UDP may lack a checksum only in IPv4.
            if (reassembled || EXCEEDS_MTU(meta, std) || (hdr.udp.isValid() && hdr.udp.checksum == 0)) {
                meta.injection.fragment_size = IPV6_MIN_MTU;
            }
            hdr.ipv4.setInvalid();
            hdr.ipv6 = { 6, meta.flow.tos, 0, meta.l4_length, to.proto, meta.ttl, to.src, to.dst };
        } else {
            bit<16> length = meta.l4_length + 20;
            bit<16> segment = length - (bit<16>) MORE_PAYLOAD(std);
            // Routers may cut up what its sender could not make smaller. pf sets DF on all, which the smallest can bear.
            bool cuttable = reassembled || (segment > IPV4_MIN_MTU && segment <= IPV6_MIN_MTU - 20);
            if (reassembled) {
                meta.injection.fragment_size = meta.injection.fragment_size - 28;
            }
            hdr.ipv6.setInvalid();
            hdr.ipv4 = {
                4, 5, meta.flow.tos, length, 0, cuttable ? 0 : IPV4_DF, meta.ttl, to.proto, 0,
                (bit<32>) (to.src >> 96), (bit<32>) (to.dst >> 96)
            };
            random(hdr.ipv4.id, 16w1, 16w0xffff);
            hash(hdr.ipv4.checksum, HashAlgorithm.csum16, 16w0,
                 { 16w0x4500 ++ length ++ 8w0 ++ (bit<8>) to.proto ++ IPV4_MUTABLE(hdr.ipv4) }, 32w65536);
        }
        hdr.hop_by_hop.setInvalid();
        hdr.ip_options128.setInvalid();
        hdr.ip_options64.setInvalid();
        hdr.ip_options32.setInvalid();
        hdr.ip_options16.setInvalid();
        hdr.ip_options8.setInvalid();
        hdr.ip_options4.setInvalid();
        if (hdr.extensions[0].isValid()) {
            hdr.extensions.pop_front((int) EXTENSIONS);
        }
        if (!hdr.vlan.isValid()) {
            hdr.ethernet.type = to.family == Family.INET ? Ether.IPV4 : Ether.IPV6;
        }
    }
}
