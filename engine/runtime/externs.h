/* v1model's hashes, counters, meters and random numbers. */
#pragma once

#include "words.h"

/* Row n gives a byte's effect on a reflected CRC once n more bytes have followed it. */
typedef u32 crc_table[8][256];
static crc_table crc16_table, crc32_table;

static void fill_crc_table(crc_table table, u32 polynomial)
{
    for (u32 byte = 0; byte < 256; byte++) {
        u32 crc = byte;
        for (int row = 0; row < 8; row++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
            table[row][byte] = crc;
        }
    }
}

__attribute__((constructor)) static void fill_crc_tables(void)
{
    fill_crc_table(crc16_table, 0xa001);
    fill_crc_table(crc32_table, 0xedb88320);
}

static inline u32 reflected_crc(crc_table table, u32 crc, const u8 *bytes, size_t size)
{
    for (; size >= 8; size -= 8, bytes += 8) {
        u64 word;
        memcpy(&word, bytes, 8);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= table[7 - i][(u8)(word >> 8 * i)];
    }
    while (size--)
        crc = crc >> 8 ^ table[0][(u8)(crc ^ *bytes++)];
    return crc;
}

INLINE u64 hash_crc16(const u8 *bytes, size_t size) { return reflected_crc(crc16_table, 0, bytes, size); }
INLINE u64 hash_crc32(const u8 *bytes, size_t size) { return ~reflected_crc(crc32_table, ~0u, bytes, size); }

static inline u64 hash_csum16(const u8 *bytes, size_t size)
{
    u64 sum = 0;
    for (; size >= 4; size -= 4, bytes += 4)
        sum += load_be(bytes, 4);
    for (size_t i = 0; i < size; i++)
        sum += (u64)bytes[i] << (i & 1 ? 0 : 8);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return sum ^ 0xffff;
}

static inline u64 hash_identity(const u8 *bytes, size_t size)
{
    u64 value = 0;
    for (size_t i = 0; i < at_most(size, 8); i++)
        value = value << 8 | bytes[i];
    return value;
}

INLINE u64 reduce(u64 hash, u64 size) { return size ? hash % size : 0; }

INLINE void count_packet(u64 *counter, u64 segments, u64 length)
{
    counter[0] += segments;
    counter[1] += length;
}

/* Credit is in millionths of a token, so that a rate per second refills exactly each microsecond. */
struct bucket {
    u64 rate, burst, credit;
};

struct meter {
    u64 configured, refilled_at;
    struct bucket committed, peak;
};

enum { GREEN, YELLOW, RED, MILLION = 1000000 };

static inline int bucket_spend(struct bucket *bucket, u64 elapsed, u64 cost)
{
    u128 credit = bucket->credit + (u128)elapsed * bucket->rate;
    bucket->credit = credit < (u128)bucket->burst * MILLION ? (u64)credit : bucket->burst * MILLION;
    if (bucket->credit < cost * MILLION)
        return 0;
    bucket->credit -= cost * MILLION;
    return 1;
}

/* RFC 2698, colour-blind. */
static inline u64 meter_colour(struct meter *meter, u64 now, u64 cost)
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
static inline u64 random_between(u64 *state, u64 low, u64 high)
{
    u64 bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    return high < low ? low : low + (u64)(bits * ((u128)(high - low) + 1) >> 64);
}
