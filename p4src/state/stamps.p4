// `reassemble tcp`: a TTL that never sinks, timestamps that hide a host's uptime, and checks on those timestamps.

// After twelve days a fast timestamp clock may have wrapped.
const time_t STAMPS_LIFETIME = 48w12 * 86400 * 1000000;
const time_t STAMPS_GRACE    = 30 * 1000000;

control TrackStamps(inout metadata_t meta, in bool established) {
    apply {
        bit<(2 * STAMPS_BYTES * 8)> both;
        slot_stamps.read(both, meta.session.slot);
        bool reverse = meta.session.reverse;
        stamps_t src = unpack_stamps((stamps_bits_t) (reverse ? both : both >> STAMPS_BITS));
        stamps_t dst = unpack_stamps((stamps_bits_t) (reverse ? both >> STAMPS_BITS : both));
        bit<32> src_offset = reverse ? meta.session.info.responder_stamp_offset : meta.session.info.initiator_stamp_offset;
        bit<32> dst_offset = reverse ? meta.session.info.initiator_stamp_offset : meta.session.info.responder_stamp_offset;
        bool checked = established && src.echoes && dst.echoes && meta.now < meta.session.info.created + STAMPS_LIFETIME;

        if (src.ttl > meta.ttl) {
            meta.ttl = src.ttl;
        }
        src.ttl = meta.ttl;

        if (meta.options.stamp_place != 0) {
            bit<64> option = (bit<64>) SHIFT_DOWN(meta.options.bytes, meta.options.stamp_place - STAMP_LENGTH);
            bit<32> value = (bit<32>) (option >> 32);
            bool echoes = (bit<32>) option != 0;
            bit<32> echo = (bit<32>) option - dst_offset;
            // RFC 7323 allows a tick each millisecond. This is 1,098 a second.
            time_t idle = meta.now + STAMPS_GRACE - src.when;
            bit<32> ticks = (bit<32>) ((idle >> 10) + (idle >> 13));

            if (meta.options.stamp_twice || checked && (
                    // No value older than one that the receiver has already echoed.
                    !SEQ_GE(value, dst.echoed)
                    // No clock that runs faster than a host's may.
                    || !SEQ_GE(src.highest + ticks, value)
                    // No echo of a value that the receiver never sent.
                    || (echoes && !(SEQ_GE(dst.highest, echo) && SEQ_GE(echo, dst.first))))) {
                meta.reason = Reason.BAD_TIMESTAMP;
            }

            if (!src.sent) {
                src.first = value;
                src.highest = value;
            }
            src.highest = SEQ_MAX(value, src.highest);
            if (echoes && (!src.echoes || SEQ_GE(echo, src.echoed))) {
                src.echoed = echo;
            }
            src.when = meta.now;
            src.sent = true;
            src.echoes = src.echoes || echoes;
            src.on_data = src.on_data || meta.tcp_data != 0;
            meta.edits.stamp_change = option ^ ((value + src_offset) ++ (echoes ? echo : 0));
        } else if (checked && meta.tcp_data != 0 && src.on_data && !HAS(meta.flow.tcp_flags, TCP_RST)) {
            meta.reason = Reason.BAD_TIMESTAMP;
        }

        if (meta.reason == Reason.NONE) {
            slot_stamps.write(meta.session.slot, pack_stamps(reverse ? dst : src) ++ pack_stamps(reverse ? src : dst));
        }
    }
}
