// The inbound and outbound passes, and the routing decision between them.

#include "filter.p4"
#include "scrub.p4"
#include "translate.p4"
#include "families.p4"

// On a skipped interface a state does not apply, unless its connection can't do without what it rewrites.
control Bypass(in metadata_t meta, in iface_t iface, inout policy_t policy) {
    apply {
        if (meta.ruleset.skipped != 0) {
            if (policy.state && SKIPPED(meta, iface) && !policy.translates
                && !meta.session.info.modulate && !meta.session.info.stamps) {
                policy = BARE_PASS;
            }
        }
    }
}

#define ASKS_FOR_EDITS(policy) (policy.no_df || policy.random_id || policy.reassemble_tcp || policy.set_tos \
                                || policy.set_prio || policy.max_mss != 0 || policy.min_ttl != 0 || policy.queues != 0)

// Notes the changes that a policy asks for. Rewrite applies them.
control Absorb(in policy_t policy, inout edits_t edits, inout bit<8> ttl, inout bit<8> tos) {
    apply {
        if (ASKS_FOR_EDITS(policy)) {
            edits.scrubbed = true;
            edits.no_df = edits.no_df || policy.no_df;
            edits.random_id = edits.random_id || policy.random_id;
            edits.reassemble_tcp = edits.reassemble_tcp || policy.reassemble_tcp;
            if (policy.min_ttl > ttl) {
                ttl = policy.min_ttl;
            }
            // The smaller wins, and 0 is none.
            if (policy.max_mss - 1 < edits.max_mss - 1) {
                edits.max_mss = policy.max_mss;
            }
            if (policy.set_tos) {
                tos = policy.tos & ~TOS_ECN | tos & TOS_ECN;
            }
            if (policy.set_prio) {
                edits.set_prio = true;
                edits.prio = policy.prio;
                edits.ack_prio = policy.ack_prio;
            }
            if (policy.queues != 0) {
                edits.queues = policy.queues;
            }
        }
    }
}

// Turns a pass's policy into a punt or a drop, or lets the packet go on.
control Judge(inout metadata_t meta, in bool outbound) {
    apply {
        policy_t policy = outbound ? meta.outbound : meta.inbound;
        if (policy.pass && !policy.evaluate && !ASKS_FOR_EDITS(policy) && !meta.ip_options) {
            // The usual case, in one test.
        } else if (policy.evaluate) {
            meta.punt = meta.inbound.urgent || policy.urgent ? Kind.URGENT : Kind.EVALUATE;
        } else if (!policy.pass) {
            // The controller sends no policy for a side that it expects to have state.
            meta.reason = meta.injection.flags.decided && policy == NO_POLICY ? Reason.STATE_INSERT : Reason.MATCH;
            meta.punt = policy.reply ? Kind.REPLY : Kind.NONE;
        } else if (meta.ip_options && policy.rule != 0 && !policy.allow_opts) {
            meta.reason = Reason.IP_OPTION;
        } else {
            Absorb.apply(policy, meta.edits, meta.ttl, meta.flow.tos);
        }
    }
}

// Whether a pass asks more of its new state than a policy, and Judge will let the packet go on.
#define SETS_UP(setup, policy, meta) ((setup.nat != 0 || setup.rdr != 0 || setup.max != 0 || setup.modulate) \
                                      && policy.state && (policy.allow_opts || !meta.ip_options))

const setup_t NO_SETUP = { ... };

control SetUpInbound(inout metadata_t meta, in setup_t setup) {
    Redirect() rdr_in;
    Nat()      nat_in;

    apply {
        if (setup.rtable != 0 && meta.inbound.pass && meta.crossing.bridged == 0) {
            meta.route.rtable = setup.rtable;
            meta.inbound.translates = meta.inbound.state;
            // A session that is to gain a table must be started anew, which the controller does.
            if (meta.inbound.state && meta.session.lookup == Lookup.FOUND) {
                meta.punt = ASK(meta);
            }
        }
        if (SETS_UP(setup, meta.inbound, meta)) {
            meta.opening.modulate = setup.modulate;
            meta.opening.inbound_max = setup.max;
            bool translates = false;
            // First, since a port must be free towards the real destination.
            if (setup.rdr != 0) {
                rdr_in.apply(meta, setup.rdr, translates);
            }
            if (setup.nat != 0 && GOING(meta)) {
                nat_in.apply(meta, setup.nat, PER_LINK(meta) && !CHANGES_FAMILY(meta) && setup.rtable == 0, translates);
            }
            if (translates) {
                meta.inbound.translates = true;
                meta.route.next_hop = meta.translation.dst;
                if (CHANGES_FAMILY(meta)) {
                    meta.outbound = BARE_PASS;
                    meta.route.rtable = setup.rtable;   // it is routed, even if it was to be bridged
                }
            }
        }
    }
}

control Inbound(inout metadata_t meta) {
    Scrub()        scrub_in;
    Filter()       filter_in;
    SetUpInbound() set_up;

    apply {
        if (!GOING(meta)) {
            return;
        }
        if (meta.ruleset.options.scrub && FILTERING(meta, meta.in_iface)) {
            policy_t scrub;
            scrub_in.apply(meta.flow, meta.ruleset.version, meta.in_iface, scrub);
            Absorb.apply(scrub, meta.edits, meta.ttl, meta.flow.tos);
        }
        if (meta.inbound.pass) {
            // A state, or early accept, has passed it already.
            Bypass.apply(meta, meta.in_iface, meta.inbound);
        } else if (meta.injection.flags.decided) {
            meta.inbound = meta.injection.inbound;
        } else if (!FILTERING(meta, meta.in_iface)) {
            meta.inbound = BARE_PASS;
        } else {
            setup_t setup;
            filter_in.apply(meta.flow, meta.ruleset.version, meta.in_iface, meta.in_iface, meta.crossing.tag, meta.inbound, setup);
            if (setup != NO_SETUP) {
                set_up.apply(meta, setup);
            }
        }
        Judge.apply(meta, false);
    }
}

// Acts on the route, now that the inbound rules have passed the packet.
control Forward(in headers_t hdr, inout metadata_t meta) {
    apply {
        if (!GOING(meta)) {
            return;
        }
        if (meta.translated) {
            meta.flow.dst = meta.translation.dst;
            meta.flow.dport = meta.translation.dport;
            if (CHANGES_FAMILY(meta)) {
                ForwardAcrossFamilies.apply(hdr, meta);
            }
        }

        if (meta.out_iface == IFACE_NONE) {
            meta.reason = Reason.NO_ROUTE;
            meta.punt = Kind.REPLY;
        } else if (meta.out_iface == IFACE_SELF) {
            meta.route.next_hop = 0;
        } else {
            Martians.apply(meta);
            if (meta.in_iface == IFACE_SELF || meta.route.relayed || meta.reason != Reason.NONE) {
                // Not forwarded.
            } else if (HAS(hdr.ethernet.dst, MAC_GROUP) && !hdr.inject.isValid()) {
                meta.reason = Reason.NOT_FOR_US;
            } else if (meta.ttl == 255 && meta.flow.proto == Proto.ICMP6 && IS_DISCOVERY(meta.flow.icmp_type)) {
                // It would leave with the hop limit that Sanity refuses.
                meta.reason = Reason.NORMALIZE;
            } else if (meta.ttl <= 1) {
                meta.reason = Reason.TTL;
                meta.punt = Kind.REPLY;
            } else {
                meta.ttl = meta.ttl - 1;
            }
        }
    }
}

// The outbound pass of a packet that has no state on that side, or one that is bound.
control FilterOutbound(inout metadata_t meta) {
    Filter() filter_out;
    Nat()    nat_out;

    apply {
        bool moved = false;
        if (meta.session.lookup > Lookup.OVER) {
            // The route has moved away from an if-bound state. Its translation can't follow.
            // A reply-to moves the packet only after it has met the state.
            bool replied = meta.route.steered && meta.outbound.translates && meta.outbound.reversed != meta.session.reverse;
            moved = meta.outbound.bound && meta.outbound.iface != meta.out_iface && !replied;
            bool twice = (moved || (meta.session.info.second && !meta.outbound.pass)) && meta.inbound.iface != IFACE_NONE
                         && !meta.session.lapsed && !meta.session.info.watch && !meta.outbound.translates;
            bool alien = meta.session.lookup == Lookup.ALIEN && !meta.translated && meta.flow.kind <= FlowKind.ANSWER;
            if ((twice || alien) && !meta.route.relayed && INSPECTS(meta, meta.out_iface)) {
                Borrow.apply(meta);
                moved = moved && meta.session.lender == NO_SLOT;
            }
            meta.session.lapsed = meta.session.lapsed || (moved && !meta.outbound.translates);
        }
        if (moved && meta.outbound.translates) {
            meta.session.lookup = Lookup.MOVED;
            meta.outbound = { evaluate = true, ... };
        } else if (moved || !meta.outbound.pass) {
            if (meta.flaw != Reason.NONE) {
                meta.outbound = BARE_PASS;
                meta.reason = INSPECTS(meta, meta.out_iface) ? meta.flaw : Reason.NONE;
            } else if (meta.injection.flags.decided) {
                meta.outbound = meta.injection.outbound;
            } else if (!FILTERING(meta, meta.out_iface)) {
                meta.outbound = BARE_PASS;
            } else {
                setup_t setup;
                iface_t received = meta.crossing.received != IFACE_NONE ? meta.crossing.received : meta.in_iface;
                filter_out.apply(meta.flow, meta.ruleset.version, meta.out_iface, received,
                                 TAG(meta), meta.outbound, setup);
                if (SETS_UP(setup, meta.outbound, meta)) {
                    meta.opening.modulate = meta.opening.modulate || setup.modulate;
                    meta.opening.outbound_max = setup.max;
                    // An outbound rdr-to would change the route, so the compiler leaves it to the controller.
                    bool translates = false;
                    if (setup.nat != 0) {
                        nat_out.apply(meta, setup.nat, false, translates);
                    }
                    if (translates) {
                        meta.outbound.translates = true;
                        meta.flow.src = meta.translation.src;
                        meta.flow.sport = meta.translation.sport;
                    }
                }
            }
        }
    }
}

control Outbound(in headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    Scrub()          scrub_out;
    FilterOutbound() rules;

    apply {
        if (!GOING(meta)) {
            return;
        }
        // Classic scrub rules come before nat, and after rdr.
        if (meta.ruleset.options.scrub) {
            if (FILTERING(meta, meta.out_iface) && !CHANGES_FAMILY(meta)) {
                policy_t scrub;
                scrub_out.apply(meta.flow, meta.ruleset.version, meta.out_iface, scrub);
                Absorb.apply(scrub, meta.edits, meta.ttl, meta.flow.tos);
            }
        }
        if (meta.translated) {
            meta.flow.src = meta.translation.src;
            meta.flow.sport = meta.translation.sport;
        }

        Bypass.apply(meta, meta.out_iface, meta.outbound);
        if (!meta.outbound.pass || meta.outbound.bound) {
            rules.apply(meta);
        }
        meta.filtered_out = true;
        Judge.apply(meta, true);

        // A reassembled datagram is as big as its largest fragment.
        if (EXCEEDS_MTU(meta, std)) {
            bit<16> size = meta.injection.fragment_size != 0 ? meta.injection.fragment_size : meta.ip_length;
            // An IPv6 host need not go below the minimum, so on the way to IPv4 that is ours to cut up.
            bool whole = hdr.ipv6.isValid() ? !CHANGES_FAMILY(meta) || size > IPV6_MIN_MTU : !MAY_FRAGMENT(hdr, meta);
            if (GOING(meta) && size > meta.route.mtu && meta.out_iface != IFACE_SELF && whole) {
                meta.reason = Reason.TOO_BIG;
                meta.punt = Kind.REPLY;
            }
        }
    }
}

// While syncookies are on, a SYN gets no state until an ACK proves its source. Any stray ACK may be that proof.
control Cookies(in headers_t hdr, inout metadata_t meta) {
    apply {
        if (meta.session.lookup == Lookup.FOUND || meta.session.lookup == Lookup.NONE || !hdr.tcp.isValid()) {
            return;
        }
        settings_bits_t setting;
        settings.read(setting, 0);
        bit<8> flags = meta.flow.tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST);
        bool wants_state = meta.inbound.evaluate || meta.outbound.evaluate
                           || (GOING(meta) && (meta.inbound.state || meta.outbound.state));
        if (settings_syncookies(setting) != 0 && !meta.injection.flags.decided && meta.inbound != BARE_PASS
            && (flags == TCP_ACK || (flags == TCP_SYN && wants_state))) {
            meta.reason = Reason.NONE;
            meta.punt = meta.inbound.urgent ? Kind.URGENT : Kind.COOKIE;
        }
    }
}
