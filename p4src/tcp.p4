// TCP's phases and windows, after van Rooij, "Real Stateful TCP Packet Filtering in IP Filter".
// `src` sent the packet and `dst` is the other peer. Each peer's numbers are in its own sequence space.

struct window_t {
    bit<32> seqlo;
    bit<32> seqhi;
    bit<32> max_win;
    bit<8>  flags;
    bit<8>  phase;
}

#define SEQ_GE(a, b)  ((a) - (b) < 32w0x80000000)
#define SEQ_MAX(a, b) (SEQ_GE(a, b) ? (a) : (b))
#define AT_LEAST_1(x) ((x) == 0 ? 32w1 : (x))
#define OFFSETS_FACING(info, reverse) \
    (reverse == 1 ? INFO_OFFSETS(info)[31:0] ++ INFO_OFFSETS(info)[63:32] : INFO_OFFSETS(info))

// How far an acknowledgement may stray: one unscaled window, and one segment.
const bit<32> ACK_SLACK = 0xffff + 1500;

control TrackTcp(in tcp_h tcp, in bit<16> length, in bit<8> scale, in bit<32> dst_offset, in bool sloppy,
                 inout window_t src, inout window_t dst, out bool valid, out bool refresh) {
    apply {
        bit<32> seq = tcp.seq;
        bit<32> ack = tcp.ack - dst_offset;
        bit<32> win = (bit<32>) tcp.window;
        bit<32> data_end = seq + (bit<32>) length + (bit<32>) tcp.flags[1:1];
        bit<32> end = data_end + (bit<32>) tcp.flags[0:0];
        bool first = !HAS(src.flags, PEER_SEEN);

        if (first && HAS(tcp.flags, TCP_SYN)) {
            if (!HAS(dst.flags, PEER_SEEN) || HAS(dst.flags, PEER_SCALES)) {
                src.flags = scale;
            }
            if (HAS(dst.flags, PEER_SCALES) && scale == 0) {
                // The offer was declined, so the window that we stored shrunken is a plain one.
                dst.max_win = dst.max_win << (dst.flags & 15);
                dst.max_win = dst.max_win > 0xffff ? 0xffff : dst.max_win;
                dst.flags = dst.flags & ~(PEER_SCALES | 15);
            }
        }
        bit<8> src_shift = 0;
        bit<8> dst_shift = 0;
        if (HAS(src.flags & dst.flags, PEER_SCALES)) {
            src_shift = src.flags & 15;
            dst_shift = dst.flags & 15;
        }
        // A SYN's window is never scaled. `span` is in bytes, and `win` in the unit that later windows use.
        bit<32> span = win << src_shift;
        if (HAS(tcp.flags, TCP_SYN)) {
            span = win;
            win = (win + (32w1 << (src.flags & 15)) - 1) >> (src.flags & 15);
        }
        bit<32> dst_span = AT_LEAST_1(dst.max_win << dst_shift);

        bool relearn = HAS(src.flags, PEER_STALE) && !HAS(tcp.flags, TCP_SYN | TCP_RST);
        if (first || relearn) {
            // A copy's numbers may be any distance behind. Once one peer has spoken, they are near again.
            if (first || HAS(dst.flags, PEER_STALE)) {
                src.seqlo = seq;
                src.seqhi = end;
                if (relearn && HAS(tcp.flags, TCP_ACK)) {
                    dst.seqlo = ack;
                    dst.seqhi = ack;
                }
            }
            src.seqhi = SEQ_MAX(end + dst_span, src.seqhi);
            src.max_win = AT_LEAST_1(src.max_win);
            src.flags = src.flags & ~PEER_STALE | PEER_SEEN;
            if (src.phase == PHASE_CLOSED) {
                src.phase = PHASE_SYN_SENT;
            }
        }
        if (!HAS(tcp.flags, TCP_ACK) || !HAS(dst.flags, PEER_SEEN) || (tcp.ack == 0 && HAS(tcp.flags, TCP_RST))) {
            ack = dst.seqlo;
        } else if (HAS(dst.flags, PEER_COPIED) && (relearn || SEQ_GE(dst.seqhi, ack))) {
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
            // No data beyond what the receiver has room for.
            SEQ_GE(src.seqhi, data_end)
            // No retransmission from more than one window back.
            && SEQ_GE(seq, src.seqlo - dst_span)
            // No acknowledgement of data that was never sent, nor of data long since acknowledged.
            && dst.seqlo - ack + ACK_SLACK <= ACK_SLACK + (ACK_SLACK << src_shift)
            // No reset but at the exact position, so that guessing the window is not enough.
            && (!HAS(tcp.flags, TCP_RST) || tcp.seq - src.seqlo + 1 <= 2));

        // Before the other end has spoken, and once one end has closed, stragglers get more room,
        // but they keep nothing alive.
        valid = refresh || (
            (dst.phase == PHASE_CLOSED || dst.phase >= PHASE_FIN_WAIT_2 || src.phase >= PHASE_FIN_WAIT_2)
            && SEQ_GE(src.seqhi + ACK_SLACK, tcp.seq + (bit<32>) length)
            && SEQ_GE(tcp.seq, src.seqlo - ACK_SLACK));

        // No new SYN into a live connection, even one that is half closed.
        if (tcp.flags & (TCP_SYN | TCP_ACK) == TCP_SYN && !sloppy
            && src.phase >= PHASE_ESTABLISHED && dst.phase >= PHASE_ESTABLISHED) {
            valid = false;
        }

        if (valid) {
            if (win > src.max_win) {
                src.max_win = win;
            }
            // No window is known yet to reach back over a flow's first segment, if that is repeated or quoted.
            if (!first || HAS(dst.flags, PEER_SEEN)) {
                src.seqlo = SEQ_MAX(end, src.seqlo);
            }
            if (HAS(dst.flags, PEER_SEEN)) {
                dst.seqhi = SEQ_MAX(ack + AT_LEAST_1(span), dst.seqhi);
            }

            if (HAS(tcp.flags, TCP_FIN) && src.phase < PHASE_CLOSING) {
                src.phase = PHASE_CLOSING;
            }
            if (HAS(tcp.flags, TCP_RST)) {
                src.phase = PHASE_TIME_WAIT;
                dst.phase = PHASE_TIME_WAIT;
            } else if (HAS(tcp.flags, TCP_ACK) && refresh) {
                if (dst.phase == PHASE_SYN_SENT) {
                    dst.phase = PHASE_ESTABLISHED;
                } else if (dst.phase == PHASE_CLOSING) {
                    dst.phase = PHASE_FIN_WAIT_2;
                } else if (sloppy && !first && !HAS(dst.flags, PEER_SEEN) && dst.phase < PHASE_CLOSING) {
                    // Only one direction passes here: the silent peer is taken to keep step.
                    src.phase = src.phase == PHASE_SYN_SENT ? PHASE_ESTABLISHED : src.phase;
                    dst.phase = src.phase;
                }
            }
        }
    }
}
