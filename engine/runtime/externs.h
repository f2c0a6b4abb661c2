/* v1model's checksums, counters, meters and random numbers. For both back ends. */
#pragma once

#include "words.h"

/* The checksum of data whose pieces add up to `sum`. */
INLINE u64 finish_csum16(u64 sum)
{
    sum = (sum & 0xffffffff) + (sum >> 32);
    UNROLL
    for (int round = 0; round < 3; round++)
        sum = (sum & 0xffff) + (sum >> 16);
    return sum ^ 0xffff;
}

INLINE u64 reduce(u64 hash, u64 size) { return size ? hash % size : 0; }

#define count_packet(counter, c) ((counter)[0] += (c)->segments, (counter)[1] += (c)->wire_length)

/* Credit is in millionths of a token, so that a rate per second refills exactly each microsecond. */
struct bucket {
    u64 rate, burst, credit;
};

struct meter {
    u64 configured, refilled_at;
    struct bucket committed, peak;
};

enum { GREEN, YELLOW, RED, MILLION = 1000000 };

INLINE int bucket_spend(struct bucket *bucket, u64 elapsed, u64 cost)
{
    u64 room = bucket->burst * MILLION - bucket->credit;
    bucket->credit += pick(is_zero(product_high(elapsed, bucket->rate)), at_most(elapsed * bucket->rate, room), room);
    if (bucket->credit < cost * MILLION)
        return 0;
    bucket->credit -= cost * MILLION;
    return 1;
}

/* RFC 2698, colour-blind. */
INLINE u64 meter_colour(struct meter *meter, u64 now, u64 cost)
{
    if (!meter->configured)
        return GREEN;
    u64 elapsed = now > meter->refilled_at ? now - meter->refilled_at : 0;
    meter->refilled_at = now;
    int within_peak = bucket_spend(&meter->peak, elapsed, cost);
    int within_committed = bucket_spend(&meter->committed, elapsed, within_peak ? cost : 0);
    return !within_peak ? RED : within_committed ? GREEN : YELLOW;
}

/* SplitMix64, scaled to the range with both ends included. */
INLINE u64 random_between(u64 *state, u64 low, u64 high)
{
    u64 bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    u64 count = high - low + 1;
    return high < low ? low : count ? low + product_high(bits, count) : bits;
}
