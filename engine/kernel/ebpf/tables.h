/* Lookups, under the lock. Tables of one shape share a map, whose keys start with the table's slot and whose values are entries. */
#pragma once

INLINE u64 *find_exact(void *map, u64 slot, const u64 *key, unsigned limbs)
{
    shared.key[0] = slot;
    wide_copy(shared.key + 1, key, limbs);
    return bpf_map_lookup_elem(map, shared.key);
}

/* A trie's key is its length in bits, and then bytes, the most significant first. */
INLINE u64 *find_prefix(void *map, u32 slot, const u64 *key, unsigned limbs)
{
    shared.key[0] = (u64)__builtin_bswap32(slot) << 32 | (32 + 64 * limbs);
    EACH_LIMB(shared.key[limbs - i] = __builtin_bswap64(key[i]))
    return bpf_map_lookup_elem(map, shared.key);
}

/* Each of the first `ranges` limbs holds a range, with its upper end in place of a mask. */
INLINE int list_entry_matches(const u64 *value, const u64 *key, unsigned limbs, unsigned ranges)
{
    u64 misses = 0;
    EACH_LIMB(misses |= i < ranges ? is_below(key[i], value[i]) | is_below(value[limbs + i], key[i])
                                   : (key[i] & value[limbs + i]) ^ value[i])
    return same(misses, 0);
}

/*
 * A list lies in shared memory: the default entry, an entry that only links to the first, and the others. Each has
 * the number of the next in place of its packets. `search_SLOT` returns the number of the first that matches, or 0.
 */
#define LIST_ENTRY(slot, number, stride, capacity) (OBJECT(slot) + bounded(number, capacity + 1) * stride)
#define LIST(slot, limbs, ranges, stride, capacity) \
    static long step_##slot(UNUSED u32 turn, struct context **held) \
    { \
        struct context *c = *held; \
        c->cursor = LIST_ENTRY(slot, c->cursor, stride, capacity)[ENTRY_PACKETS]; \
        const u64 *entry = LIST_ENTRY(slot, c->cursor, stride, capacity); \
        return !c->cursor || list_entry_matches(entry + ENTRY_IDENTITY, shared.key, limbs, ranges); \
    } \
    ROUTINE u64 search_##slot(struct context *c) \
    { \
        if (!c) \
            return 0; \
        struct context *held = c; \
        c->cursor = 1; \
        bpf_loop(capacity + 1, step_##slot, &held, 0); \
        return c->cursor; \
    }
#define find_listed(slot, sought, limbs, stride, capacity) \
    ({ \
        wide_copy(shared.key, sought, limbs); \
        u64 number = search_##slot(c); \
        number ? LIST_ENTRY(slot, number, stride, capacity) : NULL; \
    })
