// The index leads from a key to its session's slot. It holds both keys of every session.
//
// A key hashes to a bucket and a mark. A bucket is a row of ways, the newest lowest, and each way holds a mark
// and a slot. No bucket has one mark for two sessions. The record has the whole key, and the reader compares it.

const bit<8> BUCKET_BITS = 19;
const bit<8> WAYS        = 16;

typedef bit<40>   mark_t;
typedef bit<1024> bucket_t;

register<bucket_t>(32w1 << BUCKET_BITS) buckets;
register<bit<320>>(1) index_secret;

#define MARK(way) ways[64 * way + 63 : 64 * way + 24]

// By whole ways. BMv2's shift counts have eight bits, so these take four steps.
#define WAYS_DOWN(value, count) ((value) >> ((count) << 4) >> ((count) << 4) >> ((count) << 4) >> ((count) << 4))
#define WAYS_UP(value, count)   ((value) << ((count) << 4) << ((count) << 4) << ((count) << 4) << ((count) << 4))

// Where a key is, or would be.
struct place_t {
    bit<32> bucket;
    mark_t  mark;
    bit<8>  way;
    slot_t  slot;      // NO_SLOT if the mark is not there
    bool    vacant;    // a new session may have this key
}

// Whoever does not know the multiplier can't pick keys that collide (Dietzfelbinger's multiply-shift).
// A CRC would not do, even salted: it is linear. As an action, p4c does not copy this into each use of the result.
action multiply(in key_bits_t key, out bit<64> product) {
    bit<320> secret;
    index_secret.read(secret, 0);
    product = (bit<64>) ((bit<320>) key * secret >> 256);
}

// Scatters runs of ports and addresses.
action scatter(in bit<64> product, out bit<32> bucket, out mark_t mark) {
    bit<64> mixed = (product ^ product >> 32) * 0x9e3779b97f4a7c15;
    bucket = (bit<32>) (mixed >> 64 - BUCKET_BITS);
    mark = (mark_t) mixed | 1;
}

control Probe(in key_bits_t key, out place_t place) {
    apply {
        bit<64> product;
        bit<32> bucket;
        mark_t mark;
        multiply(key, product);
        scatter(product, bucket, mark);
        bucket_t ways;
        buckets.read(ways, bucket);
        place = { bucket = bucket, mark = mark, ... };
        if (MARK(0) == mark) {
            place.slot = (slot_t) ways[23:0];
        } else if (MARK(1) == 0) {
            place.vacant = true;
        } else {
            bit<8> way = WAYS;
            if      (MARK(1) == mark)  { way = 1; }  else if (MARK(2) == mark)  { way = 2; }
            else if (MARK(3) == mark)  { way = 3; }  else if (MARK(4) == mark)  { way = 4; }
            else if (MARK(5) == mark)  { way = 5; }  else if (MARK(6) == mark)  { way = 6; }
            else if (MARK(7) == mark)  { way = 7; }  else if (MARK(8) == mark)  { way = 8; }
            else if (MARK(9) == mark)  { way = 9; }  else if (MARK(10) == mark) { way = 10; }
            else if (MARK(11) == mark) { way = 11; } else if (MARK(12) == mark) { way = 12; }
            else if (MARK(13) == mark) { way = 13; } else if (MARK(14) == mark) { way = 14; }
            else if (MARK(15) == mark) { way = 15; }
            if (way == WAYS) {
                // Room for two, since both keys of a session may fall in one bucket.
                place.vacant = MARK(14) == 0;
            } else {
                place.way = way;
                place.slot = (slot_t) (bit<24>) WAYS_DOWN(ways, way);
            }
        }
    }
}

action link(in place_t place, in slot_t slot) {
    bucket_t ways;
    buckets.read(ways, place.bucket);
    buckets.write(place.bucket, ways << 64 | (bucket_t) (place.mark ++ (bit<24>) slot));
}

action unlink(in place_t place) {
    bucket_t ways;
    buckets.read(ways, place.bucket);
    bucket_t older = WAYS_UP(~(bucket_t) 0, place.way);
    buckets.write(place.bucket, ways >> 64 & older | ways & ~older);
}
