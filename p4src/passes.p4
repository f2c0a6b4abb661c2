// The inbound and outbound passes, and the routing decision between them.

#define FILTERING(iface) (iface != IFACE_SELF && HAS(meta.ruleset.options, RULESET_ENABLED))

const policy_t POLICY_EDITS = POLICY_NO_DF | POLICY_RANDOM_ID | POLICY_REASSEMBLE_TCP | POLICY_SET_TOS
                              | POLICY_SET_PRIO | 128w0xffffff << 24;

// Notes the changes that a policy asks for. Rewrite applies them.
#define ABSORB(policy)                                                                        \
    if (HAS(policy, POLICY_EDITS)) {                                                          \
        meta.edits = meta.edits | policy & POLICY_EDITS & ~(128w0xffffff << 24);              \
        if (POLICY_MIN_TTL(policy) > meta.ttl) {                                              \
            meta.ttl = POLICY_MIN_TTL(policy);                                                \
        }                                                                                     \
        if (POLICY_MAX_MSS(policy) - 1 < POLICY_MAX_MSS(meta.edits) - 1) {                    \
            POLICY_MAX_MSS(meta.edits) = POLICY_MAX_MSS(policy);                              \
        }                                                                                     \
        if (HAS(policy, POLICY_SET_TOS)) {                                                    \
            meta.flow.tos = POLICY_TOS(policy) & 0xfc | meta.flow.tos & 0x03;                 \
        }                                                                                     \
        if (HAS(policy, POLICY_SET_PRIO)) {                                                   \
            meta.edits[15:8] = policy[15:8];                                                  \
        }                                                                                     \
    }

// Turns a policy into a punt or a drop, or lets the packet go on.
#define JUDGE(policy)                                                                         \
    if (policy & (POLICY_PASS | POLICY_EVALUATE | POLICY_EDITS) == POLICY_PASS && meta.ip_options == 0) { \
        /* The usual case, in one test. */                                                    \
    } else if (HAS(policy, POLICY_EVALUATE)) {                                                \
        meta.punt = HAS(meta.inbound | policy, POLICY_URGENT) ? PUNT_URGENT : PUNT_EVALUATE;  \
    } else if (!HAS(policy, POLICY_PASS)) {                                                   \
        /* The controller sends no policy for a side that it expects to have state. */        \
        meta.reason = DECIDED && policy == 0 ? REASON_STATE_INSERT : REASON_MATCH;            \
        meta.punt = HAS(policy, POLICY_REPLY) ? PUNT_REPLY : PUNT_NONE;                       \
    } else if (meta.ip_options == 1 && POLICY_RULE(policy) != 0 && !HAS(policy, POLICY_ALLOW_OPTS)) { \
        meta.reason = REASON_IP_OPTION;                                                       \
    } else {                                                                                  \
        ABSORB(policy)                                                                        \
    }

control Inbound(in headers_t hdr, inout metadata_t meta) {
    Scrub()  scrub_in;
    Filter() filter_in;

    apply {
        if (HAS(meta.ruleset.options, RULESET_SCRUB) && FILTERING(meta.in_iface)) {
            scrub_in.apply(meta.flow, meta.ruleset.version, meta.in_iface, meta.scrub);
            ABSORB(meta.scrub)
            meta.scrub = 0;
        }
        if (meta.inbound == 0) {
            if (DECIDED) {
                meta.inbound = hdr.inject.inbound;
            } else if (FILTERING(meta.in_iface)) {
                filter_in.apply(meta.flow, meta.ruleset.version, meta.in_iface, meta.in_iface, 0, meta.inbound);
            } else {
                meta.inbound = POLICY_PASS;
            }
        }
        JUDGE(meta.inbound)
    }
}

// Acts on the route, now that the inbound rules have passed the packet.
control Forward(in headers_t hdr, inout metadata_t meta) {
    Martians() martians;

    apply {
        if (meta.translated == 1) {
            meta.flow.dst = meta.translation[143:16];
            meta.flow.dport = meta.translation[15:0];
        }

        if (meta.out_iface == IFACE_NONE) {
            meta.reason = REASON_NO_ROUTE;
            meta.punt = PUNT_REPLY;
        } else if (meta.out_iface == IFACE_SELF) {
            meta.route.next_hop = 0;
        } else {
            martians.apply(meta);
            if (meta.in_iface == IFACE_SELF || meta.reason != REASON_NONE) {
                /* Not forwarded. */
            } else if (hdr.ethernet.dst[40:40] == 1 && !hdr.inject.isValid()) {
                meta.reason = REASON_NOT_FOR_US;
            } else if (meta.ttl == 255 && meta.flow.proto == PROTO_ICMP6 && IS_DISCOVERY(meta.flow.icmp[15:8])) {
                // It would leave with the hop limit that Sanity refuses.
                meta.reason = REASON_NORMALIZE;
            } else if (meta.ttl <= 1) {
                meta.reason = REASON_TTL;
                meta.punt = PUNT_REPLY;
            } else {
                meta.ttl = meta.ttl - 1;
            }
        }
    }
}

control Outbound(in headers_t hdr, inout metadata_t meta) {
    Scrub()  scrub_out;
    Filter() filter_out;

    apply {
        // Classic scrub rules come before nat, and after rdr.
        if (HAS(meta.ruleset.options, RULESET_SCRUB) && FILTERING(meta.out_iface)) {
            scrub_out.apply(meta.flow, meta.ruleset.version, meta.out_iface, meta.scrub);
            ABSORB(meta.scrub)
        }
        if (meta.translated == 1) {
            meta.flow.src = meta.translation[287:160];
            meta.flow.sport = meta.translation[159:144];
        }

        // The route has moved away from an if-bound state. Its translation can't follow.
        if (HAS(meta.outbound, POLICY_BOUND) && POLICY_IFACE(meta.outbound) != meta.out_iface) {
            if (HAS(meta.outbound, POLICY_TRANSLATES)) {
                meta.session.status = SLOT_DEAD;
                meta.outbound = POLICY_EVALUATE;
            } else {
                meta.outbound = 0;
            }
        }
        if (meta.outbound == 0) {
            if (DECIDED) {
                meta.outbound = hdr.inject.outbound;
            } else if (FILTERING(meta.out_iface)) {
                filter_out.apply(meta.flow, meta.ruleset.version, meta.out_iface, meta.in_iface,
                                 POLICY_TAG(meta.inbound), meta.outbound);
            } else {
                meta.outbound = POLICY_PASS;
            }
        }
        meta.filtered_out = 1;
        JUDGE(meta.outbound)

        // A reassembled datagram is as big as its largest fragment.
        if (meta.ip_length > meta.route.mtu && GOING
            && (FRAGMENT_SIZE == 0 || FRAGMENT_SIZE > meta.route.mtu) && meta.out_iface != IFACE_SELF
            && (hdr.ipv6.isValid() || (HAS(hdr.ipv4.fragment, IPV4_DF) && !HAS(meta.edits, POLICY_NO_DF)))) {
            meta.reason = REASON_TOO_BIG;
            meta.punt = PUNT_REPLY;
        }
    }
}

// While syncookies are on, a SYN gets no state until an ACK proves its source. Any stray ACK may be that proof.
control Cookies(inout metadata_t meta) {
    apply {
        bit<32> on;
        gauges.read(on, GAUGE_SYNCOOKIES);
        bit<8> flags = meta.flow.tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST);
        bool wants_state = HAS(meta.inbound | meta.outbound, POLICY_EVALUATE)
                           || (GOING && HAS(meta.inbound | meta.outbound, POLICY_STATE));
        // A skipped interface has the bare policy.
        if (on != 0 && !DECIDED && meta.inbound != POLICY_PASS && (flags == TCP_ACK || (flags == TCP_SYN && wants_state))) {
            meta.reason = REASON_NONE;
            meta.punt = HAS(meta.inbound, POLICY_URGENT) ? PUNT_URGENT : PUNT_COOKIE;
        }
    }
}
