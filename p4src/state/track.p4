// Moves a session on by one packet, and starts it if it is new. Nothing is stored unless the packet passes.

#include "tcp.p4"
#include "stamps.p4"
#include "steady.p4"

// A policy from a record has its interface already.
#define IS_NEW_STATE(policy) (policy.state && policy.iface == IFACE_NONE)

// A policy as a record keeps it: logging only under `log (all)`.
control AsState(in policy_t policy, in iface_t iface, in bool reverse, out policy_t kept) {
    apply {
        kept = policy;
        if (!policy.state) {
            kept = NO_POLICY;
        } else if (policy.iface == IFACE_NONE) {
            kept.log = policy.log_all;
            kept.iface = iface;
            kept.reversed = reverse;
        }
    }
}

// A connection's timeout class follows from the phases of its peers. The packet may also end its watch.
control TrackConnection(in headers_t hdr, inout metadata_t meta, out Timeout timeout, out bool refresh, inout bool changed) {
    apply {
        bool valid;
        // One strict state is enough to drop a packet.
        bool sloppy = (!meta.inbound.state || meta.inbound.sloppy) && (!meta.outbound.state || meta.outbound.sloppy);
        TrackTcp.apply(hdr.tcp, hdr.tcp.ack - meta.edits.ack_offset, meta.tcp_data, meta.options, sloppy,
                       meta.session.src, meta.session.dst, valid, refresh);
        bool leads = meta.session.src.phase > meta.session.dst.phase;
        PeerPhase ahead = leads ? meta.session.src.phase : meta.session.dst.phase;
        PeerPhase behind = leads ? meta.session.dst.phase : meta.session.src.phase;
        if (behind < PeerPhase.ESTABLISHED) {
            timeout = Timeout.TCP_OPENING;
        } else if (ahead == PeerPhase.ESTABLISHED) {
            timeout = Timeout.TCP_ESTABLISHED;
        } else if (behind == PeerPhase.ESTABLISHED) {
            timeout = Timeout.TCP_CLOSING;
        } else {
            timeout = behind == PeerPhase.CLOSING ? Timeout.TCP_FINWAIT : Timeout.TCP_CLOSED;
        }

        bool established = behind >= PeerPhase.ESTABLISHED && ahead < PeerPhase.TIME_WAIT;
        if (!valid) {
            meta.reason = Reason.STATE_MISMATCH;
            // A server that remembers an older connection answers a SYN with that one's numbers. The client
            // would reset it, and so succeed with its next SYN. It never sees this packet, so we do.
            if (behind == PeerPhase.SYN_SENT && ahead == PeerPhase.SYN_SENT && hdr.tcp.flags & (TCP_ACK | TCP_RST) == TCP_ACK) {
                meta.punt = Kind.REPLY;
            }
        } else if (meta.session.info.watch && established) {
            meta.session.info.watch = false;
            changed = true;
            meta.punt = meta.injection.flags.approved ? Kind.NONE : Kind.HANDSHAKE;
        }
        if (meta.session.info.stamps && GOING(meta)) {
            TrackStamps.apply(meta, established);
        }
    }
}

// Books a change of states or of timeout class, and gives a new session its slot and its keys.
control Commit(inout metadata_t meta, in bit<32> had, in bool changed) {
    apply {
        change_t change = {
            slot = meta.session.slot, starts = meta.session.lookup != Lookup.FOUND,
            generation = meta.session.info.generation, had = had, has = STATES(meta.inbound, meta.outbound),
            urgent = (meta.inbound.state && meta.inbound.urgent) || (meta.outbound.state && meta.outbound.urgent),
            notice = meta.session.live.noticed == 0
        };
        ends_t ends = { forward_key = meta.session.key, reply_key = reversed(meta.session.key), ... };
        place_t forward = { vacant = true, ... };
        place_t reply = forward;
        if (meta.session.lookup == Lookup.FREE) {
            Probe.apply(pack_key(ends.forward_key), forward);
            Probe.apply(pack_key(ends.reply_key), reply);
        }
        Status status = Status.CONFLICT;
        if (forward.vacant && reply.vacant) {
            Ledger.apply(change, status);
        }

        if (status == Status.LIMIT) {
            meta.reason = Reason.MEMORY;
        } else if (status != Status.DONE) {
            // The controller may clear the way. It must also hear of every session, so it starts what finds no notice.
            meta.punt = Kind.EVALUATE;
        } else {
            if (meta.session.lookup == Lookup.FREE) {
                link(reply, change.slot);
                link(forward, change.slot);
            }
            if (change.starts) {
                slot_ends.write(change.slot, pack_ends(ends));
            }
            if (changed) {
                policy_t inbound;
                policy_t outbound;
                AsState.apply(meta.inbound, meta.in_iface, meta.session.reverse, inbound);
                AsState.apply(meta.outbound, meta.out_iface, meta.session.reverse, outbound);
                meta.session.info.generation = change.generation;
                meta.session.info.near = meta.session.reverse ? outbound : inbound;
                meta.session.info.far = meta.session.reverse ? inbound : outbound;
                slot_infos.write(change.slot, pack_info(meta.session.info));
            }
            meta.session.slot = change.slot;
            if (change.notice) {
                meta.session.live.noticed = 1;
            }
        }
    }
}

// `changed` says that the packet's states are not those of the record.
control Track(in headers_t hdr, inout metadata_t meta, inout bool changed, out bool refresh) {
    apply {
        bit<32> had = STATES(meta.session.info.near, meta.session.info.far);
        if (meta.session.lookup != Lookup.FOUND) {
            // A new session. One that takes over a slot keeps its generation until the ledger gives it another.
            meta.session.info = { generation = meta.session.info.generation, created = meta.now, ... };
            meta.session.live = { noticed = meta.session.live.noticed, ... };
            meta.session.src = { ... };
            meta.session.dst = { ... };
            meta.session.reverse = false;
        }

        Timeout timeout;
        refresh = true;
        bool first = meta.session.src.phase == PeerPhase.CLOSED && meta.session.dst.phase == PeerPhase.CLOSED;
        if (hdr.tcp.isValid()) {
            TrackConnection.apply(hdr, meta, timeout, refresh, changed);
            timeout = first ? Timeout.TCP_FIRST : timeout;
        } else if (hdr.icmp.isValid()) {
            meta.session.src.phase = PeerPhase.SYN_SENT;
            timeout = first ? Timeout.ICMP_FIRST : Timeout.ICMP_ERROR;
        } else {
            // The phases are NO_TRAFFIC, SINGLE, and MULTIPLE once the other peer has answered.
            if (meta.session.src.phase == PeerPhase.CLOSED) {
                meta.session.src.phase = PeerPhase.SYN_SENT;
            }
            if (meta.session.dst.phase != PeerPhase.CLOSED) {
                meta.session.dst.phase = PeerPhase.ESTABLISHED;
                timeout = hdr.udp.isValid() ? Timeout.UDP_MULTIPLE : Timeout.OTHER_MULTIPLE;
            } else if (first) {
                timeout = hdr.udp.isValid() ? Timeout.UDP_FIRST : Timeout.OTHER_FIRST;
            } else {
                timeout = hdr.udp.isValid() ? Timeout.UDP_SINGLE : Timeout.OTHER_SINGLE;
            }
        }

        if (GOING(meta) && (changed || (refresh && timeout != meta.session.live.timeout))) {
            Commit.apply(meta, had, changed);
            if (refresh) {
                meta.session.live.timeout = timeout;
            }
        }
    }
}

// Decides who keeps the state that the rules ask for: this pipeline, the controller, or nobody.
control KeepState(in headers_t hdr, inout metadata_t meta) {
    apply {
        if (!GOING(meta) || !(meta.inbound.state || meta.outbound.state) || meta.flow.kind > FlowKind.ANSWER) {
            return;
        }
        bool found = meta.session.lookup == Lookup.FOUND;
        bool joins = IS_NEW_STATE(meta.inbound) || IS_NEW_STATE(meta.outbound);
        bool changed = joins || meta.session.lapsed;
        bool done = false;
        if (found && hdr.tcp.isValid()) {
            if (meta.session.info.modulate) {
                bool reverse = meta.session.reverse;
                meta.edits.seq_offset = reverse ? meta.session.info.responder_offset : meta.session.info.initiator_offset;
                meta.edits.ack_offset = reverse ? meta.session.info.initiator_offset : meta.session.info.responder_offset;
            }
            if (!changed) {
                TrackSteady.apply(hdr.tcp, hdr.tcp.ack - meta.edits.ack_offset, meta.tcp_data, meta.session, done);
            }
        }

        bool refresh = true;
        if (done) {
            // Only the windows have moved.
        } else if (found ? !joins || meta.session.info.profile == 0   // else it would inherit another rule's timeouts
                         : (meta.session.lookup == Lookup.FREE || meta.session.lookup == Lookup.OVER)
                           && !(hdr.tcp.isValid() && meta.edits.reassemble_tcp)) {
            Track.apply(hdr, meta, changed, refresh);
        } else if (meta.session.lookup == Lookup.ALIEN) {
            meta.reason = Reason.STATE_INSERT;
        } else {
            meta.punt = ASK(meta);
        }

        if (GOING(meta)) {
            live_t live = meta.session.live;
            if (refresh) {
                live.last_seen = meta.now;
            }
            meta.session.src.packets = meta.session.src.packets + 1;
            meta.session.src.octets = meta.session.src.octets + (bit<48>) meta.ip_length;
            live.initiator = meta.session.reverse ? meta.session.dst : meta.session.src;
            live.responder = meta.session.reverse ? meta.session.src : meta.session.dst;
            slot_lives.write(meta.session.slot, pack_live(live));
        }
    }
}
