/* Changing tables. All memory is reserved for the declared size, so no update ever waits for a rehash. */
#include <stdlib.h>
#include <sys/random.h>

#include "runtime.h"

static u64 entries_size(const struct table *table) { return (table->capacity + 1ull) * table->stride * 8; }
static u64 index_size(const struct table *table) { return (table->index_mask + 1ull) * 8; }
static u64 order_size(const struct table *table) { return table->lookup == LOOKUP_LIST ? table->capacity * 4ull : 0; }

/* A prefix adds at most two nodes: its own, and one where it parts from the others. */
static u64 nodes_size(const struct table *table)
{
    return table->lookup == LOOKUP_PREFIX ? (2ull * table->capacity + 1) * table->node_size : 0;
}

EXPORT void table_free(struct table *table)
{
    region_free(table->entries, entries_size(table));
    region_free(table->index, index_size(table));
    region_free(table->order, order_size(table));
    region_free(table->nodes, nodes_size(table));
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
        .index_mask = 1,
    };
    while (table->index_mask < capacity + capacity / 2)
        table->index_mask = 2 * table->index_mask + 1;
    table->entries = region_new(entries_size(table));
    table->index = region_new(index_size(table));
    table->order = region_new(order_size(table));
    table->nodes = region_new(nodes_size(table));
    /* Entries and nodes fill from the start, so a table with few of them stays on small pages. */
    region_prefer_huge(table->entries, HUGE_PAGE, entries_size(table));
    region_prefer_huge(table->nodes, HUGE_PAGE, nodes_size(table));
    if (table->lookup == LOOKUP_EXACT)
        region_prefer_huge(table->index, 0, index_size(table));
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

enum outcome table_insert(struct table *table, const u64 *entry)
{
    u32 hash = hash_limbs(table, entry + ENTRY_IDENTITY, table->identity_limbs);
    u64 *slot = index_slot(table, entry + ENTRY_IDENTITY, table->identity_limbs, hash);
    if (*slot)
        return DUPLICATE;
    if (table->count == table->capacity)
        return FULL;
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

enum outcome table_delete(struct table *table, const u64 *identity)
{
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
    entry_at(table, number)[ENTRY_ACTION] = 0;
    entry_at(table, number)[ENTRY_PACKETS] = table->vacant_entry;
    table->vacant_entry = number;
    return DONE;
}
