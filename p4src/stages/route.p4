// Interfaces, routes and neighbors. controller/net/ fills these tables from net.toml, ARP and NDP.
// The first two have a second bank, so that a new network comes into force together with its rules.

// Names the interface that a frame arrived on, and takes only frames that are meant for it.
control Arrive(inout headers_t hdr, inout metadata_t meta, in bit<9> port) {
    bit<12> vlan;

    action arrive(iface_t iface, mac_t mac) {
        meta.in_iface = iface;
        meta.route.src_mac = mac;
    }

    // A key for each (port, VLAN id), with 0 for untagged frames. The host port arrives on IFACE_SELF.
    table interfaces {
        key = { meta.ruleset.options.bank: exact; port: exact; vlan: exact; }
        actions = { arrive; NoAction; }
        const default_action = NoAction;
        size = 2 * 512;
    }

    apply {
        vlan = hdr.vlan.isValid() ? hdr.vlan.id : 0;
        if (!interfaces.apply().hit) {
            meta.reason = Reason.NO_INTERFACE;
        } else if (hdr.ethernet.dst != meta.route.src_mac && !HAS(hdr.ethernet.dst, MAC_GROUP)) {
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
        routes.apply();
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
