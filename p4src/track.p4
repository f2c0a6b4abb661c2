// Moves a session on by one packet, starting it in the cache if it is new. Nothing is stored unless the packet passes.

// A policy as a state keeps it: logging only under `log (all)`. One from a slot has its interface already.
#define AS_STATE(policy, iface)                                                                   \
    if (!HAS(policy, POLICY_STATE)) {                                                             \
        policy = 0;                                                                               \
    } else if (POLICY_IFACE(policy) == IFACE_NONE) {                                              \
        policy = policy & ~POLICY_LOG | (policy & POLICY_LOG_ALL) >> 1 | (policy_t) iface         \
                 | (policy_t) meta.session.reverse * POLICY_REVERSED;                             \
    }

#define UNPACK(peer) { PEER_SEQLO(peer), PEER_SEQHI(peer), (bit<32>) PEER_MAX_WIN(peer), PEER_FLAGS(peer), PEER_PHASE(peer) }
#define PACK(window) (window.seqlo ++ window.seqhi ++ (bit<16>) window.max_win ++ window.flags ++ window.phase)

control Track(in headers_t hdr, inout metadata_t meta) {
    TrackTcp()    track_tcp;
    TrackStamps() track_stamps;
    Recount()     recount;

    apply {
        bool fresh = meta.session.status == SLOT_FREE;
        info_t info = meta.session.info;
        if (fresh) {
            meta.session.reverse = 0;
            info = (INFO_GENERATION(info) + 1) ++ (bit<8>) meta.session.swapped ++ 8w0 ++ meta.now ++ 320w0;
            meta.session.live = meta.session.live & (448w1 << 384);
        }
        policy_t inbound = meta.inbound;
        policy_t outbound = meta.outbound;
        AS_STATE(inbound, meta.in_iface)
        AS_STATE(outbound, meta.out_iface)
        peer_t src_peer;
        peer_t dst_peer;
        if (meta.session.reverse == 1) {
            info[255:0] = outbound ++ inbound;
            src_peer = LIVE_RESPONDER(meta.session.live);
            dst_peer = LIVE_INITIATOR(meta.session.live);
        } else {
            info[255:0] = inbound ++ outbound;
            src_peer = LIVE_INITIATOR(meta.session.live);
            dst_peer = LIVE_RESPONDER(meta.session.live);
        }

        timeout_t timeout;
        bool refresh = true;
        bool first = (src_peer | dst_peer) == 0;
        if (hdr.tcp.isValid()) {
            window_t src = UNPACK(src_peer);
            window_t dst = UNPACK(dst_peer);
            bool valid;
            // One strict state is enough to drop a packet.
            bool sloppy = (inbound == 0 || HAS(inbound, POLICY_SLOPPY)) && (outbound == 0 || HAS(outbound, POLICY_SLOPPY));
            if (HAS(INFO_FLAGS(info), SESSION_MODULATE)) {
                meta.offsets = OFFSETS_FACING(info, meta.session.reverse);
            }
            track_tcp.apply(hdr.tcp, meta.tcp_data, meta.options.scale, meta.offsets[31:0], sloppy, src, dst, valid, refresh);
            src_peer[95:0] = PACK(src);
            dst_peer[95:0] = PACK(dst);
            bit<8> behind = src.phase < dst.phase ? src.phase : dst.phase;
            bit<8> ahead = src.phase ^ dst.phase ^ behind;
            if (first) {
                timeout = TIMEOUT_TCP_FIRST;
            } else if (behind < PHASE_ESTABLISHED) {
                timeout = TIMEOUT_TCP_OPENING;
            } else if (ahead == PHASE_ESTABLISHED) {
                timeout = TIMEOUT_TCP_ESTABLISHED;
            } else if (behind == PHASE_ESTABLISHED) {
                timeout = TIMEOUT_TCP_CLOSING;
            } else {
                timeout = behind == PHASE_CLOSING ? TIMEOUT_TCP_FINWAIT : TIMEOUT_TCP_CLOSED;
            }

            if (!valid) {
                meta.reason = REASON_STATE_MISMATCH;
                // A server that remembers an older connection answers a SYN with that one's numbers. The client
                // would reset it, and so succeed with its next SYN. It never sees this packet, so we do.
                if (behind == PHASE_SYN_SENT && ahead == PHASE_SYN_SENT && hdr.tcp.flags & (TCP_ACK | TCP_RST) == TCP_ACK) {
                    meta.punt = PUNT_REPLY;
                }
            } else if (HAS(INFO_FLAGS(info), SESSION_WATCH | SESSION_STAMPS)) {
                bool established = behind >= PHASE_ESTABLISHED && ahead < PHASE_TIME_WAIT;
                if (established && HAS(INFO_FLAGS(info), SESSION_WATCH)) {
                    info = info & ~(16w0 ++ SESSION_WATCH ++ 376w0);
                    meta.punt = HAS(meta.inject_flags, INJECT_APPROVED) ? PUNT_NONE : PUNT_HANDSHAKE;
                }
                if (HAS(INFO_FLAGS(info), SESSION_STAMPS) && meta.punt == PUNT_NONE) {
                    track_stamps.apply(meta, established);
                }
            }
        } else if (hdr.icmp.isValid()) {
            PEER_PHASE(src_peer) = PHASE_SYN_SENT;
            timeout = first ? TIMEOUT_ICMP_FIRST : TIMEOUT_ICMP_ERROR;
        } else {
            // The phases are NO_TRAFFIC, SINGLE, and MULTIPLE once the other peer has answered.
            if (PEER_PHASE(src_peer) == PHASE_CLOSED) {
                PEER_PHASE(src_peer) = PHASE_SYN_SENT;
            }
            if (PEER_PHASE(dst_peer) != PHASE_CLOSED) {
                PEER_PHASE(dst_peer) = PHASE_ESTABLISHED;
                timeout = hdr.udp.isValid() ? TIMEOUT_UDP_MULTIPLE : TIMEOUT_OTHER_MULTIPLE;
            } else if (first) {
                timeout = hdr.udp.isValid() ? TIMEOUT_UDP_FIRST : TIMEOUT_OTHER_FIRST;
            } else {
                timeout = hdr.udp.isValid() ? TIMEOUT_UDP_SINGLE : TIMEOUT_OTHER_SINGLE;
            }
        }

        bit<32> written = 0;
        bool notice = false;
        if (GOING && (info != meta.session.info || (refresh && timeout != LIVE_TIMEOUT(meta.session.live)))) {
            if (LIVE_NOTICED(meta.session.live) == 0) {
                bit<32> seen;
                gauges.read(written, GAUGE_NOTICES_WRITTEN);
                gauges.read(seen, GAUGE_NOTICES_READ);
                notice = written - seen < (fresh ? NEW_NOTICES : NOTICES);
                if (!notice && fresh) {
                    // The controller must hear of every session, so it gets this one to start itself.
                    meta.punt = PUNT_EVALUATE;
                } else if (!notice) {
                    gauges.read(seen, GAUGE_NOTICES_LOST);
                    gauges.write(GAUGE_NOTICES_LOST, seen + 1);
                }
            }
            if (info != meta.session.info && meta.punt == PUNT_NONE) {
                bool fits;
                recount.apply(meta.session.slot, meta.session.info, info, fits);
                if (!fits) {
                    meta.reason = REASON_MEMORY;
                } else {
                    slot_infos.write(meta.session.slot, info);
                    if (fresh) {
                        slot_keys.write(meta.session.slot, meta.session.key);
                    }
                }
            }
        }

        if (GOING) {
            bit<64> status = meta.session.live[447:384];
            if (refresh) {
                status = meta.now ++ timeout ++ status[7:0];
            }
            if (notice) {
                notices.write(written & (NOTICES - 1), meta.session.slot);
                gauges.write(GAUGE_NOTICES_WRITTEN, written + 1);
                status = status | 1;
            }
            src_peer = src_peer + ((48w1 ++ (bit<48>) meta.ip_length) ++ 96w0);
            slot_lives.write(meta.session.slot, status ++ (meta.session.reverse == 1 ? dst_peer ++ src_peer : src_peer ++ dst_peer));
        }
    }
}

#define NEW_STATE(policy) (HAS(policy, POLICY_STATE) && POLICY_IFACE(policy) == IFACE_NONE)

// Decides who keeps the state that the rules ask for: this pipeline, the controller, or nobody.
control KeepState(in headers_t hdr, inout metadata_t meta) {
    TrackSteady() track_steady;
    Track()       track;

    apply {
        bool done;
        track_steady.apply(hdr, meta, done);
        if (done) {
            return;
        }
        // A state that joins a session here would inherit the timeouts of whichever rule had that side before.
        if ((meta.session.status == SLOT_FOUND
             && (INFO_PROFILE(meta.session.info) == 0 || !(NEW_STATE(meta.inbound) || NEW_STATE(meta.outbound))))
            || (meta.session.status == SLOT_FREE && !(hdr.tcp.isValid() && HAS(meta.edits, POLICY_REASSEMBLE_TCP)))) {
            track.apply(hdr, meta);
        } else if (meta.session.status == SLOT_ALIEN) {
            meta.reason = REASON_STATE_INSERT;
        } else {
            meta.punt = HAS(meta.inbound | meta.outbound, POLICY_URGENT) ? PUNT_URGENT : PUNT_EVALUATE;
        }
    }
}
