// Routes and neighbors. controller/net/ fills these tables from net.toml, ARP and NDP.
// The routes have a second bank, so that a new network comes into force together with its rules.

// Finds the way out. Forward acts on it.
control Route(in headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action connected(iface_t iface, bit<9> port, bit<12> vlan, mac_t mac, bit<16> mtu) {
        meta.out_iface = iface;
        std.egress_spec = port;
        meta.route.vlan = vlan;
        meta.route.src_mac = mac;
        meta.route.mtu = mtu;
    }

    action gateway(iface_t iface, bit<9> port, bit<12> vlan, mac_t mac, bit<16> mtu, address_t next_hop) {
        connected(iface, port, vlan, mac, mtu);
        meta.route.next_hop = next_hop;
    }

    action unreachable() {
        meta.out_iface = IFACE_NONE;
    }

    // With via = IFACE_NONE, these are the routing tables. In each, the firewall's own addresses, loopback, broadcast and
    // multicast are `connected` to IFACE_SELF, on the host port or else on CPU_PORT. A bridge has NO_PORT.
    // For route-to, each interface also has a `connected` default route of each family under its own id, in table 0.
    table routes {
        key = {
            meta.ruleset.options.bank: exact; meta.route.via: exact; meta.route.rtable: exact; meta.route.family: exact;
            meta.route.next_hop: lpm;
        }
        actions = { connected; gateway; unreachable; }
        const default_action = unreachable;
        size = 2 * 65536;
    }

    apply {
        if (!GOING(meta)) {
            return;
        }
        if (meta.injection.flags.decided && meta.injection.gateway != 0) {
            meta.route.via = meta.injection.via;
            meta.route.rtable = meta.injection.rtable;
            meta.route.next_hop = meta.injection.gateway;
        } else if (!meta.translated) {
            meta.route.next_hop = meta.flow.dst;
        }
        if (!PER_LINK(meta) && meta.crossing.bridged == 0) {
            // The pipeline routes.
        } else if (CHANGES_FAMILY(meta)) {
            // No bridge or host could take it on.
        } else if (meta.injection.flags.decided) {
            meta.route.relayed = !meta.injection.flags.direct;
        } else if (meta.crossing.bridged != 0) {
            meta.route.relayed = !meta.route.steered;
        } else if (meta.in_iface == IFACE_SELF) {
            // By the link that the host chose, unless a state steers it or changes its destination.
            meta.route.relayed = meta.route.via == IFACE_NONE && meta.route.next_hop == meta.flow.dst;
        } else {
            // Only an inbound route-to, rtable or af-to starts a session that goes from link to link.
            meta.route.relayed = meta.session.hosted || (meta.session.lookup != Lookup.FOUND && meta.route.rtable == 0);
        }
        if (!meta.route.relayed || meta.ruleset.options.notes) {
            routes.apply();
        }
        if (!PER_LINK(meta) && !meta.route.relayed) {
            // That is its way.
        } else if (!meta.route.relayed && (meta.route.rtable == 0 || meta.out_iface != IFACE_SELF)) {
            if (meta.in_iface != IFACE_SELF && !hdr.inject.isValid()
                && !HAS(meta.route.forwards >> (bit<8>) meta.route.family, 1)) {
                meta.out_iface = IFACE_NONE;
            }
        } else {
            meta.route.relayed = true;
            meta.route.mtu = 0xffff;
            meta.route.next_hop = 0;
            if (PER_LINK(meta)) {
                // A bridge of the host's passes on broadcasts too.
                bool passed_on = meta.out_iface != IFACE_SELF
                                 || (meta.crossing.bridge != IFACE_NONE && HAS(hdr.ethernet.dst, MAC_GROUP));
                meta.route.noted = meta.ruleset.options.notes && meta.in_iface != IFACE_SELF && passed_on;
                meta.out_iface = meta.in_iface == IFACE_SELF ? meta.crossing.link : IFACE_SELF;
                std.egress_spec = OTHER_SIDE(meta);
            } else {
                meta.out_iface = meta.crossing.bridge;
                std.egress_spec = NO_PORT;
            }
        }
    }
}

// Addresses the frame. A miss leaves the rest to the controller.
control Resolve(inout headers_t hdr, inout metadata_t meta) {
    action neighbor(mac_t mac) {
        hdr.ethernet.dst = mac;
        hdr.ethernet.src = meta.route.src_mac;
    }

    // The host behind IFACE_SELF is listed under address 0.
    table neighbors {
        key = { meta.out_iface: exact; meta.route.family: exact; meta.route.next_hop: exact; }
        actions = { neighbor; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        if (neighbors.apply().miss) {
            if (meta.route.dst_mac != 0) {
                neighbor(meta.route.dst_mac);
            } else {
                meta.punt = Kind.TRANSMIT;
            }
        }
    }
}
