// Chooses the member by which a frame leaves a bridge, for the outbound rules apply there.
// A packet that may have to leave by several goes to the controller, which sends it back once for each.

control Bridge(inout metadata_t meta, inout standard_metadata_t std) {
    action neighbor(mac_t mac) {
        meta.route.dst_mac = mac;
    }

    table bridge_neighbors {
        key = { meta.out_iface: exact; meta.route.family: exact; meta.route.next_hop: exact; }
        actions = { neighbor; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    action leave(bit<9> port) {
        meta.out_iface = meta.crossing.way;
        std.egress_spec = port;
    }

    table ways {
        key = { meta.ruleset.options.bank: exact; meta.out_iface: exact; meta.crossing.way: exact; }
        actions = { leave; NoAction; }
        const default_action = NoAction;
        size = 2 * 256;
    }

    apply {
        if (std.egress_spec != NO_PORT) {
            return;
        }
        if (meta.punt == Kind.NEIGHBOR) {
            meta.out_iface = meta.crossing.bridge;
        } else if (GOING(meta) && !meta.route.relayed) {
            bridge_neighbors.apply();
            if (!meta.injection.flags.decided) {
                station_t station = { meta.out_iface, 0, meta.route.dst_mac };
                FindStation.apply(pack_station(station), meta.now, meta.crossing.way);
            }
        }
        if (GOING(meta) || meta.punt == Kind.NEIGHBOR) {
            if (ways.apply().miss) {
                meta.crossing.way = IFACE_NONE;
                meta.punt = GOING(meta) ? ASK(meta) : meta.punt;
            }
        }
    }
}
