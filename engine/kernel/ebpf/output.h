/*
 * Where a frame goes once the deparser has written its headers. Most leave in the packet's own buffer, and a clone in
 * a copy of it. The rest go through the ring to user space: packet-ins, packet-outs, and frames whose headers have
 * changed in length but not in family. A clone may have changed the buffer, so the payload is found from its end.
 */
#pragma once

/* Packet-outs get extra room, so a flood cannot crowd out their answers. */
enum { RING_BYTES = 8 << 20, RING_FOR_ARRIVALS = 2 << 20 };
MAP(ring, RINGBUF, RING_BYTES, 0, 0, 0);

/* On the loop, a packet's mark says that it is an arrival and by which port, or which parcel it belongs to,
 * or that user space sends it to a guarded port, or for which port it is a copy. */
enum { MARK_ARRIVAL = 1 << 30, MARK_PARCEL = 1 << 29, MARK_BELL = 1 << 28, MARK_ONWARD = 1 << 27, MARK_COPY = 1 << 26 };
enum { PARCELS = 4096, PREFIX_LIMBS = 30 };

/* What an output had before its IP header, while the rest goes round the loop. */
struct parcel {
    u32 mark, port, size, limit, priority;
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

/* The program may have changed addresses, and has then patched the pseudo-header's sum as if it were a checksum.
 * The frame had `size` bytes of headers behind the link's, and the output's are `grown` longer. */
INLINE void mend_pseudo_sum(struct context *c, skb *packet, u64 start, u64 size, u64 grown)
{
    if (!c->has_pseudo_sum || c->link + size < c->transport)
        return;
    u8 *sum = OUTPUT_AT(start + c->checksum - c->link + grown);
    store_be(sum, 2, pseudo_sum(OUTPUT_AT(start), c->length - c->transport));
    if (c->link + size < c->checksum + 2)
        bpf_skb_store_bytes(packet, c->checksum - c->link + grown + ETHERNET, sum, 2, 0);
}

/* Puts the output's headers of `type`, from `start` on, in place of the `size` bytes that the frame had behind its
 * link's header. Linux keeps track of an unfinished checksum and of a super-packet's segments meanwhile. */
ROUTINE u64 store_headers(struct context *c, skb *packet, u64 start, u64 size, u64 type)
{
    if (!c)
        return 0;
    if (!size)
        return 1;
    c->is_rewritten = 1;
    u16 protocol = __builtin_bswap16(type);
    if (are_both_families(type, __builtin_bswap16(packet->protocol)) &&
        (bpf_skb_change_proto(packet, protocol, 0) || bpf_skb_store_bytes(packet, MACS, &protocol, 2, 0)))
        return 0;
    u64 grown = c->written - start - size;
    int change = c->length - c->link + ETHERNET + grown - packet->len;
    if (change && bpf_skb_adjust_room(packet, change, BPF_ADJ_ROOM_NET, BPF_F_ADJ_ROOM_FIXED_GSO))
        return 0;
    mend_pseudo_sum(c, packet, start, size, grown);
    size = bounded(size + grown - 1, MAX_HEADER - 1) + 1;
    return !bpf_skb_store_bytes(packet, ETHERNET, OUTPUT_AT(start), size, BPF_F_RECOMPUTE_CSUM);
}

/* Of a plain packet: where the output has an IP header of the other family in place of the frame's, or else 0. */
ROUTINE u64 find_other_family(struct context *c, u64 parsed)
{
    if (!c || parsed < c->transport)
        return 0;
    u64 type = load_be(FRAME_AT(c->link - 2), 2), size = type == IPV4 ? 40 : 20;
    if (starts_ip(OUTPUT_AT(c->written - (parsed - c->link) - 2), type, c->length - c->link))
        return 0;
    u64 start = c->written - (parsed - c->transport) - size, length = c->length - c->transport + size;
    return start < c->written && starts_ip(OUTPUT_AT(start - 2), IPV4 + IPV6 - type, length) ? start : 0;
}

INLINE void send_to_loop(struct context *c, skb *packet, u32 mark, u32 device, u64 flags)
{
    u32 own_mark = packet->mark;
    packet->mark = mark;
    c->packet_in_drops += !!bpf_clone_redirect(packet, device, flags);
    packet->mark = own_mark;
}

/* An unfinished packet goes round the loop on its way. An IP header of the same family is as far from the end. */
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
    if (!c->has_pseudo_sum && !is_unfinished(packet)) {
        c->output_priority = p->pass.priority;
        queue(c, packet, packet->len - (c->length - parsed), port, p->pass.limit);
        return 0;
    }
    u64 prefix = find_other_family(c, parsed), size = parsed - c->link;
    u64 type = load_be(prefix ? OUTPUT_AT(prefix - 2) : FRAME_AT(c->link - 2), 2);
    prefix = prefix ? prefix : c->written - size;
    if (prefix > 8 * PREFIX_LIMBS || !store_headers(c, packet, prefix, size, type))
        return c->unfit++;
    u32 mark = MARK_PARCEL | __sync_fetch_and_add(&shared.parcels, 1) % MARK_PARCEL;
    struct parcel *parcel = (struct parcel *)cell_in(&parcels, mark % PARCELS);
    __sync_lock_test_and_set(&parcel->mark, mark);
    parcel->port = port;
    parcel->size = prefix;
    parcel->priority = p->pass.priority;
    parcel->limit = at_most(p->pass.limit, MAX_FRAME);
    wide_copy(parcel->prefix, (const u64 *)c->output, PREFIX_LIMBS);
    send_to_loop(c, packet, mark, shared.settings.loop_in, 0);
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
    c->output_priority = parcel->priority;
    wide_copy((u64 *)c->output, parcel->prefix, PREFIX_LIMBS);
    if (__sync_val_compare_and_swap(&parcel->mark, 0, 0) != packet->mark)
        return c->packet_in_drops++;
    queue(c, packet, ETHERNET, port, limit);
    return 0;
}

MAP(gate, ARRAY, 1, 4, 8, 0); /* see common/bpf.py */

INLINE int is_shut(void)
{
    u64 shuts_at = *cell_in(&gate, 0);
    return shuts_at && bpf_ktime_get_ns() >= shuts_at;
}

/* Returns tc's verdict. Only a redirection takes off the header that a leaving packet has got for the program.
 * What Linux sends keeps its own priority on its own device, unless the program gives one. */
ROUTINE int hand_on(struct context *c, skb *packet, u64 port, u64 priority)
{
    const struct guarded *to = find_guarded(BY_PORT | port % HOST_SIDE);
    if (!c || !to)
        return TC_ACT_SHOT;
    int stays = to->device == packet->ifindex && port == (c->port ^ HOST_SIDE);
    if (port >= HOST_SIDE)
        priority = 0; /* it would outlast Linux's routing */
    if (priority || !stays)
        packet->priority = priority;
    if (stays && (port >= HOST_SIDE || !to->is_headerless))
        return TC_ACT_UNSPEC;
    return send_to_guarded(packet, to->device, port);
}

INLINE u64 output_link(const struct context *c)
{
    return is_tag(load_be(c->output + MACS, 2)) ? ETHERNET + TAG : ETHERNET;
}

ROUTINE u64 fits_as_other_family(struct context *c, u64 parsed, u64 link)
{
    enum { MOST_ADJUSTED = 0xfff - 20 }; /* by bpf_skb_adjust_room */
    if (!c || !are_both_families(load_be(OUTPUT_AT(link - 2), 2), load_be(FRAME_AT(c->link - 2), 2)))
        return 0;
    u64 size = parsed - c->link;
    if (size < 20 || size > MOST_ADJUSTED || c->written < link + 20 || c->written > link + size + 20)
        return 0;
    return !c->has_pseudo_sum || find_other_family(c, parsed) == link;
}

/* Whether the output can leave in the packet's own buffer. */
INLINE int fits_buffer(struct context *c, struct phv *p, u64 port)
{
    u64 link = output_link(c), size = p->pass.parsed - c->link, type = load_be(OUTPUT_AT(link - 2), 2);
    if (port == shared.settings.cpu_port || size > MAX_HEADER || p->pass.limit < c->length + TAG + 20 || is_tag(type))
        return 0;
    if (type == load_be(FRAME_AT(c->link - 2), 2))
        return c->written == link + size;
    c->is_rewritten = 1; /* the quick way to write the headers would not tell Linux */
    return fits_as_other_family(c, p->pass.parsed, link);
}

/* Makes the packet's buffer the output, which fits it. */
INLINE int store_output(struct context *c, struct phv *p, skb *packet)
{
    u64 link = output_link(c), tag = load_be(c->output + MACS, TAG);
    if (store_headers(c, packet, link, p->pass.parsed - c->link, load_be(OUTPUT_AT(link - 2), 2)) &&
        !bpf_skb_store_bytes(packet, 0, c->output, MACS, 0) && !(packet->vlan_present && bpf_skb_vlan_pop(packet)) &&
        !(link > ETHERNET && bpf_skb_vlan_push(packet, __builtin_bswap16(tag >> 16), (u16)tag)))
        return 1;
    c->unfit++;
    return 0;
}

INLINE int is_port(u64 port)
{
    return shared.settings.devices[bounded(port, DROP_PORT)] || !shared.settings.port_count;
}

/* Returns tc's verdict. */
INLINE int send_in_place(struct context *c, struct phv *p, skb *packet, u64 port)
{
    if (!is_port(port) || is_shut())
        return TC_ACT_SHOT;
    /* A card's sum of the whole packet, which only then can be added to, must follow what is stored. */
    if (output_link(c) + c->link + c->is_rewritten == 2 * ETHERNET &&
        c->written <= at_most(in_one_piece(packet), FIRST_READ) &&
        (c->has_pseudo_sum || bpf_csum_update(packet, 0) < 0)) {
        mend_pseudo_sum(c, packet, ETHERNET, c->written - ETHERNET, 0);
        copy_directly(packet, c->output, c->written, 1);
    } else if (!store_output(c, p, packet)) {
        return TC_ACT_SHOT;
    }
    u32 device = shared.settings.devices[bounded(port, DROP_PORT)];
    if (!device)
        return hand_on(c, packet, port, p->pass.priority);
    packet->mark = 0;
    packet->priority = p->pass.priority;
    return bpf_redirect(device, 0);
}

/* It waits its turn at the loop's far end. Sent at once, it could meet the program again on this core, as when a
 * tunnel wraps it up and sends it by a guarded device. */
ROUTINE u64 send_copy(struct context *c, struct phv *p, skb *packet, u64 port)
{
    if (!c || !p || !is_port(port) || is_shut())
        return 0;
    c->is_rewritten = 1;
    if (store_output(c, p, packet))
        send_to_loop(c, packet, MARK_COPY | port, shared.settings.loop_out, BPF_F_INGRESS);
    return 0;
}

/* Returns tc's verdict on a frame that is on the loop only to be sent to a port. */
INLINE int send_onward(skb *packet, u64 port)
{
    u32 device = shared.settings.devices[bounded(port, DROP_PORT)];
    const struct guarded *to = device ? NULL : find_guarded(BY_PORT | port % HOST_SIDE);
    if (port >= HOST_SIDE && to)
        packet->priority = 0;
    packet->mark = 0;
    return device ? bpf_redirect(device, 0) : to ? send_to_guarded(packet, to->device, port) : TC_ACT_SHOT;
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
    c->output_priority = p->pass.priority;
    u64 size = 8 + bounded(at_most(c->written + payload, p->pass.limit), MAX_FRAME);
    return c->packet_in_drops += !!bpf_ringbuf_output(&ring, &c->output_port, size, BPF_RB_NO_WAKEUP);
}
