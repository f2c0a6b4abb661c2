// A short way through Track for most TCP packets: a plain segment within the windows of an established
// connection. It must store just what Track would, and leaves every other packet to it. A test compares the two.

#define IS_STEADY(peer) (peer.phase == PeerPhase.ESTABLISHED && peer.seen && !peer.stale && !peer.copied)

control TrackSteady(in tcp_h tcp, in bit<32> ack, in bit<16> length, inout session_t session, inout bool done) {
    apply {
        if (tcp.flags & (TCP_SYN | TCP_FIN | TCP_RST | TCP_ACK) == TCP_ACK && session.live.timeout == Timeout.TCP_ESTABLISHED
            && IS_STEADY(session.src) && IS_STEADY(session.dst) && !session.info.watch && !session.info.stamps) {
            bit<32> seq = length == 0 ? session.src.seqlo : tcp.seq;
            bit<32> end = seq + (bit<32>) length;
            if (in_window(session.src, session.dst, seq, end, ack)) {
                if (tcp.window > session.src.max_win) {
                    session.src.max_win = tcp.window;
                }
                if (SEQ_GE(end, session.src.seqlo)) {
                    session.src.seqlo = end;
                }
                bit<32> room = ack + span_of(tcp.window, session.src, session.dst);
                if (SEQ_GE(room, session.dst.seqhi)) {
                    session.dst.seqhi = room;
                }
                done = true;
            }
        }
    }
}
