// Early accept, after IPFWD: under load, some packets skip the rules. It is off unless the controller renews it.

counter(3, CounterType.packets) early_counts;

control EarlyAccept(inout metadata_t meta) {
    bool eligible;

    // An accepted SYN would leave its connection without state, so SYNs take part only where none is kept.
    action between(bit<1> syns) {
        eligible = syns == 1 || !HAS(meta.flow.tcp_flags, TCP_SYN);
    }

    table early_pairs {
        key = { meta.in_iface: exact; meta.out_iface: exact; }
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
        settings_t setting;
        read_settings(setting);
        if (setting.early_until > meta.now && !meta.ip_options && !meta.injection.flags.decided) {
            eligible = false;
            early_pairs.apply();
            if (eligible) {
                exempt_sources.apply();
                exempt_destinations.apply();
            }
            if (eligible) {
                // One draw covers both passes.
                bit<32> draw;
                random(draw, 0, 65535);
                if (draw < setting.early_accept) {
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
