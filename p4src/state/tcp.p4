// TCP's phases and windows, after van Rooij, "Real Stateful TCP Packet Filtering in IP Filter".
// `src` sent the packet and `dst` is the other peer.

#define SEQ_GE(a, b)  ((a) - (b) < 32w0x80000000)
#define SEQ_MAX(a, b) (SEQ_GE(a, b) ? (a) : (b))

// How far an acknowledgement may stray: one unscaled window, and one segment.
const bit<32> ACK_SLACK = 0xffff + 1500;

// The bytes that a window of `peer` stands for. Scaling takes an offer from both, and a closed window may be probed.
bit<32> span_of(in bit<16> window, in peer_t peer, in peer_t other) {
    return window == 0 ? 1 : (bit<32>) window << (peer.scales && other.scales ? peer.shift : 0);
}

// The paper's four bounds, for data from `seq` to `end`.
bool in_window(in peer_t src, in peer_t dst, in bit<32> seq, in bit<32> end, in bit<32> ack) {
    bit<32> dst_span = span_of(dst.max_win, dst, src);
    bit<32> lag = ACK_SLACK << (src.scales && dst.scales ? src.shift : 0);
    // No data beyond what the receiver has room for.
    return SEQ_GE(src.seqhi, end)
        // No retransmission from more than one window back.
        && SEQ_GE(seq, src.seqlo - dst_span)
        // No acknowledgement of data that was never sent, nor of data long since acknowledged.
        && dst.seqlo - ack + ACK_SLACK <= ACK_SLACK + lag;
}

// `plain_ack` is the segment's, without modulation. A `valid` segment passes, and `refresh` keeps the session alive.
control TrackTcp(in tcp_h tcp, in bit<32> plain_ack, in bit<16> length, in tcp_options_t options, in bool sloppy,
                 inout peer_t src, inout peer_t dst, out bool valid, out bool refresh) {
    apply {
        bit<32> seq = tcp.seq;
        bit<32> ack = plain_ack;
        bit<32> data_end = seq + (bit<32>) length + (HAS(tcp.flags, TCP_SYN) ? 32w1 : 0);
        bit<32> end = data_end + (HAS(tcp.flags, TCP_FIN) ? 32w1 : 0);
        bool first = !src.seen;

        if (first && HAS(tcp.flags, TCP_SYN)) {
            if (!dst.seen || dst.scales) {
                src.scales = options.scales;
                src.shift = options.shift;
            }
            if (dst.scales && !options.scales) {
                // The offer was declined, so the window that we stored shrunken is a plain one.
                bit<32> plain = (bit<32>) dst.max_win << dst.shift;
                dst.max_win = plain > 0xffff ? 0xffff : (bit<16>) plain;
                dst.scales = false;
                dst.shift = 0;
            }
        }
        // A SYN's window is never scaled. `span` is in bytes, and `window` in the unit that later windows use.
        bit<16> window = tcp.window;
        bit<32> span = span_of(window, src, dst);
        if (HAS(tcp.flags, TCP_SYN) && window != 0) {
            span = (bit<32>) window;
            window = (bit<16>) (span + (32w1 << src.shift) - 1 >> src.shift);
        }

        bool relearn = src.stale && !HAS(tcp.flags, TCP_SYN | TCP_RST);
        if (first || relearn) {
            // A copy's numbers may be any distance behind. Once one peer has spoken, they are near again.
            if (first || dst.stale) {
                src.seqlo = seq;
                src.seqhi = end;
                if (relearn && HAS(tcp.flags, TCP_ACK)) {
                    dst.seqlo = ack;
                    dst.seqhi = ack;
                }
            }
            bit<32> room = end + span_of(dst.max_win, dst, src);
            src.seqhi = SEQ_MAX(room, src.seqhi);
            src.max_win = src.max_win == 0 ? 1 : src.max_win;
            src.stale = false;
            src.seen = true;
            if (src.phase == PeerPhase.CLOSED) {
                src.phase = PeerPhase.SYN_SENT;
            }
        }
        if (!HAS(tcp.flags, TCP_ACK) || !dst.seen || (tcp.ack == 0 && HAS(tcp.flags, TCP_RST))) {
            ack = dst.seqlo;
        } else if (dst.copied && (relearn || SEQ_GE(dst.seqhi, ack))) {
            // Data that crossed the other firewall can still be acknowledged through this one.
            dst.seqlo = SEQ_MAX(ack, dst.seqlo);
        }
        if (seq == end) {
            // A segment without data says nothing of its sender's position.
            seq = src.seqlo;
            end = seq;
            data_end = seq;
        }

        refresh = sloppy || relearn || (
            in_window(src, dst, seq, data_end, ack)
            // No reset but at the exact position, so that guessing the window is not enough.
            && (!HAS(tcp.flags, TCP_RST) || tcp.seq - src.seqlo + 1 <= 2));

        // Before the other end has spoken, and once one end has closed, stragglers get more room,
        // but they keep nothing alive. Even then a reset must come near the window.
        bool reset = HAS(tcp.flags, TCP_RST);
        valid = refresh || (
            (dst.phase == PeerPhase.CLOSED || dst.phase >= PeerPhase.FIN_WAIT_2 || src.phase >= PeerPhase.FIN_WAIT_2)
            && SEQ_GE(src.seqhi + ACK_SLACK, reset ? tcp.seq + (bit<32>) length : data_end)
            && SEQ_GE(reset ? tcp.seq : seq, src.seqlo - ACK_SLACK));

        // No new SYN into a live connection, even one that is half closed.
        if (tcp.flags & (TCP_SYN | TCP_ACK) == TCP_SYN
            && src.phase >= PeerPhase.ESTABLISHED && dst.phase >= PeerPhase.ESTABLISHED) {
            valid = false;
        }

        if (valid) {
            if (window > src.max_win) {
                src.max_win = window;
            }
            // No window is known yet to reach back over a flow's first segment, if that is repeated or quoted.
            if (!first || dst.seen) {
                src.seqlo = SEQ_MAX(end, src.seqlo);
            }
            if (dst.seen) {
                dst.seqhi = SEQ_MAX(ack + span, dst.seqhi);
            }

            if (HAS(tcp.flags, TCP_FIN) && src.phase < PeerPhase.CLOSING) {
                src.phase = PeerPhase.CLOSING;
            }
            if (HAS(tcp.flags, TCP_RST)) {
                src.phase = PeerPhase.TIME_WAIT;
                dst.phase = PeerPhase.TIME_WAIT;
            } else if (HAS(tcp.flags, TCP_ACK) && refresh) {
                if (dst.phase == PeerPhase.SYN_SENT) {
                    dst.phase = PeerPhase.ESTABLISHED;
                } else if (dst.phase == PeerPhase.CLOSING) {
                    dst.phase = PeerPhase.FIN_WAIT_2;
                } else if (sloppy && !first && !dst.seen && dst.phase < PeerPhase.CLOSING) {
                    // Only one direction passes here: the silent peer is taken to keep step.
                    src.phase = src.phase == PeerPhase.SYN_SENT ? PeerPhase.ESTABLISHED : src.phase;
                    dst.phase = src.phase;
                }
            }
        }
    }
}
