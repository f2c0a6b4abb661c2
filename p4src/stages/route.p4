// Interfaces, routes and neighbors. controller/net/ fills these tables from net.toml, ARP and NDP.
// The first two have a second bank, so that a new network comes into force together with its rules.

// Names the interface that a frame arrived on, and takes only frames that are meant for it.
control Arrive(inout headers_t hdr, inout metadata_t meta, in bit<9> port, in bit<32> owner) {
    bit<12> vlan;

    action arrive(iface_t iface, mac_t mac) {
        meta.in_iface = iface;
        meta.route.src_mac = mac;
    }

    // Either side of a link that the host has. With no `mac`, Linux has sorted out the frames for others.
    action cross(iface_t iface, mac_t mac, iface_t wire) {
        arrive(iface, mac);
        meta.crossing.link = wire;
        meta.crossing.port = (bit<16>) port;
        meta.crossing.owner = owner;
    }

    // A key for each (port, VLAN id), with 0 for untagged frames. The host port arrives on IFACE_SELF.
    table interfaces {
        key = { meta.ruleset.options.bank: exact; port: exact; vlan: exact; }
        actions = { arrive; cross; NoAction; }
        const default_action = NoAction;
        size = 2 * 512;
    }

    apply {
        vlan = hdr.vlan.isValid() ? hdr.vlan.id : 0;
        if (!interfaces.apply().hit) {
            meta.reason = Reason.NO_INTERFACE;
        } else if (hdr.ethernet.dst != meta.route.src_mac && !HAS(hdr.ethernet.dst, MAC_GROUP) && meta.route.src_mac != 0) {
            meta.reason = Reason.NOT_FOR_US;
        }
    }
}

// Finds the way out. Forward acts on it.
control Route(inout metadata_t meta, inout standard_metadata_t std) {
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

    // With via = IFACE_NONE, this is the routing table. The firewall's own addresses, loopback, broadcast and
    // multicast are `connected` to IFACE_SELF, on the host port or else on CPU_PORT.
    // For route-to, each interface also has a `connected` default route of each family under its own id.
    table routes {
        key = { meta.ruleset.options.bank: exact; meta.route.via: exact; meta.flow.family: exact; meta.route.next_hop: lpm; }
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
            meta.route.next_hop = meta.injection.gateway;
        } else if (!meta.translated) {
            meta.route.next_hop = meta.flow.dst;
        }
        if (!PER_LINK(meta)) {
            // The pipeline routes.
        } else if (meta.injection.flags.decided) {
            meta.route.relayed = !meta.injection.flags.direct;
        } else if (meta.in_iface == IFACE_SELF) {
            // By the link that the host chose, unless a state steers it or changes its destination.
            meta.route.relayed = meta.route.via == IFACE_NONE && meta.route.next_hop == meta.flow.dst;
        } else {
            // Only an inbound route-to starts a session that goes from link to link.
            meta.route.relayed = meta.session.hosted || meta.session.lookup != Lookup.FOUND;
        }
        if (!meta.route.relayed || meta.ruleset.options.notes) {
            routes.apply();
        }
        if (meta.route.relayed) {
            meta.route.noted = meta.ruleset.options.notes && meta.in_iface != IFACE_SELF && meta.out_iface != IFACE_SELF;
            meta.out_iface = meta.in_iface == IFACE_SELF ? meta.crossing.link : IFACE_SELF;
            std.egress_spec = OTHER_SIDE(meta);
            meta.route.mtu = 0xffff;
            meta.route.next_hop = 0;
        }
    }
}

// Addresses the frame. A miss leaves the rest to the controller.
control Resolve(inout headers_t hdr, inout metadata_t meta) {
    action neighbor(mac_t mac) {
        hdr.ethernet.dst = mac;
        hdr.ethernet.src = meta.route.src_mac;
    }

    action unresolved() {
        meta.punt = Kind.TRANSMIT;
    }

    // The host behind IFACE_SELF is listed under address 0.
    table neighbors {
        key = { meta.out_iface: exact; meta.flow.family: exact; meta.route.next_hop: exact; }
        actions = { neighbor; unresolved; }
        const default_action = unresolved;
        size = 16384;
    }

    apply {
        neighbors.apply();
    }
}
