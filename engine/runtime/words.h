/* Arithmetic on 64-bit words, and on wide numbers held as limbs, least significant first. For both back ends. */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

#define UNUSED __attribute__((unused))
#define INLINE static inline __attribute__((always_inline))

#include <machine.h>

INLINE u64 at_most(u64 a, u64 limit) { return pick(is_below(a, limit), a, limit); }
INLINE u64 within(u64 index, u64 size) { return size & (size - 1) ? bounded(index, size - 1) : opaque(index) & (size - 1); }
INLINE u64 sign_of(u64 a) { return (u64)((i64)a >> 63); }

/* At any address. */
typedef u16 loose16 __attribute__((aligned(LOOSE(2)), may_alias));
typedef u32 loose32 __attribute__((aligned(LOOSE(4)), may_alias));
typedef u64 loose64 __attribute__((aligned(LOOSE(8)), may_alias));

/* Reads 1 to 8 bytes, in pieces that the processor can load directly. */
INLINE u64 load_be(const u8 *from, unsigned size)
{
    if (size == 8)
        return __builtin_bswap64(*(const loose64 *)from);
    u64 value = size & 4 ? __builtin_bswap32(*(const loose32 *)from) : 0;
    if (size & 2)
        value = value << 16 | __builtin_bswap16(*(const loose16 *)(from + (size & 4)));
    return size & 1 ? value << 8 | from[size - 1] : value;
}

INLINE void store_be(u8 *to, unsigned size, u64 value)
{
    if (size == 8)
        *(loose64 *)to = __builtin_bswap64(value);
    if (size & 4)
        *(loose32 *)to = __builtin_bswap32((u32)(value >> 8 * (size & 3)));
    if (size & 2)
        *(loose16 *)(to + (size & 4)) = __builtin_bswap16((u16)(value >> 8 * (size & 1)));
    if (size & 1)
        to[size - 1] = (u8)value;
}

BULK void load_limbs(u64 *to, const u8 *from, unsigned size)
{
    UNROLL
    for (unsigned i = 0; i < size / 8; i++)
        to[i] = load_be(from + size - 8 * i - 8, 8);
    if (size % 8)
        to[size / 8] = load_be(from, size % 8);
}

BULK u8 *append_limbs(u8 *to, const u64 *from, unsigned size)
{
    UNROLL
    for (unsigned i = 0; i < size / 8; i++)
        store_be(to + size - 8 * i - 8, 8, from[i]);
    if (size % 8)
        store_be(to, size % 8, from[size / 8]);
    return to + size;
}

/* Adds `b ^ flip`, and `flip`'s lowest bit. */
INLINE void wide_sum(u64 *sum, const u64 *a, const u64 *b, unsigned limbs, u64 flip)
{
    u64 carry = flip & 1;
    UNROLL
    for (unsigned i = 0; i < limbs; i++) {
        u64 left = a[i], right = b[i] ^ flip;
        sum[i] = left + right + carry;
        carry = ((left & right) | ((left | right) & ~sum[i])) >> 63;
        BARRIER;
    }
}

INLINE void wide_add(u64 *sum, const u64 *a, const u64 *b, unsigned limbs) { wide_sum(sum, a, b, limbs, 0); }
INLINE void wide_subtract(u64 *rest, const u64 *a, const u64 *b, unsigned limbs) { wide_sum(rest, a, b, limbs, ~0ull); }

/* The bits from `position` up, which lies in no limb after `last`. `padded` has a limb more than that can need. */
INLINE void wide_slice(u64 *slice, unsigned limbs, const u64 *padded, unsigned last, u64 position)
{
    const u64 *from = padded + bounded(position / 64, last);
    UNROLL
    for (unsigned i = 0; i < limbs; i++) {
        slice[i] = from[i] >> position % 64 | from[i + 1] << 1 << (63 - position % 64);
        BARRIER;
    }
}
