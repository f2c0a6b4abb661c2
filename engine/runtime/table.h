/* P4 tables and their three lookups. A lookup returns an entry's number, or 0: the default entry. */
#pragma once

#include "pass.h"

enum lookup { LOOKUP_EXACT, LOOKUP_PREFIX, LOOKUP_LIST };

/* A vacant entry has action 0, and keeps the number of the next vacant one in place of its packets. */

/* A trie node branches on the four key bits from `position` up. Levels that would not branch are left out. */
struct node {
    u32 position, next_vacant;
    struct {
        u32 child;
        u32 entry; /* the longest prefix that ends in this node and covers this branch */
    } branch[16];
    u64 key[]; /* everything below agrees with this above the node's four bits */
};

enum { CENSUS = 1 << 10, CENSUS_SHIFT = 22, LARGE_INDEX = 1 << 16 };

struct table {
    u64 *entries;
    u64 *index; /* open addressing by identity; each slot is (hash << 32 | entry), or 0 */
    u64 secret[2]; /* keys the hash, so that senders cannot choose collisions */
    u32 index_mask, count, stride, root;
    u8 *nodes;
    u32 *order; /* a list's entries, highest priority first */
    u64 last_key; /* of the last prefix lookup, if the key is one limb */
    u32 last_found; /* one more than what it found, or 0 once the table has changed */
    u32 node_size, range_limbs;
    u32 lookup, key_limbs, identity_limbs, capacity;
    u32 entries_used, vacant_entry, nodes_used, vacant_node;
    u64 entries_size, nodes_size, order_size; /* in bytes */
    u64 *next_index; /* twice as large; it takes over once it has all the slots */
    u32 slots_copied;
    u32 census[CENSUS]; /* entries by the top of their hash, which spares most misses a trip to a large index */
};

INLINE u64 *entry_at(const struct table *table, u32 number) { return table->entries + (u64)number * table->stride; }
INLINE u64 *identity_at(const struct table *table, u32 number) { return entry_at(table, number) + ENTRY_IDENTITY; }
INLINE unsigned nibble_at(const u64 *key, u32 position) { return key[position / 64] >> position % 64 & 15; }

INLINE struct node *node_at(const struct table *table, u32 number)
{
    return (struct node *)(table->nodes + (u64)number * table->node_size);
}

INLINE u64 fold_product(u64 a, u64 b)
{
    u128 product = (u128)a * b;
    return (u64)product ^ (u64)(product >> 64);
}

INLINE u32 hash_limbs(const struct table *table, const u64 *limbs, u32 count)
{
    u64 hash = table->secret[0];
    for (u32 i = 0; i < count; i += 2)
        hash = fold_product(limbs[i] ^ table->secret[1], (i + 1 < count ? limbs[i + 1] : 0) ^ hash);
    return (u32)fold_product(hash, 0x9e3779b97f4a7c15);
}

INLINE int same_limbs(const u64 *a, const u64 *b, u32 count)
{
    u64 difference = 0;
    for (u32 i = 0; i < count; i++)
        difference |= a[i] ^ b[i];
    return !difference;
}

/* The index slot that holds this identity, or the empty one where it would go. */
INLINE u64 *index_slot(const struct table *table, const u64 *identity, u32 limbs, u32 hash)
{
    for (u32 at = hash;; at++) {
        u64 *slot = &table->index[at & table->index_mask];
        if (!*slot || (*slot >> 32 == hash && same_limbs(identity_at(table, (u32)*slot), identity, limbs)))
            return slot;
    }
}

static inline u32 lookup_exact(const struct table *table, const u64 *key, u32 limbs)
{
    if (!table->count)
        return 0;
    u32 hash = hash_limbs(table, key, limbs);
    if (table->index_mask >= LARGE_INDEX && !table->census[hash >> CENSUS_SHIFT])
        return 0;
    return (u32)*index_slot(table, key, limbs, hash);
}

/* One more than the highest bit in which two keys differ, or 0 if they are equal. */
INLINE u32 differing_bits(const u64 *a, const u64 *b, u32 limbs)
{
    while (limbs--)
        if (a[limbs] != b[limbs])
            return 64 * limbs + 64 - (u32)__builtin_clzll(a[limbs] ^ b[limbs]);
    return 0;
}

static inline u32 walk_trie(const struct table *table, const u64 *key, u32 limbs)
{
    u32 best = 0;
    for (u32 number = table->root; number;) {
        const struct node *node = node_at(table, number);
        /* Which branch is wanted depends on the node's first word, so fetch them all meanwhile. */
        __builtin_prefetch(&node->branch[7]);
        __builtin_prefetch(&node->branch[15]);
        if (differing_bits(key, node->key, limbs) > node->position + 4)
            break;
        unsigned nibble = nibble_at(key, node->position);
        best = node->branch[nibble].entry ? node->branch[nibble].entry : best;
        number = node->branch[nibble].child;
    }
    return best;
}

/* Short keys, such as an interface, tend to repeat from one packet to the next. */
INLINE u32 lookup_prefix(struct table *table, const u64 *key, u32 limbs)
{
    if (limbs > 1)
        return walk_trie(table, key, limbs);
    if (!table->last_found || table->last_key != *key) {
        table->last_key = *key;
        table->last_found = walk_trie(table, key, 1) + 1;
    }
    return table->last_found - 1;
}

/* Each of the first `range_limbs` limbs holds a range, with its upper end in place of a mask. */
static inline u32 lookup_list(const struct table *table, const u64 *key, u32 limbs)
{
    for (u32 rank = 0; rank < table->count; rank++) {
        const u64 *value = identity_at(table, table->order[rank]), *mask = value + limbs;
        u32 i = 0;
        while (i < limbs &&
               (i < table->range_limbs ? value[i] <= key[i] && key[i] <= mask[i] : (key[i] & mask[i]) == value[i]))
            i++;
        if (i == limbs)
            return table->order[rank];
    }
    return 0;
}
