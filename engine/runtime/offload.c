/* What a sender left to its network card, or a receiver merged. A plain TCP super-packet stays whole, as a bundle.
 * All else is finished and cut up, so that the pipeline sees wire frames. */
#include <linux/if_ether.h>
#include <netinet/in.h>

#include "hashes.h"
#include "runtime.h"

enum { GSO_UDP_SEGMENTS = 5, TCP_SUM = 16, UDP_SUM = 6, SCTP_SUM = 8, MAX_HEADERS = 512 };
enum { TCP_FIN = 0x01, TCP_SYN = 0x02, TCP_RST = 0x04, TCP_PSH = 0x08, TCP_URG = 0x20, TCP_CWR = 0x80 };
enum { GRE_HAS_SUM = 0x80, IPV4_FRAGMENT = 0x3fff };
/* The program decides once for a whole bundle, so this bounds the packet-ins that one decision can cause. */
enum { MAX_SEGMENTS = 128 };

/* Where an IP header and what it carries start. */
struct layer {
    u64 ip, transport, protocol;
};

/* The field holds the sum of the pseudo-header, if there is one. To UDP, a result of 0 would mean none. */
static void finish_sum(u8 *bytes, u64 size, u64 field)
{
    u64 sum = hash_csum16(bytes, size);
    store_be(bytes + field, 2, sum || field != UDP_SUM ? sum : 0xffff);
}

static void finish_crc32c(u8 *bytes, u64 size)
{
    u32 crc = ~0u;
    memset(bytes + SCTP_SUM, 0, sizeof crc);
    for (u64 i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    store_be(bytes + SCTP_SUM, 4, __builtin_bswap32(~crc));
}

/* Returns whether the offsets lie inside the frame. */
int offload_finish(const struct virtio_net_hdr *undone, u8 *frame, u64 length)
{
    /* The kernel does not say which kind of checksum is due, but only SCTP has its own at this offset. */
    int is_sctp = undone->csum_offset == SCTP_SUM;
    if ((u64)undone->csum_start + undone->csum_offset + (is_sctp ? 4 : 2) > length)
        return 0;
    if (is_sctp)
        finish_crc32c(frame + undone->csum_start, length - undone->csum_start);
    else
        finish_sum(frame + undone->csum_start, length - undone->csum_start, undone->csum_offset);
    return 1;
}

/* `headers` has MAX_HEADERS bytes. If they hold no IP header, `transport` is 0. */
static struct layer outer_layer(const u8 *headers)
{
    u64 at = 12, type;
    while (((type = load_be(headers + at, 2)) == ETH_P_8021Q || type == ETH_P_8021AD) && at < 64)
        at += 4;
    const u8 *ip = headers + (at += 2);
    if (type == ETH_P_IP && ip[0] >= 0x45 && ip[0] <= 0x4f)
        return (struct layer){at, at + (ip[0] & 15) * 4, ip[9]};
    if (type != ETH_P_IPV6 || ip[0] >> 4 != 6)
        return (struct layer){0};
    struct layer layer = {at, at + 40, ip[6]};
    while (layer.transport < MAX_HEADERS &&
           (layer.protocol == IPPROTO_HOPOPTS || layer.protocol == IPPROTO_ROUTING || layer.protocol == IPPROTO_DSTOPTS)) {
        layer.protocol = headers[layer.transport];
        layer.transport += headers[layer.transport + 1] * 8 + 8;
    }
    return layer;
}

/* A super-packet too long for a length field (BIG TCP) has 0 there. */
static int gives_length(const u8 *field, u64 length) { return load_be(field, 2) == (length > 0xffff ? 0 : length); }

/* Many kernels put the length of such a packet in a jumbo option, which its segments must not have. Returns how
 * many bytes it took out of `headers`. */
static u64 drop_jumbo_option(u8 *headers, u64 ip)
{
    static const u8 jumbo[] = {IPPROTO_TCP, 0, 0xc2, 4};
    u8 *options = headers + ip + 40;
    if (headers[ip] >> 4 != 6 || headers[ip + 6] != IPPROTO_HOPOPTS || memcmp(options, jumbo, sizeof jumbo))
        return 0;
    headers[ip + 6] = IPPROTO_TCP;
    memmove(options, options + 8, MAX_HEADERS - (ip + 48));
    return 8;
}

/* The kernel does not say where a tunnel's inner IP header starts: it is the one whose length fits. 0 if none. */
static u64 inner_ip(const u8 *headers, u64 first, u64 transport, u64 length)
{
    for (u64 size = 20; size <= 60 && first + size <= transport; size += 4) {
        u64 at = transport - size;
        if (headers[at] == 0x40 + size / 4 && gives_length(headers + at + 2, length - at))
            return at;
        if (size == 40 && headers[at] >> 4 == 6 && gives_length(headers + at + 4, length - transport))
            return at;
    }
    return 0;
}

static void fit_ip(u8 *ip, u64 size, u64 index)
{
    if (ip[0] >> 4 == 6) {
        store_be(ip + 4, 2, size - 40);
        return;
    }
    store_be(ip + 2, 2, size);
    store_be(ip + 4, 2, load_be(ip + 4, 2) + index);
    store_be(ip + 10, 2, 0);
    finish_sum(ip, (ip[0] & 15) * 4, 10);
}

static u64 sum_pseudo_header(const u8 *frame, u64 length, struct layer layer)
{
    int is_v6 = frame[layer.ip] >> 4 == 6;
    u64 addresses = hash_csum16(frame + layer.ip + (is_v6 ? 8 : 12), is_v6 ? 32 : 8) ^ 0xffff;
    return (addresses + layer.protocol + length - layer.transport) % 0xffff;
}

static void sum_transport(u8 *frame, u64 length, struct layer layer)
{
    u64 field = layer.protocol == IPPROTO_TCP ? TCP_SUM : UDP_SUM;
    store_be(frame + layer.transport + field, 2, sum_pseudo_header(frame, length, layer));
    finish_sum(frame + layer.transport, length - layer.transport, field);
}

/* Makes the super-packet's headers those of one segment, which follows `done` bytes of payload. */
static void fit_segment(u8 *segment, u64 size, struct layer layer, u64 index, u64 done, int is_last)
{
    u8 *transport = segment + layer.transport;
    if (layer.protocol == IPPROTO_TCP) {
        store_be(transport + 4, 4, load_be(transport + 4, 4) + done);
        transport[13] &= ~((index ? TCP_CWR : 0) | (is_last ? 0 : TCP_FIN | TCP_PSH));
    } else {
        store_be(transport + 4, 2, size - layer.transport);
    }
    fit_ip(segment + layer.ip, size - layer.ip, index);
    sum_transport(segment, size, layer);
}

static void fit_tunnel(u8 *frame, u64 length, struct layer outer, u64 index)
{
    u8 *tunnel = frame + outer.transport;
    fit_ip(frame + outer.ip, length - outer.ip, index);
    if (outer.protocol == IPPROTO_UDP) {
        store_be(tunnel + 4, 2, length - outer.transport);
        if (load_be(tunnel + UDP_SUM, 2))
            sum_transport(frame, length, outer);
    } else if (outer.protocol == IPPROTO_GRE && tunnel[0] & GRE_HAS_SUM) {
        store_be(tunnel + 4, 2, 0);
        finish_sum(tunnel, length - outer.transport, 4);
    }
}

/* Cuts a super-packet in place, so each segment overwrites the end of the one before, which `take` must be done
 * with. Returns whether its headers could be understood. */
int offload_split(const struct virtio_net_hdr *undone, u8 *frame, u64 length, segment_taker *take, void *taker)
{
    u8 headers[MAX_HEADERS] = {0};
    memcpy(headers, frame, at_most(length, MAX_HEADERS));
    u64 dropped = drop_jumbo_option(headers, outer_layer(headers).ip);
    frame += dropped;
    length -= dropped;
    int is_tcp = (undone->gso_type & ~VIRTIO_NET_HDR_GSO_ECN) != GSO_UDP_SEGMENTS;
    struct layer outer = outer_layer(headers), inner = {outer.ip, outer.transport, is_tcp ? IPPROTO_TCP : IPPROTO_UDP};
    if (undone->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM)
        inner.transport = undone->csum_start - dropped;
    if (!outer.transport || inner.transport > MAX_HEADERS - 60 - dropped || !undone->gso_size)
        return 0;
    int is_tunnel = inner.transport != outer.transport;
    if (is_tunnel ? !(inner.ip = inner_ip(headers, outer.transport, inner.transport, length))
                  : outer.protocol != inner.protocol)
        return 0;
    u64 head = inner.transport + (is_tcp ? (headers[inner.transport + 12] >> 4) * 4 : 8);
    if (head >= length || (is_tcp && head < inner.transport + 20))
        return 0;

    for (u64 index = 0, done = 0; head + done < length; index++, done += undone->gso_size) {
        u64 size = at_most(length - done, head + undone->gso_size);
        u8 *segment = memcpy(frame + done, headers, head);
        fit_segment(segment, size, inner, index, done, done + size == length);
        if (is_tunnel)
            fit_tunnel(segment, size, outer, index);
        take(taker, segment, size);
    }
    return 1;
}

static struct layer tcp_layer(const u8 *frame, u64 ip)
{
    return (struct layer){ip, ip + (frame[ip] >> 4 == 6 ? 40 : (frame[ip] & 15) * 4), IPPROTO_TCP};
}

/* The size of the IP and TCP headers, or 0 unless these bytes are exactly one IP packet that holds nothing but TCP. */
static u64 plain_headers(const u8 *ip, u64 size)
{
    if (size < 40)
        return 0;
    int is_plain = ip[0] >> 4 == 6 ? load_be(ip + 4, 2) == size - 40 && ip[6] == IPPROTO_TCP
                                   : ip[0] >= 0x45 && ip[0] <= 0x4f && load_be(ip + 2, 2) == size &&
                                         !(load_be(ip + 6, 2) & IPV4_FRAGMENT) && ip[9] == IPPROTO_TCP;
    u64 transport = tcp_layer(ip, 0).transport;
    if (!is_plain || transport + 20 > size || ip[transport + 12] >> 4 < 5)
        return 0;
    return transport + (ip[transport + 12] >> 4) * 4;
}

/* NO_BUNDLE if the super-packet has to be cut up before the pipeline. */
struct bundle offload_bundle(const struct virtio_net_hdr *undone, const u8 *frame, u64 length)
{
    u64 kind = undone->gso_type & ~VIRTIO_NET_HDR_GSO_ECN, step = undone->gso_size;
    int is_v6 = kind == VIRTIO_NET_HDR_GSO_TCPV6;
    if ((!is_v6 && kind != VIRTIO_NET_HDR_GSO_TCPV4) || length < ETH_ZLEN)
        return NO_BUNDLE;
    u64 ip = ETH_HLEN + (load_be(frame + 12, 2) == ETH_P_8021Q ? 4 : 0), size = length - ip;
    if (load_be(frame + ip - 2, 2) != (is_v6 ? ETH_P_IPV6 : ETH_P_IP) || frame[ip] >> 4 != (is_v6 ? 6 : 4))
        return NO_BUNDLE;
    u64 headers = plain_headers(frame + ip, size), transport = tcp_layer(frame, ip).transport;
    if (!headers || size > 0xffff || size <= headers + step || size > headers + MAX_SEGMENTS * step ||
        (undone->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM && undone->csum_start != transport))
        return NO_BUNDLE;
    /* Each segment would repeat these flags, and so mean something else than the whole does. */
    if (frame[transport + 13] & (TCP_SYN | TCP_RST | TCP_URG))
        return NO_BUNDLE;
    return (struct bundle){(u32)size, (u16)step, (u8)headers, (u8)(transport - ip)};
}

static int holds(const struct frame *frame, struct bundle bundle)
{
    u64 size = bundle.ip_length;
    return frame->length >= size && frame->length - size + bundle.headers <= 0xffff &&
           plain_headers(frame->bytes + frame->length - size, size) == bundle.headers;
}

static int holds_behind_its_type(const struct frame *frame, struct bundle bundle)
{
    if (frame->length < bundle.ip_length + 2 || !holds(frame, bundle))
        return 0;
    const u8 *ip = frame->bytes + frame->length - bundle.ip_length;
    return load_be(ip - 2, 2) == (ip[0] >> 4 == 6 ? ETH_P_IPV6 : ETH_P_IP);
}

/* Returns whether a frame that the program emitted can still be cut. If it has a new IP header, its bundle follows. */
int offload_refit(struct frame *frame)
{
    struct bundle old = frame->bundle;
    if (!old.step || holds_behind_its_type(frame, old))
        return 1;
    for (int size = 20; size <= 40; size += 20) {
        int grown = size - old.ip_header;
        struct bundle new = {old.ip_length + grown, old.step, (u8)(old.headers + grown), (u8)size};
        if (holds_behind_its_type(frame, new)) {
            frame->bundle = new;
            return 1;
        }
    }
    return holds(frame, old);
}

/* Leaves the cutting and the checksums of an intact bundle to the device. The program has patched the checksum as if
 * it were complete, so the field is written anew. */
void offload_delegate(struct frame *frame)
{
    struct layer layer = tcp_layer(frame->bytes, frame->length - frame->bundle.ip_length);
    u8 *tcp = frame->bytes + layer.transport;
    store_be(tcp + TCP_SUM, 2, sum_pseudo_header(frame->bytes, frame->length, layer));
    frame->undone = (struct virtio_net_hdr){
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
        .gso_type = (frame->bytes[layer.ip] >> 4 == 6 ? VIRTIO_NET_HDR_GSO_TCPV6 : VIRTIO_NET_HDR_GSO_TCPV4) |
                    (tcp[13] & TCP_CWR ? VIRTIO_NET_HDR_GSO_ECN : 0),
        .hdr_len = (u16)(layer.ip + frame->bundle.headers),
        .gso_size = frame->bundle.step,
        .csum_start = (u16)layer.transport,
        .csum_offset = TCP_SUM,
    };
}

/* Gives `take` the wire frames of an intact bundle, or else the frame itself. Each starts with all that lies before the
 * IP header, and is made in `room`, which has MAX_FRAME bytes. */
void offload_cut(struct bundle bundle, const u8 *frame, u64 length, u8 *room, segment_taker *take, void *taker)
{
    if (!bundle.step) {
        take(taker, frame, length);
        return;
    }
    struct layer layer = tcp_layer(frame, length - bundle.ip_length);
    u64 head = layer.ip + bundle.headers;
    for (u64 index = 0, done = 0; head + done < length; index++, done += bundle.step) {
        u64 size = at_most(length - done, head + bundle.step);
        memcpy(room, frame, head);
        memcpy(room + head, frame + head + done, size - head);
        fit_segment(room, size, layer, index, done, done + size == length);
        take(taker, room, size);
    }
}
