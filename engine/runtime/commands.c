/* The control plane's reads and writes. Each command runs between two packets, and is answered in place. */
#include "runtime.h"

enum op { INSERT, MODIFY, DELETE, FIND, SET_COUNTER, GET_DEFAULT, SET_DEFAULT, SCAN, LOAD, STORE, SET_MARK };

struct command {
    u16 op, outcome;
    u32 size; /* of the body, in bytes */
    void *target; /* a table; plain memory for LOAD and STORE */
    u64 body[];
};

/* About this many bytes of commands run before packets get their turn again. */
enum { SHARE = 4096 };

/* body[0] is the first entry to copy. It becomes the number of entries copied after it, vacant ones too. */
static void scan(const struct table *table, u64 *body, u64 size)
{
    u64 first = at_most(body[0], table->entries_used + 1ull);
    body[0] = at_most((size / 8 - 1) / table->stride, table->entries_used + 1ull - first);
    memcpy(body + 1, entry_at(table, (u32)first), body[0] * table->stride * 8);
}

/*
 * The upper half of an entry's first limb is its mark, by which the server finds its metadata. A command that
 * inserts, changes or deletes an entry is answered with the mark that has lost a use: its own, if it failed.
 */
static void replace(u64 *entry, struct command *command)
{
    u64 old = entry[ENTRY_ACTION];
    memcpy(entry, command->body, command->size);
    command->body[ENTRY_ACTION] = old;
}

static enum outcome insert(struct table *table, u64 *entry)
{
    enum outcome outcome = table_insert(table, entry);
    if (outcome == DONE)
        entry[ENTRY_ACTION] = 0;
    return outcome;
}

static enum outcome visit(struct table *table, struct command *command)
{
    u64 *body = command->body;
    u32 number = table_find(table, body + ENTRY_IDENTITY);
    if (!number)
        return MISSING;
    u64 *entry = entry_at(table, number);
    if (command->op == FIND) {
        memcpy(body, entry, command->size);
    } else if (command->op == SET_COUNTER) {
        memcpy(entry + ENTRY_PACKETS, body + ENTRY_PACKETS, 2 * sizeof *entry);
    } else if (command->op == SET_MARK) {
        u64 old = entry[ENTRY_ACTION];
        entry[ENTRY_ACTION] = body[ENTRY_ACTION] | (u32)old;
        body[ENTRY_ACTION] = old;
    } else {
        memcpy(body + ENTRY_PACKETS, entry + ENTRY_PACKETS, 2 * sizeof *entry);
        replace(entry, command);
    }
    return DONE;
}

static enum outcome run(struct command *command)
{
    struct table *table = command->target;
    switch (command->op) {
    case INSERT:
        return insert(table, command->body);
    case DELETE:
        return table_delete(table, command->body);
    case GET_DEFAULT:
        memcpy(command->body, table->entries, command->size);
        return DONE;
    case SET_DEFAULT:
        replace(table->entries, command);
        return DONE;
    case SCAN:
        scan(table, command->body, command->size);
        return DONE;
    case LOAD:
        memcpy(command->body, command->target, command->size);
        return DONE;
    case STORE:
        memcpy(command->target, command->body, command->size);
        return DONE;
    default:
        return visit(table, command);
    }
}

u8 *commands_run(u8 *next, const u8 *end)
{
    for (const u8 *start = next; next < end && next - start < SHARE;) {
        struct command *command = (struct command *)next;
        if ((command->outcome = run(command)) == AGAIN)
            break;
        next += sizeof *command + command->size;
    }
    return next;
}
