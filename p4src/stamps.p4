// `reassemble tcp`: a TTL that never sinks, timestamps that hide a host's uptime, and checks on those timestamps.

typedef bit<192> stamps_t;
#define STAMPS_OFFSET(s)  (s)[191:160]
#define STAMPS_FIRST(s)   (s)[159:128]   // the first value it sent
#define STAMPS_HIGHEST(s) (s)[127:96]    // the highest value it has sent
#define STAMPS_ECHOED(s)  (s)[95:64]     // the highest of the other peer's values that it has echoed
#define STAMPS_WHEN(s)    (s)[63:16]
#define STAMPS_TTL(s)     (s)[15:8]
#define STAMPS_FLAGS(s)   (s)[7:0]

const bit<8> STAMPS_SENT    = 0x01;
const bit<8> STAMPS_ECHOES  = 0x02;
const bit<8> STAMPS_ON_DATA = 0x04;      // it has stamped a segment with data, and so must stamp them all

// After twelve days a fast timestamp clock may have wrapped.
const time_t STAMPS_LIFETIME = 48w12 * 86400 * 1000000;
const time_t STAMPS_GRACE    = 30 * 1000000;

control TrackStamps(inout metadata_t meta, in bool established) {
    apply {
        bit<384> both;
        slot_stamps.read(both, meta.session.slot - CACHE_SLOTS);
        stamps_t src = meta.session.reverse == 1 ? both[191:0] : both[383:192];
        stamps_t dst = meta.session.reverse == 1 ? both[383:192] : both[191:0];
        bool checked = established && HAS(STAMPS_FLAGS(src) & STAMPS_FLAGS(dst), STAMPS_ECHOES)
                       && meta.now < INFO_CREATED(meta.session.info) + STAMPS_LIFETIME;

        if (STAMPS_TTL(src) > meta.ttl) {
            meta.ttl = STAMPS_TTL(src);
        }
        STAMPS_TTL(src) = meta.ttl;

        if (meta.options.stamp_place != 0) {
            bit<64> option = (bit<64>) SHIFT_DOWN(meta.options.bytes, meta.options.stamp_place & ~PLACE_FOUND);
            bit<32> value = option[63:32];
            bit<32> echo = option[31:0] - STAMPS_OFFSET(dst);
            bool echoes = option[31:0] != 0;
            // RFC 7323 allows a tick each millisecond. This is 1,098 a second.
            time_t idle = meta.now + STAMPS_GRACE - STAMPS_WHEN(src);
            bit<32> ticks = (bit<32>) ((idle >> 10) + (idle >> 13));

            if (checked && (
                    // No value older than one that the receiver has already echoed.
                    !SEQ_GE(value, STAMPS_ECHOED(dst))
                    // No clock that runs faster than a host's may.
                    || !SEQ_GE(STAMPS_HIGHEST(src) + ticks, value)
                    // No echo of a value that the receiver never sent.
                    || (echoes && !(SEQ_GE(STAMPS_HIGHEST(dst), echo) && SEQ_GE(echo, STAMPS_FIRST(dst)))))) {
                meta.reason = REASON_BAD_TIMESTAMP;
            }

            if (!HAS(STAMPS_FLAGS(src), STAMPS_SENT)) {
                STAMPS_FIRST(src) = value;
                STAMPS_HIGHEST(src) = value;
            }
            STAMPS_HIGHEST(src) = SEQ_MAX(value, STAMPS_HIGHEST(src));
            if (echoes && (!HAS(STAMPS_FLAGS(src), STAMPS_ECHOES) || SEQ_GE(echo, STAMPS_ECHOED(src)))) {
                STAMPS_ECHOED(src) = echo;
            }
            STAMPS_WHEN(src) = meta.now;
            STAMPS_FLAGS(src) = STAMPS_FLAGS(src) | STAMPS_SENT | (echoes ? STAMPS_ECHOES : 0)
                                | (meta.tcp_data != 0 ? STAMPS_ON_DATA : 0);
            meta.stamp_change = option ^ ((value + STAMPS_OFFSET(src)) ++ (echoes ? echo : 0));
        } else if (checked && meta.tcp_data != 0 && HAS(STAMPS_FLAGS(src), STAMPS_ON_DATA)
                   && !HAS(meta.flow.tcp_flags, TCP_RST)) {
            meta.reason = REASON_BAD_TIMESTAMP;
        }

        if (meta.reason == REASON_NONE) {
            slot_stamps.write(meta.session.slot - CACHE_SLOTS, meta.session.reverse == 1 ? dst ++ src : src ++ dst);
        }
    }
}
