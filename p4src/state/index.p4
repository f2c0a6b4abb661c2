// The index leads from a key to its session's slot. It holds both keys of every session.
//
// A key hashes to a bucket and a mark. A bucket is a row of ways, and each way holds a mark, a binding and a slot.
// Ways share a mark only if their sessions are of one flow. The record has the whole key, and the reader compares it.

const bit<8> BUCKET_BITS = 19;
const bit<8> WAYS        = 16;

typedef bit<36>   mark_t;
typedef bit<1024> bucket_t;

register<bucket_t>(32w1 << BUCKET_BITS) buckets;
register<bit<320>>(1) index_secret;

// A copy of each bucket that has nothing but its first way; otherwise 0. Most packets need no more, and this fits a cache.
register<bit<64>>(32w1 << BUCKET_BITS) sole_ways;

// A binding says where the key must arrive to meet its state: on one interface, or one of these.
const iface_t FLOATING  = IFACE_NONE;
const iface_t STATELESS = IFACE_SELF;   // its side has none

// How a way suits a packet. The best counts, and of equals the first.
const bit<8> FIT_ALIEN     = 1;
const bit<8> FIT_STATELESS = 2;
const bit<8> FIT_FLOATING  = 3;
const bit<8> FIT_BOUND     = 4;

#define MARK(way) ways[64 * way + 63 : 64 * way + 28]
#define USED(way) ways[64 * way + 28 : 64 * way + 28]

// By whole ways. BMv2's shift counts have eight bits, so this takes four steps.
#define WAYS_UP(value, count) ((value) << ((count) << 4) << ((count) << 4) << ((count) << 4) << ((count) << 4))

// Where the index has a key, or would have it.
struct place_t {
    bit<32> bucket;
    bit<36> mark;
    bit<8>  fit;           // how well the best session with that mark suits the packet's interface
    slot_t  slot;          // of that session; NO_SLOT if there is none
    bit<8>  after;         // the first way after all that have the mark
}

// Whoever does not know the multiplier can't pick keys that collide (Dietzfelbinger's multiply-shift).
// A CRC would not do, even salted: it is linear. As an action, p4c does not copy this into each use of the result.
action multiply(in key_bits_t key, out bit<64> product) {
    bit<320> secret;
    index_secret.read(secret, 0);
    // The key's first byte meets too few bits of the secret to be sure of changing the product.
    product = (bit<64>) ((bit<320>) key * secret >> 256) ^ (bit<64>) key_hosted(key);
}

// Scatters runs of ports and addresses.
#define MIXED(product) ((product ^ product >> 32) * 0x9e3779b97f4a7c15)

action scatter(in bit<64> product, out bit<32> bucket, out mark_t mark) {
    bit<64> mixed = MIXED(product);
    bucket = (bit<32>) (mixed >> 64 - BUCKET_BITS);
    mark = (mark_t) mixed | 1;
}

control TryWay(in bit<64> way, in bit<8> number, in iface_t arrival, inout place_t place) {
    apply {
        if (way[63:28] == place.mark) {
            bit<8> fit = FIT_ALIEN;
            if      (way[27:20] == arrival)   { fit = FIT_BOUND; }
            else if (way[27:20] == FLOATING)  { fit = FIT_FLOATING; }
            else if (way[27:20] == STATELESS) { fit = FIT_STATELESS; }
            if (fit > place.fit) {
                place.fit = fit;
                place.slot = (slot_t) way[19:0];
            }
            place.after = number + 1;
        }
    }
}

control TryWays(in bit<256> four, in bit<8> first, in iface_t arrival, inout place_t place) {
    apply {
        if (four != 0) {
            TryWay.apply(four[63:0], first, arrival, place);
            TryWay.apply(four[127:64], first + 1, arrival, place);
            TryWay.apply(four[191:128], first + 2, arrival, place);
            TryWay.apply(four[255:192], first + 3, arrival, place);
        }
    }
}

control Probe(in key_bits_t key, in iface_t arrival, out place_t place) {
    apply {
        bit<64> product;
        bit<32> bucket;
        mark_t mark;
        multiply(key, product);
        scatter(product, bucket, mark);
        bit<64> sole;
        sole_ways.read(sole, bucket);
        place = { bucket = bucket, mark = mark, ... };
        if (sole[63:20] == mark ++ FLOATING) {
            // The usual case, in one test.
            place.fit = FIT_FLOATING;
            place.slot = (slot_t) sole[19:0];
            place.after = 1;
        } else {
            bucket_t ways;
            buckets.read(ways, bucket);
            TryWays.apply(ways[255:0], 0, arrival, place);
            if (ways[1023:256] != 0) {
                TryWays.apply(ways[511:256], 4, arrival, place);
                TryWays.apply(ways[767:512], 8, arrival, place);
                TryWays.apply(ways[1023:768], 12, arrival, place);
            }
        }
    }
}

// Whether some session has the key, or its bucket is all but full.
control Taken(in key_bits_t key, out bool taken) {
    apply {
        bit<64> product;
        bit<32> bucket;
        mark_t mark;
        multiply(key, product);
        scatter(product, bucket, mark);
        bucket_t ways;
        buckets.read(ways, bucket);
        taken = false;
        if (ways != 0) {
            taken = MARK(0) == mark || MARK(1) == mark || MARK(2) == mark || MARK(3) == mark;
            if (!taken && ways[1023:256] != 0) {
                taken = MARK(4) == mark || MARK(5) == mark || MARK(6) == mark || MARK(7) == mark
                     || MARK(8) == mark || MARK(9) == mark || MARK(10) == mark || MARK(11) == mark
                     || MARK(12) == mark || MARK(13) == mark || MARK(14) == mark || MARK(15) != 0;
            }
        }
    }
}

// The first free way of a bucket that is not before `first`, or WAYS.
control Vacancy(in bit<32> bucket, in bit<8> first, out bit<8> way) {
    bucket_t ways;
    bit<32> free;

    action find_free() {
        free = ~(bit<32>) (USED(15) ++ USED(14) ++ USED(13) ++ USED(12) ++ USED(11) ++ USED(10) ++ USED(9) ++ USED(8)
                           ++ USED(7) ++ USED(6) ++ USED(5) ++ USED(4) ++ USED(3) ++ USED(2) ++ USED(1) ++ USED(0))
               & ~32w0 << first;
    }

    apply {
        buckets.read(ways, bucket);
        way = first;
        if (ways != 0) {
            find_free();
            free = free & 0 - free;
            way = (bit<8>) ((bit<1>) HAS(free, 0xffff0000) ++ (bit<1>) HAS(free, 0xff00) ++ (bit<1>) HAS(free, 0xf0f0)
                            ++ (bit<1>) HAS(free, 0xcccc) ++ (bit<1>) HAS(free, 0xaaaa));
        }
    }
}

// A way's number in the whole index.
#define WAY(bucket, way) ((bucket) << 4 | (bit<32>) (way))

action write_bucket(in bit<32> bucket, in bucket_t ways) {
    buckets.write(bucket, ways);
    sole_ways.write(bucket, ways >> 64 == 0 ? (bit<64>) ways : 0);
}

// Flips bits of a way.
action change_way(in bit<32> number, in bit<64> flipped) {
    bucket_t ways;
    buckets.read(ways, number >> 4);
    ways = ways ^ WAYS_UP((bucket_t) flipped, (bit<8>) number & WAYS - 1);
    write_bucket(number >> 4, ways);
}

action link(in bit<32> number, in mark_t mark, in iface_t binding, in slot_t slot) {
    change_way(number, mark ++ binding ++ (bit<20>) slot);
}

action rebind(in bit<32> number, in iface_t old, in iface_t new) {
    change_way(number, 36w0 ++ (old ^ new) ++ 20w0);
}

#define WITHOUT(ways, number) (ways & ~WAYS_UP((bucket_t) ~64w0, (bit<8>) number & WAYS - 1))

control Unlink(in bit<32> first, in bit<32> second) {
    apply {
        bucket_t ways;
        buckets.read(ways, first >> 4);
        ways = WITHOUT(ways, first);
        write_bucket(first >> 4, ways);
        buckets.read(ways, second >> 4);
        ways = WITHOUT(ways, second);
        write_bucket(second >> 4, ways);
    }
}
