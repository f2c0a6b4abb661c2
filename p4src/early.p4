// Early accept, after IPFWD: under load, some packets skip the rules. It is off unless the controller renews it.

register<bit<80>>(1) early_accept;   // the probability, out of 65,536, and the time until which it holds

counter(3, CounterType.packets) early_counts;
const bit<8> EARLY_ACCEPTED = 1;     // a packet's `early` is its index in the counter, plus one
const bit<8> EARLY_PASSED   = 2;     // it lost the draw, and the rules passed it
const bit<8> EARLY_BLOCKED  = 3;

#define EXEMPT_TABLE(name, address)                         \
    table name {                                            \
        key = { meta.flow.family: exact; address: lpm; }    \
        actions = { exempt; NoAction; }                     \
        const default_action = NoAction;                    \
        size = 16384;                                       \
    }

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

    EXEMPT_TABLE(exempt_sources, meta.flow.src)
    EXEMPT_TABLE(exempt_destinations, meta.flow.dst)

    apply {
        bit<80> setting;
        early_accept.read(setting, 0);
        if (setting[47:0] > meta.now && meta.ip_options == 0 && !DECIDED) {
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
                if (draw < setting[79:48]) {
                    meta.early = EARLY_ACCEPTED;
                    meta.inbound = POLICY_PASS;
                    meta.outbound = POLICY_PASS;
                } else {
                    meta.early = EARLY_PASSED;
                }
            }
        }
    }
}
