// Early accept, after IPFWD: under load, some packets skip the rules. It is off unless the controller renews it.

counter(3, CounterType.packets) early_counts;

control EarlyAccept(inout metadata_t meta) {
    bool eligible;
    iface_t out_iface;

    action leaves_by(iface_t iface) {
        out_iface = iface;
    }

    // A copy of the routes, whose own lookup must wait for the inbound rules.
    table early_routes {
        key = { meta.ruleset.options.bank: exact; meta.flow.family: exact; meta.flow.dst: lpm; }
        actions = { leaves_by; NoAction; }
        const default_action = NoAction;
        size = 2 * 65536;
    }

    // An accepted SYN would leave its connection without state, so SYNs take part only where none is kept.
    action between(bit<1> syns) {
        eligible = syns == 1 || !HAS(meta.flow.tcp_flags, TCP_SYN);
    }

    table early_pairs {
        key = { meta.in_iface: exact; out_iface: exact; }
        actions = { between; NoAction; }
        const default_action = NoAction;
        size = 1024;
    }

    action exempt() {
        eligible = false;
    }

    table exempt_sources {
        key = { meta.flow.family: exact; meta.flow.src: lpm; }
        actions = { exempt; NoAction; }
        size = 16384;
    }

    table exempt_destinations {
        key = { meta.flow.family: exact; meta.flow.dst: lpm; }
        actions = { exempt; NoAction; }
        size = 16384;
    }

    apply {
        if (!GOING(meta) || meta.session.lookup > Lookup.OVER) {
            return;
        }
        settings_bits_t setting;
        settings.read(setting, 0);
        if (settings_early_accept(setting) != 0 && settings_lease(setting) > meta.now && !meta.ip_options
            && meta.flaw == Reason.NONE && meta.crossing.bridge == IFACE_NONE && !meta.injection.flags.decided) {
            eligible = false;
            out_iface = IFACE_NONE;
            early_routes.apply();
            early_pairs.apply();
            if (eligible) {
                exempt_sources.apply();
                exempt_destinations.apply();
            }
            if (eligible) {
                // One draw covers both passes.
                bit<32> lot;
                random(lot, 0, 65535);
                if (lot < settings_early_accept(setting)) {
                    meta.early = Early.ACCEPTED;
                    meta.inbound = BARE_PASS;
                    meta.outbound = BARE_PASS;
                } else {
                    meta.early = Early.PASSED;
                }
            }
        }
    }
}
