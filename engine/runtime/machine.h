/* The operations that this machine and eBPF each do in their own way. words.h builds on them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !defined(__SIZEOF_INT128__)
#error "the embedded engine needs a 64-bit little-endian machine"
#endif

typedef unsigned __int128 u128;

#define EXPORT __attribute__((visibility("default")))
#define UNROLL _Pragma("GCC unroll 16")
#define BULK UNUSED __attribute__((noinline)) static
#define BARRIER
#define LOOSE(size) 1

INLINE u64 opaque(u64 a) { return a; }

/* Functions, not operators: generated code may compare constants, which would draw warnings. */
INLINE int same(u64 a, u64 b) { return a == b; }
INLINE int less(u64 a, u64 b) { return a < b; }
INLINE u64 is_zero(u64 a) { return a == 0; }
INLINE u64 is_below(u64 a, u64 b) { return a < b; }
INLINE u64 pick(u64 truth, u64 yes, u64 no) { return truth ? yes : no; }
INLINE u64 bounded(u64 index, u64 last) { return index < last ? index : last; }

INLINE u64 product_high(u64 a, u64 b) { return (u64)((u128)a * b >> 64); }

/* Two limbs at once, wherever they lie. */
typedef u64 pair __attribute__((vector_size(16), aligned(8), may_alias));

/* Where GCC takes the code for cold, memcpy becomes `rep movs`, whose cache misses overlap with no others. */
INLINE void wide_copy(u64 *to, const u64 *from, unsigned limbs)
{
    UNROLL
    for (unsigned i = 0; i < limbs / 2; i++)
        ((pair *)to)[i] = ((const pair *)from)[i];
    if (limbs % 2)
        to[limbs - 1] = from[limbs - 1];
}

/* The result may be one of the operands. */
#define WIDE_BITWISE(name, op) \
    static inline void name(u64 *result, const u64 *a, const u64 *b, unsigned limbs) \
    { \
        UNROLL for (unsigned i = 0; i < limbs / 2; i++) \
            ((pair *)result)[i] = ((const pair *)a)[i] op ((const pair *)b)[i]; \
        if (limbs % 2) \
            result[limbs - 1] = a[limbs - 1] op b[limbs - 1]; \
    }

WIDE_BITWISE(wide_and, &)
WIDE_BITWISE(wide_or, |)
WIDE_BITWISE(wide_xor, ^)

static inline u64 wide_any(const u64 *a, unsigned limbs)
{
    pair any = {a[limbs - 1], 0};
    UNROLL
    for (unsigned i = 0; i < limbs / 2; i++)
        any |= ((const pair *)a)[i];
    return any[0] | any[1];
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
