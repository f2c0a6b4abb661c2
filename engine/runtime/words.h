/* Arithmetic on 64-bit words, and on wide numbers held as limbs, least significant first. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !defined(__SIZEOF_INT128__)
#error "the embedded engine needs a 64-bit little-endian machine"
#endif

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;
typedef long long i64;
typedef unsigned __int128 u128;

#define UNUSED __attribute__((unused))
#define INLINE static inline __attribute__((always_inline))
#define EXPORT __attribute__((visibility("default")))

/* Functions, not operators: generated code may compare constants, which would draw warnings. */
INLINE int is_true(u64 a) { return a != 0; }
INLINE u64 is_zero(u64 a) { return a == 0; }
INLINE u64 is_below(u64 a, u64 b) { return a < b; }
INLINE u64 pick(u64 truth, u64 yes, u64 no) { return truth ? yes : no; }
INLINE u64 at_most(u64 a, u64 limit) { return a < limit ? a : limit; }
INLINE u64 sign_of(u64 a) { return (u64)((i64)a >> 63); }

/* Reads 1 to 8 bytes, in pieces that the processor can load directly. */
INLINE u64 load_be(const u8 *from, unsigned size)
{
    u64 value = 0;
    if (size == 8) {
        memcpy(&value, from, 8);
        return __builtin_bswap64(value);
    }
    if (size & 4) {
        u32 piece;
        memcpy(&piece, from, 4);
        value = __builtin_bswap32(piece);
    }
    if (size & 2) {
        u16 piece;
        memcpy(&piece, from + (size & 4), 2);
        value = value << 16 | __builtin_bswap16(piece);
    }
    return size & 1 ? value << 8 | from[size - 1] : value;
}

INLINE void store_be(u8 *to, unsigned size, u64 value)
{
    value = __builtin_bswap64(value << (64 - 8 * size));
    memcpy(to, &value, size);
}

INLINE u8 *append(u8 *to, const u8 *from, size_t size)
{
    memcpy(to, from, size);
    return to + size;
}

UNUSED __attribute__((noinline)) static void load_limbs(u64 *to, const u8 *from, unsigned size)
{
    for (; size >= 8; size -= 8)
        *to++ = load_be(from + size - 8, 8);
    if (size)
        *to = load_be(from, size);
}

UNUSED __attribute__((noinline)) static u8 *append_limbs(u8 *to, const u64 *from, unsigned size)
{
    unsigned left = size;
    for (; left >= 8; left -= 8)
        store_be(to + left - 8, 8, *from++);
    if (left)
        store_be(to, left, *from);
    return to + size;
}

/* Two limbs at once, wherever they lie. */
typedef u64 pair __attribute__((vector_size(16), aligned(8), may_alias));

/* Where GCC takes the code for cold, memcpy becomes `rep movs`, whose cache misses overlap with no others. */
INLINE void wide_copy(u64 *to, const u64 *from, unsigned limbs)
{
#pragma GCC unroll 16
    for (unsigned i = 0; i < limbs / 2; i++)
        ((pair *)to)[i] = ((const pair *)from)[i];
    if (limbs % 2)
        to[limbs - 1] = from[limbs - 1];
}

/* The result may be one of the operands. */
#define WIDE_BITWISE(name, op) \
    static inline void name(u64 *result, const u64 *a, const u64 *b, unsigned limbs) \
    { \
        _Pragma("GCC unroll 16") for (unsigned i = 0; i < limbs / 2; i++) \
            ((pair *)result)[i] = ((const pair *)a)[i] op ((const pair *)b)[i]; \
        if (limbs % 2) \
            result[limbs - 1] = a[limbs - 1] op b[limbs - 1]; \
    }

WIDE_BITWISE(wide_and, &)
WIDE_BITWISE(wide_or, |)
WIDE_BITWISE(wide_xor, ^)

static inline u64 wide_is_zero(const u64 *a, unsigned limbs)
{
    pair any = {a[limbs - 1], 0};
#pragma GCC unroll 16
    for (unsigned i = 0; i < limbs / 2; i++)
        any |= ((const pair *)a)[i];
    return is_zero(any[0] | any[1]);
}

static inline void wide_add(u64 *sum, const u64 *a, const u64 *b, unsigned limbs)
{
    u128 carry = 0;
    for (unsigned i = 0; i < limbs; i++, carry >>= 64)
        sum[i] = (u64)(carry += (u128)a[i] + b[i]);
}

static inline void wide_subtract(u64 *difference, const u64 *a, const u64 *b, unsigned limbs)
{
    u128 carry = 1;
    for (unsigned i = 0; i < limbs; i++, carry >>= 64)
        difference[i] = (u64)(carry += (u128)a[i] + ~b[i]);
}

static inline void wide_multiply(u64 *product, const u64 *a, const u64 *b, unsigned limbs)
{
    u128 sum = 0;
#pragma GCC unroll 8
    for (unsigned column = 0; column < limbs; column++) {
        u64 overflows = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i <= column; i++)
            overflows += __builtin_add_overflow(sum, (u128)a[i] * b[column - i], &sum);
        product[column] = (u64)sum;
        sum = (u128)overflows << 64 | sum >> 64;
    }
}

INLINE u64 wide_limb(const u64 *a, i64 limbs, u64 fill, i64 index)
{
    return index < 0 ? 0 : index < limbs ? a[index] : fill;
}

/* The bits from `position` up, of a number with zeros below it and `fill` above. */
static inline void wide_slice(u64 *slice, i64 slice_limbs, const u64 *a, i64 limbs, u64 fill, i64 position)
{
    for (i64 i = 0; i < slice_limbs; i++) {
        u64 low = wide_limb(a, limbs, fill, (position >> 6) + i);
        u64 high = wide_limb(a, limbs, fill, (position >> 6) + i + 1);
        slice[i] = (u64)(((u128)high << 64 | low) >> (position & 63));
    }
}
