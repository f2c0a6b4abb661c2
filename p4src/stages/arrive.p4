// Names the interface that a frame arrived on, and takes only frames that are meant for it, or for its bridge.
// controller/net/routing.py fills the tables, which have two banks as the routes do.

control Arrive(in headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<12> vlan;

    action arrive(iface_t iface, mac_t mac) {
        meta.in_iface = iface;
        meta.route.src_mac = mac;
    }

    // Either side of a link that the host has. With no `mac`, Linux has sorted out the frames for others.
    action cross(iface_t iface, mac_t mac, iface_t wire, bit<8> forwards) {
        arrive(iface, mac);
        meta.crossing.link = wire;
        meta.crossing.port = (bit<16>) std.ingress_port;
        meta.crossing.owner = OWNER(std);
        meta.route.forwards = forwards;
    }

    // A key for each (port, VLAN id), with 0 for untagged frames. The host port arrives on IFACE_SELF.
    table interfaces {
        key = { meta.ruleset.options.bank: exact; std.ingress_port: exact; vlan: exact; }
        actions = { arrive; cross; NoAction; }
        const default_action = NoAction;
        size = 2 * 512;
    }

    // `mac` is the bridge's, or 0 if it has no addresses. `peer` is its other member, if it has just two.
    action join(iface_t iface, iface_t bridge, mac_t mac, iface_t peer) {
        arrive(iface, mac);
        meta.crossing.port = (bit<16>) std.ingress_port;
        meta.crossing.bridge = bridge;
        meta.crossing.way = peer;
    }

    // Linux does the bridging.
    action join_host(iface_t iface, iface_t bridge, iface_t wire, bit<8> forwards) {
        cross(iface, 0, wire, forwards);
        meta.crossing.bridge = bridge;
    }

    // A bridge's members take frames with any tag.
    table member_ports {
        key = { meta.ruleset.options.bank: exact; std.ingress_port: exact; }
        actions = { join; join_host; NoAction; }
        const default_action = NoAction;
        size = 2 * 512;
    }

    apply {
        vlan = hdr.vlan.isValid() ? hdr.vlan.id : 0;
        if (interfaces.apply().hit) {
            if (hdr.ethernet.dst != meta.route.src_mac && !HAS(hdr.ethernet.dst, MAC_GROUP) && meta.route.src_mac != 0) {
                meta.reason = Reason.NOT_FOR_US;
            }
        } else if (member_ports.apply().miss) {
            meta.reason = Reason.NO_INTERFACE;
        } else if (HAS(hdr.ethernet.src, MAC_GROUP) || hdr.ethernet.src == 0 || hdr.ethernet.src == meta.route.src_mac) {
            meta.reason = Reason.BAD_ADDRESS;
        }
    }
}

// For a frame on a member that the `ether` rules have let in. One that they block must not move a station.
control LearnAndLookUp(in headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        bit<12> vlan = hdr.vlan.isValid() ? hdr.vlan.id : 0;
        station_t station = { meta.crossing.bridge, (bit<16>) vlan, hdr.ethernet.src };
        Learn.apply(station, meta.in_iface, meta.now);
        if (PER_LINK(meta) || (hdr.ethernet.dst == meta.route.src_mac && meta.route.src_mac != 0 && vlan == 0)) {
            meta.crossing.way = IFACE_NONE;
        } else {
            iface_t member;
            station.mac = hdr.ethernet.dst;
            FindStation.apply(pack_station(station), meta.now, member);
            meta.crossing.bridged = 1;
            meta.crossing.way = member != IFACE_NONE ? member : meta.crossing.way;
            std.egress_spec = NO_PORT;
            if (member == meta.in_iface || hdr.ethernet.dst - MAC_SPANNING_TREE - 1 < 15) {
                meta.reason = Reason.NOT_FOR_US;
            }
        }
    }
}
