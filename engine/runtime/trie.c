/* Changing a prefix table's trie. Every node holds a prefix or has two children. */
#include "runtime.h"

static u32 free_bits(const struct table *table, u32 entry)
{
    return (u32)identity_at(table, entry)[table->key_limbs];
}

static u32 node_new(struct table *table, const u64 *key, u32 position)
{
    u32 number = table->vacant_node ? table->vacant_node : ++table->nodes_used;
    struct node *node = node_at(table, number);
    table->vacant_node = node->next_vacant;
    memset(node, 0, sizeof *node);
    node->position = position;
    memcpy(node->key, key, table->key_limbs * sizeof *key);
    return number;
}

/* The node for this key at this position, made if need be. */
static struct node *reach(struct table *table, const u64 *key, u32 position)
{
    for (u32 *link = &table->root;;) {
        if (!*link)
            *link = node_new(table, key, position);
        struct node *node = node_at(table, *link);
        u32 differing = differing_bits(key, node->key, table->key_limbs);
        u32 parting = differing > position + 4 ? (differing - 1) & ~3u : position;
        if (parting > node->position) {
            u32 above = node_new(table, key, parting);
            node_at(table, above)->branch[nibble_at(node->key, parting)].child = *link;
            node = node_at(table, *link = above);
        }
        if (node->position == position)
            return node;
        link = &node->branch[nibble_at(key, node->position)].child;
    }
}

void trie_insert(struct table *table, u32 entry)
{
    const u64 *key = identity_at(table, entry);
    u32 free = free_bits(table, entry);
    struct node *node = reach(table, key, free & ~3u);
    for (u32 i = 0; i < 1u << free % 4; i++) {
        u32 *best = &node->branch[nibble_at(key, node->position) + i].entry;
        if (!*best || free_bits(table, *best) > free)
            *best = entry;
    }
}

/* The longest shorter prefix that ends in the same node, or 0. */
static u32 covering_entry(const struct table *table, u32 entry)
{
    u64 identity[table->identity_limbs];
    memcpy(identity, identity_at(table, entry), sizeof identity);
    u32 found = 0;
    for (u32 free = free_bits(table, entry); !found && free % 4 != 3; free++) {
        identity[free / 64] &= ~(1ull << free % 64);
        identity[table->key_limbs] = free + 1;
        found = table_find(table, identity);
    }
    return found;
}

static void prune(struct table *table, u32 *link)
{
    struct node *node = node_at(table, *link);
    u32 only_child = 0;
    for (int i = 0; i < 16; i++) {
        if (node->branch[i].entry || (node->branch[i].child && only_child))
            return;
        only_child |= node->branch[i].child;
    }
    node->next_vacant = table->vacant_node;
    table->vacant_node = *link;
    *link = only_child;
}

void trie_remove(struct table *table, u32 entry)
{
    const u64 *key = identity_at(table, entry);
    u32 *parent = NULL, *link = &table->root;
    struct node *node;
    while ((node = node_at(table, *link))->position > free_bits(table, entry)) {
        parent = link;
        link = &node->branch[nibble_at(key, node->position)].child;
    }
    u32 heir = covering_entry(table, entry);
    for (int i = 0; i < 16; i++)
        if (node->branch[i].entry == entry)
            node->branch[i].entry = heir;
    prune(table, link);
    if (parent)
        prune(table, parent);
}
