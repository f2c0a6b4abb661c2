// Finds the packet's session. A side whose state is alive gets that state's policy, and skips the rules.

// An ICMP error travels like a reply to the packet that it quotes, so it takes that packet's reverse key.
control QuotedKey(in headers_t hdr, in Proto proto, out key_t key) {
    apply {
        key_t quoted = { 0, Family.INET6, proto, FlowKind.PLAIN, hdr.quoted_ipv6.src, 0, hdr.quoted_ipv6.dst, 0 };
        if (hdr.quoted_ipv4.isValid()) {
            quoted.family = Family.INET;
            quoted.src = hdr.quoted_ipv4.src ++ 96w0;
            quoted.dst = hdr.quoted_ipv4.dst ++ 96w0;
        }
        Icmp type = (Icmp) (bit<8>) (hdr.quoted_transport.sport >> 8);
        if (proto == Proto.TCP || proto == Proto.UDP) {
            quoted.sport = hdr.quoted_transport.sport;
            quoted.dport = hdr.quoted_transport.dport;
        } else if (proto != Proto.ICMP && proto != Proto.ICMP6) {
            // It has no ports.
        } else if (type == Icmp.ECHO_REPLY || type == Icmp.TIMESTAMP_REPLY || type == Icmp.INFO_REPLY
                   || type == Icmp.MASK_REPLY || type == Icmp.ECHO_REPLY6) {
            quoted.kind = FlowKind.ANSWER;
            quoted.sport = type == Icmp.ECHO_REPLY ? PORT(Icmp.ECHO) : PORT(type) - 1;
            quoted.dport = hdr.quoted_transport.icmp_id;
        } else {
            quoted.sport = hdr.quoted_transport.icmp_id;
            quoted.dport = PORT(type);
        }
        key = reversed(quoted);
    }
}

// Whether a state is under max-pkt-rate, and the packet travels as the one that created it did.
bool is_rated(in policy_t policy, in bool reverse) {
    return policy.rated && policy.reversed == reverse;
}

// A rule's max-pkt-rate is one count for the packets that match the rule and those of its states.
// The controller keeps it, so it sees both.
control Rate(inout metadata_t meta) {
    apply {
        if (meta.injection.flags.over_rate) {
            meta.session.lookup = Lookup.NONE;
            meta.inbound = NO_POLICY;
            meta.outbound = NO_POLICY;
            meta.punt = Kind.NONE;
        } else if (GOING(meta) && !meta.injection.flags.decided
                   && (is_rated(meta.inbound, meta.session.reverse) || is_rated(meta.outbound, meta.session.reverse))) {
            meta.punt = ASK(meta);
        }
    }
}

// The record's states that have not timed out.
control Alive(inout session_t session, in time_t now, out policy_t near, out policy_t far) {
    apply {
        near = session.info.near;
        far = session.info.far;
        bit<32> share;
        time_t near_span;
        time_t far_span;
        shrinkage.read(share, 0);
        if (near.timed || far.timed) {
            Spans.apply(near.timed ? near.rule : 0, far.timed ? far.rule : 0, near.translates, far.translates,
                        session.live.timeout, share, near_span, far_span);
        } else {
            Span.apply(0, session.live.timeout, share, near_span);
            far_span = near_span;
        }
        bool near_over = session.live.last_seen + near_span <= now;
        bool far_over = session.live.last_seen + far_span <= now;
        if (near_over || far_over) {
            if (near_over) { near = NO_POLICY; }
            if (far_over) { far = NO_POLICY; }
            session.lapsed = near.state != session.info.near.state || far.state != session.info.far.state;
        }
    }
}

// Lends the packet the states and the translation of a record.
control Join(inout metadata_t meta, in ends_t ends) {
    Alive() alive;

    apply {
        policy_t near;
        policy_t far;
        alive.apply(meta.session, meta.now, near, far);
        policy_t inbound = near;
        policy_t outbound = far;
        onward_t onward = ends.forward_onward;
        meta.session.src = meta.session.live.initiator;
        meta.session.dst = meta.session.live.responder;
        if (meta.session.reverse) {
            inbound = far;
            outbound = near;
            onward = ends.reply_onward;
            meta.session.src = meta.session.live.responder;
            meta.session.dst = meta.session.live.initiator;
        }

        if (!(inbound.state || outbound.state)
            // A new connection on the tuple of a closed one.
            || (meta.flow.tcp_flags & (TCP_SYN | TCP_ACK) == TCP_SYN
                && meta.session.src.phase >= PeerPhase.FIN_WAIT_2 && meta.session.dst.phase >= PeerPhase.FIN_WAIT_2)) {
            meta.session.lookup = Lookup.OVER;
            End.apply(meta.session.slot);
        } else {
            meta.session.lookup = Lookup.FOUND;
            meta.session.hosted = (ends.forward_key.hosted | ends.reply_key.hosted) != meta.session.key.hosted;
            meta.inbound = inbound;
            meta.outbound = outbound;
            if (meta.flow.kind == FlowKind.ERROR) {
                meta.punt = Kind.RELATED;
            } else if (meta.session.info.proxy) {
                meta.punt = Kind.HANDSHAKE;
            }
            if (inbound.rated || outbound.rated) {
                Rate.apply(meta);
            }
            if (onward.translated && meta.session.lookup == Lookup.FOUND) {
                meta.translated = true;
                meta.translation = reversed(meta.session.reverse ? ends.forward_key : ends.reply_key);
                meta.route.steered = onward.steered;
                meta.route.via = onward.via;
                meta.route.rtable = onward.rtable;
                meta.route.next_hop = onward.route;
                if (meta.translation.family != meta.flow.family) {
                    // The one state of af-to is inbound for both directions.
                    meta.route.family = meta.translation.family;
                    meta.inbound = near;
                    meta.outbound = BARE_PASS;
                }
            }
        }
    }
}

control FindSession(in headers_t hdr, inout metadata_t meta) {
    Join() join;
    ends_t ends;
    bool   reverse;

    // As actions, p4c does not copy these into each use of the result.
    action note_the_side() { meta.session.key.hosted = (bit<8>) (bit<1>) FROM_HOST(meta); }
    action find_direction() { reverse = meta.session.key != ends.forward_key; }

    apply {
        // An ICMP error that the controller has decided on is already translated.
        if (!GOING(meta) || !meta.ruleset.options.enabled || meta.injection.flags.own || meta.flaw != Reason.NONE
            || (meta.flow.kind > FlowKind.ANSWER && (!hdr.quoted_transport.isValid() || meta.injection.flags.decided))) {
            return;
        }
        if (meta.ruleset.options.stateless) {
            totals_bits_t total;
            totals.read(total, 0);
            if (totals_states(total) == 0) {
                return;
            }
        }

        if (meta.flow.kind == FlowKind.ERROR) {
            QuotedKey.apply(hdr, meta.quoted_proto, meta.session.key);
        } else {
            meta.session.key = { 0, meta.flow.family, meta.flow.proto, meta.flow.kind,
                                 meta.flow.src, meta.flow.sport, meta.flow.dst, meta.flow.dport };
        }
        note_the_side();
        place_t place;
        Probe.apply(pack_key(meta.session.key), meta.in_iface, place);
        meta.session.lookup = place.fit == FIT_ALIEN ? Lookup.ALIEN : Lookup.FREE;
        if (place.fit > FIT_ALIEN) {
            // All three parts at once, so that their cache misses overlap.
            record_t record;
            Read.apply(place.slot, record);
            ends = unpack_ends(record.ends);
            find_direction();
            if (!reverse || meta.session.key == ends.reply_key) {
                meta.session.slot = place.slot;
                meta.session.reverse = reverse;
                meta.session.info = unpack_info(record.info);
                meta.session.live = unpack_live(record.live);
                join.apply(meta, ends);
            }
        }
    }
}

// Makes a session the packet's own, although it came in past that session's bound state.
control Visit(inout session_t session, in slot_t slot, in info_bits_t info, in bool reverse) {
    apply {
        live_bits_t live;
        slot_lives.read(live, slot);
        session.lookup = Lookup.FOUND;
        session.slot = slot;
        session.reverse = reverse;
        session.info = unpack_info(info);
        session.live = unpack_live(live);
        session.src = reverse ? session.live.responder : session.live.initiator;
        session.dst = reverse ? session.live.initiator : session.live.responder;
    }
}

// Lets a packet out by the state of a session that did not let it in: the inbound state is bound elsewhere, or the
// flow crosses the firewall twice and its replies take a shorter way back. A packet's own session tracks it if it has
// or starts one, and otherwise the lender does.
control Borrow(inout metadata_t meta) {
    apply {
        key_t leaving = LEAVING(meta);
        key_t key = reversed(leaving);
        key_bits_t wanted = pack_key(key);
        place_t place;
        Probe.apply(wanted, meta.out_iface, place);
        if (place.fit >= FIT_FLOATING && place.slot != meta.session.slot) {
            ends_bits_t ends;
            info_bits_t info;
            booking_bits_t booking;
            slot_ends.read(ends, place.slot);
            slot_infos.read(info, place.slot);
            slot_bookings.read(booking, place.slot);
            clock_t clock = { meta.now, NEVER_SEEN, 0 };
            shrinkage.read(clock.shrinkage, 0);
            bool expired;
            Expired.apply(place.slot, booking, clock, expired);
            bool forward = wanted == ends_forward_key(ends);
            policy_bits_t policy = forward ? info_near(info) : info_far(info);
            // With timeouts of their own, its two states may not have expired together.
            bool lends = !expired && !policy_timed(info_near(info) | info_far(info)) && policy_state(policy)
                         && !policy_rated(policy) && !info_proxy(info) && !info_watch(info)
                         && (forward || wanted == ends_reply_key(ends))
                         && !onward_translated(forward ? ends_reply_onward(ends) : ends_forward_onward(ends))
                         && !(HAS(meta.flow.tcp_flags, TCP_SYN) && booking_timeout(booking) == Timeout.TCP_CLOSED);
            // A new session would take any segment for its first, and so get it past the lender's windows.
            bool unchecked = IS_NEW_STATE(meta.inbound) && meta.flow.proto == Proto.TCP && !policy_sloppy(policy);
            if (lends && !unchecked) {
                meta.outbound = unpack_policy(policy);
                if (meta.inbound.state) {
                    meta.session.lender = place.slot;
                } else {
                    Visit.apply(meta.session, place.slot, info, forward);
                }
            }
        }
    }
}
