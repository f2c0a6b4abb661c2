// A short way through Track for most TCP packets: a plain segment within the windows of an established
// connection. It must store just what Track would, and leaves every other packet to it. A test compares the two.

#define STEADY_PEER(flags, phase) (176w0 ++ (bit<8>) (flags) ++ (bit<8>) (phase))
#define STEADY_LIVE(timeout, peer) (48w0 ++ (bit<8>) (timeout) ++ 8w0 ++ peer ++ peer)
const live_t STEADY_MASK  = STEADY_LIVE(0xff, STEADY_PEER(PEER_SEEN | PEER_STALE | PEER_COPIED, 0xff));
const live_t STEADY_VALUE = STEADY_LIVE(TIMEOUT_TCP_ESTABLISHED, STEADY_PEER(PEER_SEEN, PHASE_ESTABLISHED));

control TrackSteady(in headers_t hdr, inout metadata_t meta, out bool done) {
    apply {
        done = false;
        info_t info = meta.session.info;
        live_t live = meta.session.live;
        if (meta.flow.tcp_flags & (TCP_SYN | TCP_FIN | TCP_RST | TCP_ACK) == TCP_ACK
            && meta.session.status == SLOT_FOUND && live & STEADY_MASK == STEADY_VALUE
            && !HAS(INFO_FLAGS(info), SESSION_WATCH | SESSION_STAMPS)
            && info[255:0] == (meta.session.reverse == 1 ? meta.outbound ++ meta.inbound : meta.inbound ++ meta.outbound)) {
            // How far up `live` each peer lies.
            bit<8> src_place = meta.session.reverse == 1 ? 8w0 : 192;
            bit<8> dst_place = src_place ^ 192;
            live_t src = live >> src_place;
            live_t dst = live >> dst_place;
            bit<32> seqlo = PEER_SEQLO(src);
            bit<32> ack = hdr.tcp.ack;
            if (HAS(INFO_FLAGS(info), SESSION_MODULATE)) {
                meta.offsets = OFFSETS_FACING(info, meta.session.reverse);
                ack = ack - meta.offsets[31:0];
            }
            bit<32> seq = meta.tcp_data == 0 ? seqlo : hdr.tcp.seq;
            bit<32> end = seq + (bit<32>) meta.tcp_data;
            bit<32> span = (bit<32>) hdr.tcp.window;
            bit<32> dst_span = (bit<32>) PEER_MAX_WIN(dst);
            bit<32> ack_slack = 2 * ACK_SLACK;
            if (HAS(PEER_FLAGS(src & dst), PEER_SCALES)) {
                span = span << (PEER_FLAGS(src) & 15);
                dst_span = dst_span << (PEER_FLAGS(dst) & 15);
                ack_slack = ACK_SLACK + (ACK_SLACK << (PEER_FLAGS(src) & 15));
            }

            if (SEQ_GE(PEER_SEQHI(src), end) && SEQ_GE(seq, seqlo - dst_span)
                && PEER_SEQLO(dst) - ack + ACK_SLACK <= ack_slack && span != 0) {
                // Each field that moves on has its old bits flipped into the new.
                if (SEQ_GE(end, seqlo)) {
                    live = live ^ (live_t) (end ^ seqlo) << 64 << src_place;
                }
                if (hdr.tcp.window > PEER_MAX_WIN(src)) {
                    live = live ^ (live_t) (hdr.tcp.window ^ PEER_MAX_WIN(src)) << 16 << src_place;
                }
                if (SEQ_GE(ack + span, PEER_SEQHI(dst))) {
                    live = live ^ (live_t) (ack + span ^ PEER_SEQHI(dst)) << 32 << dst_place;
                }
                live = live + ((live_t) (48w1 ++ (bit<48>) meta.ip_length) << 96 << src_place);
                slot_lives.write(meta.session.slot, meta.now ++ live[399:0]);
                done = true;
            }
        }
    }
}
