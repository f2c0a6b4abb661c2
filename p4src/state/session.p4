// Finds the packet's session. A side whose state is alive gets that state's policy, and skips the rules.

// An ICMP error travels like a reply to the packet that it quotes, so it takes that packet's reverse key.
control QuotedKey(in headers_t hdr, in Proto proto, out key_t key) {
    apply {
        key_t quoted = { Family.INET6, proto, FlowKind.PLAIN, hdr.quoted_ipv6.src, 0, hdr.quoted_ipv6.dst, 0 };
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
    time_t near_timeout;
    time_t far_timeout;

    action time_out(time_t near_after, time_t far_after) {
        near_timeout = near_after;
        far_timeout = far_after;
    }

    // Every class of every profile in use. Adaptive timeouts rewrite it, and so reach existing states.
    table timeouts {
        key = { session.info.profile: exact @name("profile"); session.live.timeout: exact @name("class"); }
        actions = { time_out; }
        const default_action = time_out(0, 0);
        size = 4096;
    }

    apply {
        near = session.info.near;
        far = session.info.far;
        timeouts.apply();
        // Written as a sum, so that a clock that steps back expires nothing.
        bool near_over = session.live.last_seen + near_timeout <= now;
        bool far_over = session.live.last_seen + far_timeout <= now;
        if (near_over || far_over) {
            bool broken = (near_over && near.translates) || (far_over && far.translates);
            if (near_over || broken) { near = NO_POLICY; }
            if (far_over || broken) { far = NO_POLICY; }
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

        if (inbound.bound && inbound.iface != meta.in_iface) {
            meta.session.lookup = Lookup.ALIEN;
        } else if (!(inbound.state || outbound.state)
                   // A new connection on the tuple of a closed one.
                   || (meta.flow.tcp_flags & (TCP_SYN | TCP_ACK) == TCP_SYN
                       && meta.session.src.phase >= PeerPhase.FIN_WAIT_2 && meta.session.dst.phase >= PeerPhase.FIN_WAIT_2)) {
            meta.session.lookup = meta.session.info.by_controller ? Lookup.DEAD : Lookup.OVER;
        } else {
            meta.session.lookup = Lookup.FOUND;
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
                meta.route.via = onward.via;
                meta.route.next_hop = onward.route;
            }
        }
    }
}

control FindSession(in headers_t hdr, inout metadata_t meta) {
    Join() join;

    apply {
        // An ICMP error that the controller has decided on is already translated.
        if (!GOING(meta) || !meta.ruleset.options.enabled
            || (meta.flow.kind > FlowKind.ANSWER && (!hdr.quoted_transport.isValid() || meta.injection.flags.decided))) {
            return;
        }
        if (meta.ruleset.options.stateless) {
            totals_bits_t total;
            totals.read(total, 0);
            if (unpack_totals(total).states == 0) {
                return;
            }
        }

        if (meta.flow.kind == FlowKind.ERROR) {
            QuotedKey.apply(hdr, meta.quoted_proto, meta.session.key);
        } else {
            meta.session.key = { meta.flow.family, meta.flow.proto, meta.flow.kind,
                                 meta.flow.src, meta.flow.sport, meta.flow.dst, meta.flow.dport };
        }
        place_t place;
        Probe.apply(pack_key(meta.session.key), place);
        meta.session.lookup = Lookup.FREE;
        if (place.slot != NO_SLOT) {
            // All three parts at once, so that their cache misses overlap.
            record_t record;
            slot_ends.read(record.ends, place.slot);
            slot_infos.read(record.info, place.slot);
            slot_lives.read(record.live, place.slot);
            ends_t ends = unpack_ends(record.ends);
            bool reverse = meta.session.key != ends.forward_key;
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
