// Moves a session on by one packet, and starts it if it is new. Nothing is stored unless the packet passes.

#include "tcp.p4"
#include "stamps.p4"
#include "steady.p4"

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
            // In the same way, a client that has forgotten a connection is told its numbers, and resets it.
            if ((behind == PeerPhase.SYN_SENT && ahead == PeerPhase.SYN_SENT && hdr.tcp.flags & (TCP_ACK | TCP_RST) == TCP_ACK)
                || (behind >= PeerPhase.ESTABLISHED && hdr.tcp.flags & (TCP_SYN | TCP_ACK) == TCP_SYN)) {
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

// The record of a session that the packet starts. Numbers can only be shifted from a connection's first segment.
control Open(in headers_t hdr, inout metadata_t meta) {
    Draw() for_numbers;
    Draw() for_stamps;

    apply {
        meta.session.slot = NO_SLOT;
        meta.session.info = { created = meta.now, ... };
        meta.session.live = { ... };
        meta.session.src = { ... };
        meta.session.dst = { ... };
        meta.session.reverse = false;
        if (hdr.tcp.isValid() && (meta.opening.modulate || meta.edits.reassemble_tcp)) {
            settings_bits_t setting;
            settings.read(setting, 0);
            bit<64> drawn;
            bool opens = hdr.tcp.flags & (TCP_SYN | TCP_ACK) == TCP_SYN;
            if (settings_ask(setting) != 0) {
                meta.punt = ASK(meta);
            }
            if (meta.opening.modulate && opens) {
                for_numbers.apply(drawn);
                meta.session.info.modulate = true;
                meta.session.info.initiator_offset = (bit<32>) drawn;
                meta.session.info.responder_offset = (bit<32>) (drawn >> 32);
                meta.edits.seq_offset = meta.session.info.initiator_offset;
            }
            if (meta.edits.reassemble_tcp) {
                meta.session.info.stamps = true;
                // Until it has a slot of its own.
                slot_stamps.write(NO_SLOT, 0);
                if (opens) {
                    for_stamps.apply(drawn);
                    meta.session.info.initiator_stamp_offset = (bit<32>) drawn;
                    meta.session.info.responder_stamp_offset = (bit<32>) (drawn >> 32);
                }
            }
        }
    }
}

// Books a new session, or a change of states or of timeout class.
control Commit(inout metadata_t meta, in Timeout timeout, in bool changed) {
    info_bits_t info;
    ends_t ends;
    ends_bits_t ends_bits;

    // As actions, p4c does not copy these into each use of the result.
    action pack_the_info() { info = pack_info(meta.session.info); }
    action pack_the_ends() { ends_bits = pack_ends(ends); }

    apply {
        if (changed) {
            policy_t inbound;
            policy_t outbound;
            AsState.apply(meta.inbound, meta.in_iface, meta.session.reverse, inbound);
            AsState.apply(meta.outbound, meta.out_iface, meta.session.reverse, outbound);
            if (meta.session.lender != NO_SLOT) {
                outbound = NO_POLICY;
            }
            bool swapped = meta.session.reverse && !CHANGES_FAMILY(meta);
            meta.session.info.near = swapped ? outbound : inbound;
            meta.session.info.far = swapped ? inbound : outbound;
        }
        change_t change;
        pack_the_info();
        propose(meta.session.slot, info, timeout, change);
        change.near_max = meta.session.reverse ? meta.opening.outbound_max : meta.opening.inbound_max;
        change.far_max = meta.session.reverse ? meta.opening.inbound_max : meta.opening.outbound_max;

        Status status;
        if (meta.session.slot != NO_SLOT) {
            Book.apply(change, status);
        } else {
            key_t after = LEAVING(meta);
            ends = { meta.session.key, after, reversed(after), { ... }, { ... } };
            ends.reply_key.hosted = (bit<8>) (bit<1>) TO_HOST(meta);
            if (meta.translated || meta.inbound.translates) {
                ends.forward_onward = { true, false, IFACE_NONE, meta.inbound.state ? meta.route.rtable : 0, after.dst };
                ends.reply_onward = { true, false, IFACE_NONE, 0, meta.session.key.src };
                if (meta.outbound.translates) {
                    ends.middle_key = meta.opening.middle;
                }
            }
            bool second;
            pack_the_ends();
            Start.apply(ends_bits, meta.in_iface, meta.now, change, second, status);
            meta.session.info.second = second;
            if (meta.session.info.stamps && status == Status.DONE) {
                bit<(2 * STAMPS_BYTES * 8)> stamps;
                slot_stamps.read(stamps, NO_SLOT);
                slot_stamps.write(change.slot, stamps);
            }
        }

        if (status == Status.DONE) {
            meta.session.slot = change.slot;
            meta.session.live.timeout = timeout;
            if (changed) {
                meta.session.info.generation = change.generation;
                slot_infos.write(change.slot, pack_info(meta.session.info));
            }
        } else if (status != Status.CONFLICT) {
            meta.reason = status == Status.MAX ? Reason.STATE_LIMIT : Reason.MEMORY;
        } else {
            // The controller may find another port or address.
            settings_bits_t setting;
            settings.read(setting, 0);
            if (settings_lease(setting) > meta.now) {
                meta.punt = ASK(meta);
            } else {
                meta.reason = meta.opening.drew_port ? Reason.TRANSLATE : Reason.STATE_INSERT;
            }
        }
    }
}

// `changed` says that the packet's states are not those of the record.
control Track(in headers_t hdr, inout metadata_t meta, inout bool changed, out bool refresh) {
    apply {
        if (meta.session.lookup != Lookup.FOUND) {
            Open.apply(hdr, meta);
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
            Commit.apply(meta, refresh || first ? timeout : meta.session.live.timeout, changed);
        }
    }
}

// Decides who keeps the state that the rules ask for: this pipeline, the controller, or nobody.
control KeepState(in headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    apply {
        if (!GOING(meta) || !(meta.inbound.state || meta.outbound.state) || meta.flow.kind > FlowKind.ANSWER) {
            return;
        }
        bool found = meta.session.lookup == Lookup.FOUND;
        bool changed = IS_NEW_STATE(meta.inbound) || IS_NEW_STATE(meta.outbound) || meta.session.lapsed;
        bool done = false;
        if (found && hdr.tcp.isValid()) {
            if (meta.session.info.modulate) {
                bool reverse = meta.session.reverse;
                meta.edits.seq_offset = reverse ? meta.session.info.responder_offset : meta.session.info.initiator_offset;
                meta.edits.ack_offset = reverse ? meta.session.info.initiator_offset : meta.session.info.responder_offset;
                if (meta.options.sack_twice) {
                    meta.reason = Reason.NORMALIZE;
                    return;
                }
            }
            if (!changed) {
                TrackSteady.apply(hdr.tcp, hdr.tcp.ack - meta.edits.ack_offset, meta.tcp_data, meta.session, done);
            }
        }

        bool refresh = true;
        if (done) {
            // Only the windows have moved.
        } else if (meta.session.lookup != Lookup.NONE && meta.session.lookup != Lookup.MOVED) {
            Track.apply(hdr, meta, changed, refresh);
        } else {
            meta.punt = ASK(meta);
        }

        if (GOING(meta)) {
            live_t live = meta.session.live;
            if (refresh) {
                live.last_seen = meta.now;
            }
            meta.session.src.packets = meta.session.src.packets + 1 + (bit<48>) MORE_SEGMENTS(std);
            // On the wire, each segment has headers of its own.
            meta.session.src.octets = meta.session.src.octets + (bit<48>) meta.ip_length
                                      + (bit<48>) MORE_SEGMENTS(std) * (bit<48>) (meta.ip_length - meta.tcp_data);
            live.initiator = meta.session.reverse ? meta.session.dst : meta.session.src;
            live.responder = meta.session.reverse ? meta.session.src : meta.session.dst;
            slot_lives.write(meta.session.slot, pack_live(live));
            if (meta.session.lender != NO_SLOT && refresh) {
                live_bits_t lent;
                slot_lives.read(lent, meta.session.lender);
                live = unpack_live(lent);
                live.last_seen = meta.now;
                slot_lives.write(meta.session.lender, pack_live(live));
            }
        }
    }
}
