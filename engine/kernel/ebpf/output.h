/*
 * Where a frame goes once the deparser has written its headers. Most leave in the packet's own buffer. The rest go
 * through the ring to user space: packet-ins, clones, packet-outs, and frames whose headers have changed in length.
 */
#pragma once

/* Packet-outs get extra room, so a flood cannot crowd out their answers. */
enum { RING_BYTES = 8 << 20, RING_FOR_ARRIVALS = 2 << 20 };
MAP(ring, RINGBUF, RING_BYTES, 0, 0, 0);

/* On the loop, a packet's mark says that it is an arrival and by which port, or which parcel it belongs to,
 * or that user space sends it to a guarded port. */
enum { MARK_ARRIVAL = 1 << 30, MARK_PARCEL = 1 << 29, MARK_BELL = 1 << 28, MARK_ONWARD = 1 << 27 };
enum { PARCELS = 4096, PREFIX_LIMBS = 30 };

/* What an output had before its IP header, while the rest goes round the loop. */
struct parcel {
    u32 mark, port, size, limit;
    u64 prefix[PREFIX_LIMBS];
};
MAP(parcels, ARRAY, PARCELS, 4, sizeof(struct parcel), 0);

/* Adds the packet from `offset` on to what has been written, and queues that. */
INLINE void queue(struct context *c, skb *packet, u64 offset, u64 port, u64 limit)
{
    u64 rest = packet->len - offset, size = c->written + rest;
    if (size > MAX_FRAME || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > RING_FOR_ARRIVALS) {
        c->packet_in_drops++;
        return;
    }
    c->output_port = port;
    /* The verifier adds up the largest offset and the largest size. */
    for (u64 done = 0, turn = 0; done < rest && turn < MAX_FRAME / MAX_HEADER; turn++, done += MAX_HEADER) {
        u64 piece = bounded(rest - done - 1, MAX_HEADER - 1) + 1;
        if (bpf_skb_load_bytes(packet, offset + done, OUTPUT_AT(c->written + done), piece))
            return;
    }
    c->packet_in_drops += !!bpf_ringbuf_output(&ring, &c->output_port, 8 + bounded(at_most(size, limit), MAX_FRAME), 0);
}

/* The program may have changed addresses, and has then patched the pseudo-header's sum as if it were a checksum. */
INLINE void mend_pseudo_sum(struct context *c, skb *packet, u64 start, u64 size)
{
    if (!c->has_pseudo_sum || c->link + size < c->transport)
        return;
    u8 *sum = OUTPUT_AT(start + c->checksum - c->link);
    store_be(sum, 2, pseudo_sum(OUTPUT_AT(start), c->length - c->transport));
    if (c->link + size < c->checksum + 2)
        bpf_skb_store_bytes(packet, c->checksum - c->link + ETHERNET, sum, 2, 0);
}

/* Puts the output's headers, from `start` on, in place of the `size` bytes behind the packet's Ethernet header. */
ROUTINE u64 store_headers(struct context *c, skb *packet, u64 start, u64 size)
{
    if (!c)
        return 0;
    if (!size)
        return 1;
    mend_pseudo_sum(c, packet, start, size);
    size = bounded(size - 1, MAX_HEADER - 1) + 1;
    return !bpf_skb_store_bytes(packet, ETHERNET, OUTPUT_AT(start), size, BPF_F_RECOMPUTE_CSUM);
}

/* An unfinished packet goes round the loop on its way. Its IP header has kept its distance from the end. */
ROUTINE u64 send_by_ring(struct context *c, struct phv *p, skb *packet, u64 port)
{
    if (!c || !p)
        return 0;
    u64 parsed = p->pass.parsed;
    if (parsed < c->link) {
        /* Even the link's header is payload, and only our copy has its tag. */
        wide_copy((u64 *)OUTPUT_AT(c->written), (const u64 *)FRAME_AT(parsed), 3);
        c->written += c->link - parsed;
        parsed = c->link;
    }
    if (!c->has_pseudo_sum && !is_unfinished(c, packet)) {
        queue(c, packet, parsed - c->link + ETHERNET, port, p->pass.limit);
        return 0;
    }
    u64 size = parsed - c->link, prefix = c->written - size;
    if (prefix > 8 * PREFIX_LIMBS || !store_headers(c, packet, prefix, size))
        return c->unfit++;
    u32 mark = MARK_PARCEL | __sync_fetch_and_add(&shared.parcels, 1) % MARK_PARCEL;
    struct parcel *parcel = (struct parcel *)cell_in(&parcels, mark % PARCELS);
    __sync_lock_test_and_set(&parcel->mark, mark);
    parcel->port = port;
    parcel->size = prefix;
    parcel->limit = at_most(p->pass.limit, MAX_FRAME);
    wide_copy(parcel->prefix, (const u64 *)c->output, PREFIX_LIMBS);
    u32 own_mark = packet->mark;
    packet->mark = mark;
    c->packet_in_drops += !!bpf_clone_redirect(packet, shared.settings.loop_in, 0);
    packet->mark = own_mark;
    return 0;
}

/* A wire frame that has come round. A later parcel may have taken the place of its own, even meanwhile. */
ROUTINE u64 deliver_parcel(struct context *c, skb *packet)
{
    if (!c)
        return 0;
    struct parcel *parcel = (struct parcel *)cell_in(&parcels, packet->mark % PARCELS);
    u64 port = parcel->port, limit = parcel->limit;
    c->written = parcel->size;
    wide_copy((u64 *)c->output, parcel->prefix, PREFIX_LIMBS);
    if (__sync_val_compare_and_swap(&parcel->mark, 0, 0) != packet->mark)
        return c->packet_in_drops++;
    queue(c, packet, ETHERNET, port, limit);
    return 0;
}

MAP(gate, ARRAY, 1, 4, 8, 0); /* see common/bpf.py */

/* Returns tc's verdict. Only a redirection takes off the header that a leaving packet has got for the program. */
ROUTINE int hand_on(struct context *c, skb *packet, u64 port)
{
    const struct guarded *to = find_guarded(BY_PORT | port % HOST_SIDE);
    if (!c || !to)
        return TC_ACT_SHOT;
    if (to->device == packet->ifindex && port == (c->port ^ HOST_SIDE) && (port >= HOST_SIDE || !to->is_headerless))
        return TC_ACT_UNSPEC;
    return send_to_guarded(packet, to->device, port);
}

/* Returns tc's verdict. */
INLINE int send_in_place(struct context *c, struct phv *p, skb *packet, u64 port)
{
    u32 device = shared.settings.devices[bounded(port, DROP_PORT)];
    if (!device && port != shared.settings.cpu_port && shared.settings.port_count)
        return TC_ACT_SHOT;
    u64 link = is_tag(load_be(c->output + MACS, 2)) ? ETHERNET + TAG : ETHERNET, size = p->pass.parsed - c->link;
    u64 type = load_be(OUTPUT_AT(link - 2), 2);
    if (port == shared.settings.cpu_port || size > MAX_HEADER || c->written != link + size || p->pass.limit < c->length + TAG ||
        type != load_be(FRAME_AT(c->link - 2), 2) || is_tag(type)) {
        send_by_ring(c, p, packet, port);
        return TC_ACT_STOLEN;
    }
    u64 shuts_at = *cell_in(&gate, 0);
    if (shuts_at && bpf_ktime_get_ns() >= shuts_at)
        return TC_ACT_SHOT;
    u64 tag = load_be(c->output + MACS, TAG);
    /* A card's sum of the whole packet, which only then can be added to, must follow what is stored. */
    if (link + c->link == 2 * ETHERNET && c->written <= at_most(in_one_piece(packet), FIRST_READ) &&
        (c->has_pseudo_sum || bpf_csum_update(packet, 0) < 0)) {
        mend_pseudo_sum(c, packet, ETHERNET, size);
        copy_directly(packet, c->output, c->written, 1);
    } else if (!store_headers(c, packet, link, size) || bpf_skb_store_bytes(packet, 0, c->output, MACS, 0) ||
               (c->link > ETHERNET && bpf_skb_vlan_pop(packet)) ||
               (link > ETHERNET && bpf_skb_vlan_push(packet, __builtin_bswap16(tag >> 16), (u16)tag))) {
        c->unfit++;
        return TC_ACT_SHOT;
    }
    if (!device)
        return hand_on(c, packet, port);
    packet->mark = 0;
    return bpf_redirect(device, 0);
}

static long copy_payload(u32 turn, struct context **held)
{
    struct context *c = *held;
    *(loose64 *)OUTPUT_AT(c->written + 8 * turn) = *(const loose64 *)FRAME_AT(c->cursor + 8 * turn);
    return 0;
}

/* The output of a frame that user space has put in its context. It will empty the ring without being woken. */
ROUTINE u64 answer(struct context *c, struct phv *p, u64 port)
{
    if (!c || !p)
        return 0;
    struct context *held = c;
    u64 payload = c->length - (c->cursor = p->pass.parsed);
    if (c->written + payload > MAX_FRAME)
        return c->unfit++;
    bpf_loop((payload + 7) / 8, copy_payload, &held, 0);
    c->output_port = port;
    c->output_is_answer = 1;
    u64 size = 8 + bounded(at_most(c->written + payload, p->pass.limit), MAX_FRAME);
    return c->packet_in_drops += !!bpf_ringbuf_output(&ring, &c->output_port, size, BPF_RB_NO_WAKEUP);
}
