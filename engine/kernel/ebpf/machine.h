/*
 * words.h's operations as eBPF's verifier can follow them. It walks every path, and eBPF has no conditional move,
 * so a truth that is used as a number comes from arithmetic.
 */
#pragma once

#define NULL ((void *)0)
#define UNROLL _Pragma("clang loop unroll(full)")
#define BULK INLINE
#define LOOSE(size) size /* clang would move them byte by byte */

/* Keeps values in memory, where they crowd neither the ten registers nor the verifier's states. */
#define BARRIER asm volatile("" ::: "memory")

/* Hides where a value comes from, or clang would turn the arithmetic back into branches. */
INLINE u64 opaque(u64 a)
{
    asm("" : "+r"(a));
    return a;
}

#define KNOWN(a) __builtin_constant_p(a)

INLINE int same(u64 a, u64 b) { return (KNOWN(a) ? a : opaque(a)) == b; }
INLINE int less(u64 a, u64 b) { return a < b; }
INLINE u64 is_zero(u64 a) { return KNOWN(a) ? !a : opaque(~a & opaque(a - 1)) >> 63; }
INLINE u64 is_below(u64 a, u64 b) { return KNOWN(a < b) ? a < b : opaque((~a & b) | (~(a ^ b) & (a - b))) >> 63; }
INLINE u64 pick(u64 truth, u64 yes, u64 no) { return KNOWN(truth) ? truth ? yes : no : no ^ ((yes ^ no) & opaque(-truth)); }

/* In one register, so that the verifier learns the bound of the very value that is used. */
INLINE u64 bounded(u64 index, u64 last)
{
    if (KNOWN(index))
        return index < last ? index : last;
    asm("if %0 <= %1 goto +1; %0 = %1" : "+&r"(index) : "r"(last));
    return index;
}

/* For a lookup that can't fail, which the verifier does not know. */
INLINE void *surely(void *pointer)
{
    asm volatile("if %0 != 0 goto +2; r0 = 0; exit" : "+r"(pointer));
    return pointer;
}

INLINE u64 product_high(u64 a, u64 b)
{
    u64 a0 = (u32)a, a1 = a >> 32, b0 = (u32)b, b1 = b >> 32;
    u64 first = a1 * b0 + (a0 * b0 >> 32), second = a0 * b1 + (u32)first;
    return a1 * b1 + (first >> 32) + (second >> 32);
}

#define EACH_LIMB(statement) \
    UNROLL for (unsigned i = 0; i < limbs; i++) \
    { \
        statement; \
        BARRIER; \
    }

INLINE void wide_clear(u64 *to, unsigned limbs) { EACH_LIMB(to[i] = 0) }
INLINE void wide_copy(u64 *to, const u64 *from, unsigned limbs) { EACH_LIMB(to[i] = from[i]) }
INLINE void wide_and(u64 *to, const u64 *a, const u64 *b, unsigned limbs) { EACH_LIMB(to[i] = a[i] & b[i]) }
INLINE void wide_or(u64 *to, const u64 *a, const u64 *b, unsigned limbs) { EACH_LIMB(to[i] = a[i] | b[i]) }
INLINE void wide_xor(u64 *to, const u64 *a, const u64 *b, unsigned limbs) { EACH_LIMB(to[i] = a[i] ^ b[i]) }

INLINE u64 wide_any(const u64 *a, unsigned limbs)
{
    u64 any = 0;
    EACH_LIMB(any = opaque(any | a[i]))
    return any;
}

/* Column by column. A column's halves are added up apart, so that no sum overflows. */
INLINE void wide_multiply(u64 *product, const u64 *a, const u64 *b, unsigned limbs)
{
    const u32 *x = (const u32 *)a, *y = (const u32 *)b;
    u64 low = 0;
    UNROLL
    for (unsigned column = 0; column < 2 * limbs; column++) {
        u64 high = 0;
        UNROLL
        for (unsigned i = 0; i <= column; i++) {
            u64 part = (u64)x[i] * y[column - i];
            low = opaque(low + part);
            high = opaque(high + (part >> 32));
            BARRIER;
        }
        ((u32 *)product)[column] = (u32)low;
        low = high + ((low - (high << 32)) >> 32);
    }
}
