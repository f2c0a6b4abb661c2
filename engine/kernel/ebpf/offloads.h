/*
 * What a sender has left to its network card. Plain TCP and UDP go through the pipeline with their checksums
 * unfinished, and TCP's super-packets whole. Anything else first goes round the loop: a veth pair without offloads,
 * on which the kernel makes wire frames of it.
 */
#pragma once

enum { MACS = 12, ETHERNET = 14, TAG = 4, IPV4 = 0x0800, IPV6 = 0x86dd, TCP = 6, UDP = 17 };
enum { MAX_SEGMENTS = 128, SYN_RST_URG = 0x26 }; /* the engine's limits on what goes through whole */
enum { FIRST_READ = 128 }; /* bytes; the parser seldom needs more */

INLINE int is_tag(u64 type) { return type == 0x8100 || type == 0x88a8; }

#define DATA(packet, member) ((u8 *)(u64)(packet)->member)

/* Up to FIRST_READ bytes and at least 8, which the packet has in one piece. A helper would cost several calls. */
INLINE void copy_directly(skb *packet, u8 *own, u64 size, int to_packet)
{
    u8 *data = DATA(packet, data), *end = DATA(packet, data_end);
    u64 last = bounded(size - 8, FIRST_READ - 8);
    UNROLL
    for (u64 at = 0; at < FIRST_READ; at += 8) {
        if (at >= opaque(last) || data + at + 8 > end)
            break;
        *(loose64 *)((to_packet ? data : own) + at) = *(loose64 *)((to_packet ? own : data) + at);
    }
    data += last;
    asm("" : "+r"(data));
    if (data + 8 <= end)
        *(loose64 *)(to_packet ? data : own + last) = *(loose64 *)(to_packet ? own + last : data);
}

INLINE u64 in_one_piece(skb *packet) { return DATA(packet, data_end) - DATA(packet, data); }

/* Copies the start of the frame as it was on the wire: the kernel has taken out its VLAN tag. */
ROUTINE u64 read_frame(struct context *c, skb *packet, u64 most)
{
    if (!c)
        return 0;
    u64 size = bounded(packet->len < most ? packet->len : most, MAX_FRAME), tag = packet->vlan_present ? TAG : 0;
    if (size < ETHERNET || bpf_skb_load_bytes(packet, 0, c->frame + tag, size))
        return 0;
    if (tag) {
        store_be(c->frame, 8, load_be(c->frame + TAG, 8));
        store_be(c->frame + 8, 4, load_be(c->frame + TAG + 8, 4));
        store_be(c->frame + MACS, TAG, (u64)__builtin_bswap16(packet->vlan_proto) << 16 | packet->vlan_tci);
    }
    c->link = ETHERNET + tag;
    c->readable = size + tag;
    c->length = packet->len + tag;
    return 1;
}

INLINE u64 read_headers(struct context *c, skb *packet)
{
    u64 size = at_most(in_one_piece(packet), FIRST_READ);
    if (packet->vlan_present || size < ETHERNET + 40)
        return read_frame(c, packet, FIRST_READ);
    copy_directly(packet, c->frame, size, 0);
    c->link = ETHERNET;
    c->readable = size;
    c->length = packet->len;
    return 1;
}

/* No helper says so, but this one leaves the bytes alone just if a checksum is still to be made. */
INLINE int is_unfinished(skb *packet)
{
    if (DATA(packet, data) + 2 > DATA(packet, data_end))
        return 1;
    u16 before = *(loose16 *)DATA(packet, data);
    if (bpf_l4_csum_replace(packet, 0, 0, 1, 0))
        return 1;
    u8 *data = DATA(packet, data);
    if (data + 2 > DATA(packet, data_end) || *(loose16 *)data == before)
        return 1;
    *(loose16 *)data = before;
    return 0;
}

/* What an unfinished checksum holds, for `size` bytes of TCP or UDP. */
INLINE u64 pseudo_sum(const u8 *ip, u64 size)
{
    u64 sum = size;
    if (ip[0] >> 4 == 4) {
        sum += ip[9] + load_be(ip + 12, 4) + load_be(ip + 16, 4);
    } else {
        sum += ip[6];
        UNROLL
        for (int at = 8; at < 40; at += 4)
            sum += load_be(ip + at, 4);
    }
    return finish_csum16(sum) ^ 0xffff;
}

INLINE int are_both_families(u64 type, u64 other)
{
    return type + other == IPV4 + IPV6 && (type == IPV4 || type == IPV6);
}

/* Whether these bytes are an EtherType of `type`, and the header of such a packet of `size` bytes. */
INLINE int starts_ip(const u8 *bytes, u64 type, u64 size)
{
    if (load_be(bytes, 2) != type)
        return 0;
    return type == IPV4 ? bytes[2] >> 4 == 4 && load_be(bytes + 4, 2) == size
                        : bytes[2] >> 4 == 6 && load_be(bytes + 6, 2) == size - 40;
}

/* Returns TCP or UDP if that follows the IP header at once and fills the frame, and notes where. Otherwise 0. */
INLINE u64 plain_protocol(struct context *c)
{
    const u8 *ip = FRAME_AT(c->link);
    u64 type = load_be(FRAME_AT(c->link - 2), 2), protocol, end;
    if (type == IPV4 && ip[0] >> 4 == 4 && ip[0] >= 0x45 && !(load_be(ip + 6, 2) & 0x3fff)) {
        protocol = ip[9], c->transport = c->link + (ip[0] & 15) * 4, end = c->link + load_be(ip + 2, 2);
    } else if (type == IPV6 && ip[0] >> 4 == 6) {
        protocol = ip[6], c->transport = c->link + 40, end = c->transport + load_be(ip + 4, 2);
    } else {
        return 0;
    }
    c->checksum = c->transport + (protocol == TCP ? 16 : 6);
    return (protocol == TCP || protocol == UDP) && end == c->length && c->checksum + 2 <= end ? protocol : 0;
}

/* Returns whether the pipeline can take the packet as it is. */
INLINE int note_offloads(struct context *c, skb *packet)
{
    u64 protocol = plain_protocol(c), segment = packet->gso_size, end = c->length;
    c->wire_length = end;
    c->segments = 1;
    c->excess = c->has_pseudo_sum = c->is_rewritten = 0;
    if (!protocol)
        return !segment && !is_unfinished(packet);
    if (c->checksum + 2 > c->readable && !read_frame(c, packet, FIRST_READ))
        return 0;
    /* This checksum is finished then, though a tunnel's inner one may not be. */
    if (load_be(FRAME_AT(c->checksum), 2) != pseudo_sum(FRAME_AT(c->link), end - c->transport) ||
        !(c->has_pseudo_sum = is_unfinished(packet)))
        return !segment;
    u64 headers = c->transport + (FRAME_AT(c->transport)[12] >> 4) * 4;
    if (segment && protocol == TCP && headers + segment < end) {
        c->excess = end - headers - segment;
        c->segments = (end - headers + segment - 1) / segment;
        c->wire_length = end + (c->segments - 1) * headers;
    }
    return !segment || (protocol == TCP && c->segments <= MAX_SEGMENTS && end - c->link <= 0xffff &&
                        !(FRAME_AT(c->transport)[13] & SYN_RST_URG));
}
