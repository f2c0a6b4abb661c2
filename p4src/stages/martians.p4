// Addresses that have no place on a link, or none beyond their own. compiler/network.py lists the same.

#define IN_NET4(address, net, length) ((address) >> 128 - length == (address_t) net >> 32 - length)
#define IN_NET6(address, net, length) ((address) >> 128 - length == (address_t) net >> 16 - length)   // by its first 16 bits
#define FIRST_BYTE(address) ((bit<8>) ((address) >> 120))

bool is_multicast(in Family family, in address_t address) {
    return family == Family.INET ? IN_NET4(address, 0xe0000000, 4) : IN_NET6(address, 0xff00, 8);
}

bool is_loopback(in Family family, in address_t address) {
    return family == Family.INET ? IN_NET4(address, 0x7f000000, 8) : address == 1;
}

bool is_link_local(in Family family, in address_t address) {
    return family == Family.INET ? IN_NET4(address, 0xa9fe0000, 16) : IN_NET6(address, 0xfe80, 10);
}

// ::a.b.c.d and ::ffff:a.b.c.d, which a host may take for IPv4 addresses that the rules would have blocked.
bool embeds_ipv4(in address_t address) {
    return address > 1 && (address >> 32 == 0 || address >> 32 == 0xffff);
}

// 0/8, 127/8, 240/4; ::/96 and ::ffff:0:0/96
bool is_martian(in Family family, in address_t address) {
    return family == Family.INET ? FIRST_BYTE(address) == 0 || FIRST_BYTE(address) == 127 || FIRST_BYTE(address) >= 240
                                 : address <= 1 || embeds_ipv4(address);
}

// A bit for each first byte that any but a multicast one may have, to spare most packets the exact tests.
const bit<256> SUSPECT_BYTES = 256w0xffff << 240 | 256w1 << 169 | 256w1 << 127 | 1;

// For a packet that is to leave by a link, with its final destination and its source as it arrived.
control Martians(inout metadata_t meta) {
    apply {
        Family family = meta.flow.family;
        if (HAS(SUSPECT_BYTES >> FIRST_BYTE(meta.flow.src) | SUSPECT_BYTES >> FIRST_BYTE(meta.flow.dst), 1)) {
            if (CHANGES_FAMILY(meta) || (meta.route.relayed && meta.in_iface != IFACE_SELF)) {
                // ForwardAcrossFamilies has tested the one, and the other stays on its bridge.
            } else if (is_martian(family, meta.flow.dst) && !meta.route.relayed) {
                meta.reason = Reason.BAD_ADDRESS;
            } else if (meta.in_iface != IFACE_SELF) {
                if (is_martian(family, meta.flow.src) || is_link_local(family, meta.flow.src)
                    || is_link_local(family, meta.flow.dst)) {
                    meta.reason = Reason.BAD_ADDRESS;
                }
            } else if (is_loopback(family, meta.translated ? meta.translation.src : meta.flow.src)) {
                // An answer to a redirected packet whose state has gone. A new state would keep out the retry.
                meta.reason = Reason.BAD_ADDRESS;
            }
        }
    }
}
