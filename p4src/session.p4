// Finds the packet's session. A side whose state is alive gets that state's policy, and skips the rules.

#define KEY_IS_ICMP(key) ((key)[303:296] == PROTO_ICMP || (key)[303:296] == PROTO_ICMP6)

// An ICMP error travels like a reply to the packet that it quotes, so it takes that packet's reverse key.
control QuotedKey(in headers_t hdr, in bit<8> proto, out key_t key) {
    apply {
        bit<64> transport = hdr.quoted_transport.bytes;
        if (hdr.quoted_ipv4.isValid()) {
            key = INET ++ proto ++ 8w0 ++ hdr.quoted_ipv4.dst ++ 112w0 ++ hdr.quoted_ipv4.src ++ 112w0;
        } else {
            key = INET6 ++ proto ++ 8w0 ++ hdr.quoted_ipv6.dst ++ 16w0 ++ hdr.quoted_ipv6.src ++ 16w0;
        }

        if (key[303:296] == PROTO_TCP || key[303:296] == PROTO_UDP) {
            key = key | (key_t) (transport[47:32] ++ 128w0 ++ transport[63:48]);
        } else if (KEY_IS_ICMP(key)) {
            bit<16> type = (bit<16>) transport[63:56];
            if (type == 0 || type == 14 || type == 16 || type == 18 || type == 129) {
                key = key | (key_t) (transport[31:16] ++ 128w0 ++ (type == 0 ? 16w8 : type - 1));
            } else {
                key = key | (key_t) (8w1 ++ 128w0 ++ type ++ 128w0 ++ transport[31:16]);
            }
        }
    }
}

// Whether a state is under max-pkt-rate, and the packet travels as the one that created it did.
bool is_rated(in policy_t state, in bit<1> reverse) {
    return HAS(state, POLICY_RATED) && HAS(state, POLICY_REVERSED) == (reverse == 1);
}

// A rule's max-pkt-rate is one count for the packets that match the rule and those of its states.
// The controller keeps it, so it sees both.
control Rate(inout metadata_t meta) {
    apply {
        if (HAS(meta.inject_flags, INJECT_OVER_RATE)) {
            meta.session.status = SLOT_NONE;
            meta.inbound = 0;
            meta.outbound = 0;
            meta.punt = PUNT_NONE;
        } else if (GOING && !DECIDED
                   && (is_rated(meta.inbound, meta.session.reverse) || is_rated(meta.outbound, meta.session.reverse))) {
            meta.punt = HAS(meta.inbound | meta.outbound, POLICY_URGENT) ? PUNT_URGENT : PUNT_EVALUATE;
        }
    }
}

control Session(in headers_t hdr, inout metadata_t meta) {
    QuotedKey() quoted_key;
    Place()     place;
    Rate()      rate;
    time_t near_timeout;
    time_t far_timeout;

    action plain(bit<32> slot, bit<16> generation, bit<1> reverse) {
        meta.session.slot = slot;
        meta.session.generation = generation;
        meta.session.reverse = reverse;
    }

    // `route` is the address to look up in the routing table, on interface `via` if that is set.
    action translate(bit<32> slot, bit<16> generation, bit<1> reverse, bit<288> tuple_out, iface_t via, address_t route) {
        plain(slot, generation, reverse);
        meta.translated = 1;
        meta.translation = tuple_out;
        meta.route.via = via;
        meta.route.next_hop = route;
    }

    // Both directions of each session in the controller's region, by the tuple they arrive with.
    table sessions {
        key = { meta.session.key: exact; }
        actions = { plain; translate; NoAction; }
        const default_action = NoAction;
        size = 2 * MANAGED_SLOTS;
    }

    action time_out(time_t near, time_t far) {
        near_timeout = near;
        far_timeout = far;
    }

    // Every class of every profile in use. Adaptive timeouts rewrite it, and so reach existing states.
    table timeouts {
        key = { meta.session.info[375:368]: exact @name("profile"); meta.session.live[399:392]: exact @name("class"); }
        actions = { time_out; }
        const default_action = time_out(0, 0);
        size = 4096;
    }

    apply {
        if (meta.flow.kind == FLOW_ERROR) {
            quoted_key.apply(hdr, meta.quoted_proto, meta.session.key);
        } else {
            meta.session.key = meta.flow.family ++ meta.flow.proto ++ meta.flow.kind
                               ++ meta.flow.src ++ meta.flow.sport ++ meta.flow.dst ++ meta.flow.dport;
        }

        key_t stored = 0;
        bool managed = sessions.apply().hit;
        if (!managed) {
            // Both directions share one cache key: the lower endpoint first, or for ICMP the asker.
            if (hdr.icmp.isValid() && KEY_IS_ICMP(meta.session.key) ? meta.session.key[288:288] == 1
                                                                    : meta.session.key[287:144] > meta.session.key[143:0]) {
                meta.session.key = meta.session.key[311:296] ++ 8w0 ++ meta.session.key[143:0] ++ meta.session.key[287:144];
                meta.session.swapped = 1;
            }
            place.apply(meta.session.key, meta.session.slot, stored);
        }
        slot_infos.read(meta.session.info, meta.session.slot);
        slot_lives.read(meta.session.live, meta.session.slot);

        policy_t near = INFO_NEAR(meta.session.info);
        policy_t far = INFO_FAR(meta.session.info);
        if (near != 0 || far != 0) {
            timeouts.apply();
            // Written as a sum, so that a clock that steps back expires nothing.
            bool near_over = LIVE_LAST_SEEN(meta.session.live) + near_timeout <= meta.now;
            bool far_over = LIVE_LAST_SEEN(meta.session.live) + far_timeout <= meta.now;
            if (near_over || far_over) {
                bool broken = (near_over && HAS(near, POLICY_TRANSLATES)) || (far_over && HAS(far, POLICY_TRANSLATES));
                if (near_over || broken) { near = 0; }
                if (far_over || broken) { far = 0; }
            }
        }

        if (near == 0 && far == 0) {
            meta.session.status = managed ? SLOT_DEAD : SLOT_FREE;
        } else if (managed) {
            meta.session.status = INFO_GENERATION(meta.session.info) == meta.session.generation ? SLOT_FOUND : SLOT_DEAD;
        } else {
            meta.session.status = stored == meta.session.key ? SLOT_FOUND : SLOT_TAKEN;
            meta.session.reverse = meta.session.swapped ^ INFO_FLAGS(meta.session.info)[0:0];
        }
        // From the generation in a punt, the controller tells a session that is over from one not yet written.
        meta.session.generation = INFO_GENERATION(meta.session.info);

        if (meta.session.status == SLOT_FOUND) {
            policy_t inbound = meta.session.reverse == 1 ? far : near;
            if (HAS(inbound, POLICY_BOUND) && POLICY_IFACE(inbound) != meta.in_iface) {
                meta.session.status = SLOT_ALIEN;
            } else if (meta.flow.tcp_flags & (TCP_SYN | TCP_ACK) == TCP_SYN
                       && PEER_PHASE(LIVE_INITIATOR(meta.session.live)) >= PHASE_FIN_WAIT_2
                       && PEER_PHASE(LIVE_RESPONDER(meta.session.live)) >= PHASE_FIN_WAIT_2) {
                // A new connection on the tuple of a closed one.
                meta.session.status = managed ? SLOT_DEAD : SLOT_FREE;
            } else {
                meta.inbound = inbound;
                meta.outbound = meta.session.reverse == 1 ? near : far;
                if (meta.flow.kind == FLOW_ERROR) {
                    meta.punt = PUNT_RELATED;
                } else if (HAS(INFO_FLAGS(meta.session.info), SESSION_PROXY)) {
                    meta.punt = PUNT_HANDSHAKE;
                }
                if (HAS(near | far, POLICY_RATED)) {
                    rate.apply(meta);
                }
            }
        }
        if (meta.session.status != SLOT_FOUND) {
            meta.translated = 0;
            meta.route.via = IFACE_NONE;
        }
    }
}
