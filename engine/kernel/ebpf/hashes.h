/* v1model's hashes of bytes, which lie in the context's scratch limbs. */
#pragma once

enum { HASH_CRC16, HASH_CRC32, HASH_CSUM16, HASH_IDENTITY, HASHED_BYTES = 512 };

ROUTINE u64 hash_byte(u64 kind, u64 hash, u64 byte, u64 place)
{
    if (kind == HASH_CSUM16)
        return hash + (place % 2 ? byte : byte << 8);
    if (kind == HASH_IDENTITY)
        return place < 8 ? hash << 8 | byte : hash;
    u64 polynomial = kind == HASH_CRC16 ? 0xa001 : 0xedb88320;
    hash ^= byte;
    UNROLL
    for (int bit = 0; bit < 8; bit++)
        hash = pick(hash & 1, polynomial, 0) ^ hash >> 1;
    return hash;
}

ROUTINE u64 hash_bytes(struct context *c, u64 kind, u64 start, u64 size)
{
    if (!c)
        return 0;
    const u8 *bytes = (const u8 *)c->scratch + bounded(start, sizeof c->scratch);
    u64 hash = kind == HASH_CRC32 ? 0xffffffff : 0;
    for (u64 i = 0; i < HASHED_BYTES && i < size; i++)
        hash = hash_byte(kind, hash, bytes[i], i);
    return hash;
}

#define HASH(kind, bytes, size) hash_bytes(c, kind, bytes - (u8 *)c->scratch, size)
#define hash_crc16(bytes, size) HASH(HASH_CRC16, bytes, size)
#define hash_crc32(bytes, size) (HASH(HASH_CRC32, bytes, size) ^ 0xffffffff)
#define hash_csum16(bytes, size) finish_csum16(HASH(HASH_CSUM16, bytes, size))
#define hash_identity(bytes, size) HASH(HASH_IDENTITY, bytes, size)
