/*
 * A guarded device is two ports. What arrives on it comes in by one, and what Linux sends on it by the other,
 * HOST_SIDE higher. A frame for the device's other port goes on as if we were not there. topo/guard/ keeps the map.
 */
#pragma once

enum { HOST_SIDE = 256, BY_PORT = 1 << 30 };
enum { MARK_DONE = 0x70347066 }; /* on a frame that the program has sent, until it is past the device's hook */
enum { MARK_UNSEEN = 0x70347067 }; /* on one that a member has left to a device above it; nftables drops any stray */
enum { FOR_ANOTHER_HOST = 3, LOOPED_BACK = 5, VLAN_ID = 0xfff };

struct guarded {
    u32 device;
    u16 port, is_headerless;
    u64 mac; /* only of one that carries devices with addresses of their own */
    u32 bridge; /* that it is a member of */
    u32 is_upper; /* what it sends crosses a member, and meets no rules there */
};
MAP(guarded, HASH, 2 * HOST_SIDE, 4, sizeof(struct guarded), 0); /* by device, and by BY_PORT | port */

/* The frames that arrive on a member for a VLAN or macvlan device above it. With no `mac`, all of that VLAN. */
struct upper {
    u32 member, vlan;
    u64 mac;
};
MAP(uppers, HASH, HOST_SIDE * HOST_SIDE / 2, sizeof(struct upper), 1, 0);

INLINE const struct guarded *find_guarded(u32 key) { return bpf_map_lookup_elem(&guarded, &key); }

/* Returns tc's verdict. */
INLINE int send_to_guarded(skb *packet, u32 device, u64 port)
{
    packet->mark = MARK_DONE;
    return bpf_redirect(device, port >= HOST_SIDE ? BPF_F_INGRESS : 0);
}

INLINE int is_for_upper(skb *packet)
{
    struct upper key = {packet->ifindex, packet->vlan_present ? packet->vlan_tci & VLAN_ID : 0, 0};
    if (!(key.vlan && bpf_map_lookup_elem(&uppers, &key)) &&
        (bpf_skb_load_bytes(packet, 0, &key.mac, 6) || !bpf_map_lookup_elem(&uppers, &key)))
        return 0;
    packet->mark = MARK_UNSEEN;
    return 1;
}

/* Whether the frame is another device's: it meets the program there, or Linux drops it. */
INLINE int passes_through(skb *packet, const struct guarded *device, int is_leaving)
{
    if (device->bridge)
        return !is_leaving && (packet->pkt_type == LOOPED_BACK || is_for_upper(packet));
    if (packet->vlan_present && packet->vlan_tci & VLAN_ID)
        return 1;
    if (!is_leaving)
        return packet->pkt_type == FOR_ANOTHER_HOST || packet->pkt_type == LOOPED_BACK;
    u64 source = 0;
    return device->mac && !bpf_skb_load_bytes(packet, 6, &source, 6) && source != device->mac;
}

/* Returns the port that a frame comes in by, or else DROP_PORT plus one if it is to go on untouched. */
ROUTINE u64 enter_guarded(skb *packet, u64 is_leaving)
{
    const struct guarded *device = find_guarded(packet->ifindex);
    if (!device)
        return DROP_PORT + 1; /* it has gone to another namespace, and taken the program along */
    u32 mark = packet->mark;
    int goes_on = mark == MARK_DONE || passes_through(packet, device, is_leaving);
    if (is_leaving && device->is_upper)
        packet->mark = MARK_DONE;
    else if (mark == MARK_DONE || (mark == MARK_UNSEEN && !goes_on))
        packet->mark = 0;
    if (goes_on)
        return DROP_PORT + 1;
    u16 type = packet->protocol;
    if (device->is_headerless &&
        (bpf_skb_change_head(packet, ETHERNET, 0) || bpf_skb_store_bytes(packet, MACS, &type, 2, 0)))
        return DROP_PORT;
    return device->port + (is_leaving ? HOST_SIDE : 0);
}
