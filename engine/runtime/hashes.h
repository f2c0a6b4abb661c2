/* v1model's hashes of bytes. */
#pragma once

#include "externs.h"

/* Row n gives a byte's effect on a reflected CRC once n more bytes have followed it. */
typedef u32 crc_table[8][256];
static crc_table crc16_table, crc32_table;

static void fill_crc_table(crc_table table, u32 polynomial)
{
    for (u32 byte = 0; byte < 256; byte++) {
        u32 crc = byte;
        for (int row = 0; row < 8; row++) {
            for (int bit = 0; bit < 8; bit++)
                crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
            table[row][byte] = crc;
        }
    }
}

__attribute__((constructor)) static void fill_crc_tables(void)
{
    fill_crc_table(crc16_table, 0xa001);
    fill_crc_table(crc32_table, 0xedb88320);
}

static inline u32 reflected_crc(crc_table table, u32 crc, const u8 *bytes, size_t size)
{
    for (; size >= 8; size -= 8, bytes += 8) {
        u64 word;
        memcpy(&word, bytes, 8);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= table[7 - i][(u8)(word >> 8 * i)];
    }
    while (size--)
        crc = crc >> 8 ^ table[0][(u8)(crc ^ *bytes++)];
    return crc;
}

INLINE u64 hash_crc16(const u8 *bytes, size_t size) { return reflected_crc(crc16_table, 0, bytes, size); }
INLINE u64 hash_crc32(const u8 *bytes, size_t size) { return ~reflected_crc(crc32_table, ~0u, bytes, size); }

static inline u64 hash_csum16(const u8 *bytes, size_t size)
{
    u64 sum = 0;
    for (; size >= 4; size -= 4, bytes += 4)
        sum += load_be(bytes, 4);
    for (size_t i = 0; i < size; i++)
        sum += (u64)bytes[i] << (i & 1 ? 0 : 8);
    return finish_csum16(sum);
}

/* Given the checksum of `done` bytes, that of those and these together. */
static inline u64 extend_csum16(u64 checksum, u64 done, const u8 *bytes, size_t size)
{
    return finish_csum16((checksum ^ 0xffff) + ((hash_csum16(bytes, size) ^ 0xffff) << 8 * (done % 2)));
}

static inline u64 hash_identity(const u8 *bytes, size_t size)
{
    u64 value = 0;
    for (size_t i = 0; i < at_most(size, 8); i++)
        value = value << 8 | bytes[i];
    return value;
}
