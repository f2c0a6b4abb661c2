/* Changing tables. Their memory grows in steps that are short enough to fall between two packets. */
#include <stdlib.h>
#include <sys/random.h>

#include "runtime.h"

enum { FIRST_SLOTS = 256, SLOTS_PER_STEP = 1 << 13 };

static u64 index_size(const struct table *table) { return (table->index_mask + 1ull) * 8; }

EXPORT void table_free(struct table *table)
{
    region_free(table->entries, table->entries_size);
    region_free(table->index, index_size(table));
    region_free(table->next_index, 2 * index_size(table));
    region_free(table->order, table->order_size);
    region_free(table->nodes, table->nodes_size);
    free(table);
}

EXPORT struct table *table_new(u32 lookup, u32 key_limbs, u32 range_limbs, u32 identity_limbs, u32 data_limbs,
                               u32 capacity)
{
    struct table *table = malloc(sizeof *table);
    if (!table)
        return NULL;
    *table = (struct table){
        .lookup = lookup,
        .key_limbs = key_limbs,
        .range_limbs = range_limbs,
        .identity_limbs = identity_limbs,
        .stride = ENTRY_IDENTITY + identity_limbs + data_limbs,
        .node_size = (u32)sizeof(struct node) + 8 * key_limbs,
        .capacity = capacity,
        .index_mask = FIRST_SLOTS - 1,
    };
    table->entries_size = 8ull * table->stride;
    table->entries = region_new(table->entries_size);
    table->index = region_new(index_size(table));
    table->order = region_new(0);
    table->nodes = region_new(0);
    if (table->entries && table->index && table->order && table->nodes &&
        getrandom(table->secret, sizeof table->secret, 0) == sizeof table->secret)
        return table;
    table_free(table);
    return NULL;
}

u32 table_find(const struct table *table, const u64 *identity)
{
    return lookup_exact(table, identity, table->identity_limbs);
}

static u64 priority_of(const struct table *table, u32 entry)
{
    return identity_at(table, entry)[table->identity_limbs - 1];
}

/* Among equal priorities, the older entry stays ahead. */
static void list_insert(struct table *table, u32 entry)
{
    u32 rank = table->count;
    for (; rank && priority_of(table, table->order[rank - 1]) < priority_of(table, entry); rank--)
        table->order[rank] = table->order[rank - 1];
    table->order[rank] = entry;
}

static void list_remove(struct table *table, u32 entry)
{
    u32 rank = 0;
    while (table->order[rank] != entry)
        rank++;
    memmove(table->order + rank, table->order + rank + 1, (table->count - rank - 1) * sizeof *table->order);
}

/* Returns the region, moved or not. `size` stays below `needed` if there is no memory. */
static void *reserve(void *region, u64 *size, u64 needed)
{
    void *grown = needed > *size ? region_grow(region, *size, 2 * needed) : NULL;
    if (!grown)
        return region;
    region_prefer_huge(grown, *size = 2 * needed);
    return grown;
}

static int reserve_entry(struct table *table)
{
    u64 entries = (table->entries_used + 2ull) * table->stride * 8;
    /* A prefix adds at most two nodes: its own, and one where it parts from the others. */
    u64 nodes = table->lookup == LOOKUP_PREFIX ? (table->nodes_used + 3ull) * table->node_size : 0;
    u64 order = table->lookup == LOOKUP_LIST ? (table->count + 1ull) * sizeof *table->order : 0;
    table->entries = reserve(table->entries, &table->entries_size, entries);
    table->nodes = reserve(table->nodes, &table->nodes_size, nodes);
    table->order = reserve(table->order, &table->order_size, order);
    return entries <= table->entries_size && nodes <= table->nodes_size && order <= table->order_size;
}

/* A small index stays nearly empty, so that a miss takes one probe. A large one has the census for that. */
static int is_crowded(const struct table *table)
{
    return table->count > table->index_mask / (table->index_mask < LARGE_INDEX ? 8 : 2);
}

/* One step. Lookups use the old index until the last, and no other command runs meanwhile. */
static enum outcome double_index(struct table *table)
{
    if (!table->next_index) {
        if (!(table->next_index = region_new(2 * index_size(table))))
            return FULL;
        region_prefer_huge(table->next_index, 2 * index_size(table));
        table->slots_copied = 0;
    }
    u32 mask = 2 * table->index_mask + 1;
    for (u32 i = 0; i < SLOTS_PER_STEP && table->slots_copied <= table->index_mask; i++) {
        u64 slot = table->index[table->slots_copied++];
        if (!slot)
            continue;
        u32 at = (u32)(slot >> 32);
        while (table->next_index[at & mask])
            at++;
        table->next_index[at & mask] = slot;
    }
    if (table->slots_copied > table->index_mask) {
        region_free(table->index, index_size(table));
        table->index = table->next_index;
        table->index_mask = mask;
        table->next_index = NULL;
    }
    return AGAIN;
}

enum outcome table_insert(struct table *table, const u64 *entry)
{
    u32 hash = hash_limbs(table, entry + ENTRY_IDENTITY, table->identity_limbs);
    u64 *slot = index_slot(table, entry + ENTRY_IDENTITY, table->identity_limbs, hash);
    if (*slot)
        return DUPLICATE;
    if (table->count == table->capacity || !reserve_entry(table))
        return FULL;
    if (is_crowded(table))
        return double_index(table);
    u32 number = table->vacant_entry;
    if (number)
        table->vacant_entry = (u32)entry_at(table, number)[ENTRY_PACKETS];
    else
        number = ++table->entries_used;
    memcpy(entry_at(table, number), entry, table->stride * sizeof *entry);
    *slot = (u64)hash << 32 | number;
    if (table->lookup == LOOKUP_PREFIX)
        trie_insert(table, number);
    if (table->lookup == LOOKUP_LIST)
        list_insert(table, number);
    table->count++;
    table->last_found = 0;
    table->census[hash >> CENSUS_SHIFT]++;
    return DONE;
}

/* Moves later slots back into the hole, so that probes need no tombstones and stay short under churn. */
static void index_remove(struct table *table, u32 hole)
{
    u32 mask = table->index_mask;
    for (u32 at = (hole + 1) & mask; table->index[at]; at = (at + 1) & mask) {
        u32 home = (u32)(table->index[at] >> 32);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            table->index[hole] = table->index[at];
            hole = at;
        }
    }
    table->index[hole] = 0;
}

/* `entry` gives the identity, and gets the first limb of what was deleted. */
enum outcome table_delete(struct table *table, u64 *entry)
{
    const u64 *identity = entry + ENTRY_IDENTITY;
    u32 hash = hash_limbs(table, identity, table->identity_limbs);
    u64 *slot = index_slot(table, identity, table->identity_limbs, hash);
    u32 number = (u32)*slot;
    if (!number)
        return MISSING;
    index_remove(table, (u32)(slot - table->index));
    if (table->lookup == LOOKUP_PREFIX)
        trie_remove(table, number);
    if (table->lookup == LOOKUP_LIST)
        list_remove(table, number);
    table->count--;
    table->last_found = 0;
    table->census[hash >> CENSUS_SHIFT]--;
    entry[ENTRY_ACTION] = entry_at(table, number)[ENTRY_ACTION];
    entry_at(table, number)[ENTRY_ACTION] = 0;
    entry_at(table, number)[ENTRY_PACKETS] = table->vacant_entry;
    table->vacant_entry = number;
    return DONE;
}
