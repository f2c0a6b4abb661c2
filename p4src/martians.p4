// Addresses that have no place on a link, or none beyond their own. compiler/network.py lists the same.

bool is_multicast(in bit<8> family, in address_t address) {
    return family == INET ? address[127:124] == 0xe : address[127:120] == 0xff;
}

bool is_loopback(in bit<8> family, in address_t address) {
    return family == INET ? address[127:120] == 127 : address == 1;
}

// 169.254/16 and fe80::/10
bool is_link_local(in bit<8> family, in address_t address) {
    return family == INET ? address[127:112] == 0xa9fe : address[127:118] == 0xfe80 >> 6;
}

// ::a.b.c.d and ::ffff:a.b.c.d, which a host may take for IPv4 addresses that the rules would have blocked.
bool embeds_ipv4(in address_t address) {
    return address > 1 && (address[127:32] == 0 || address[127:32] == 0xffff);
}

// 0/8, 127/8, 240/4; ::/96 and ::ffff:0:0/96
bool is_martian(in bit<8> family, in address_t address) {
    return family == INET ? address[127:120] == 0 || address[127:120] == 127 || address[127:124] == 0xf
                          : address <= 1 || embeds_ipv4(address);
}

// A bit for each first byte that any but a multicast one may have, to spare most packets the exact tests.
const bit<256> SUSPECT_BYTES = 256w0xffff << 240 | 256w1 << 169 | 256w1 << 127 | 1;

// For a packet that is to leave by a link, with its final destination and its source as it arrived.
control Martians(inout metadata_t meta) {
    apply {
        bit<8> family = meta.flow.family;
        if (HAS(SUSPECT_BYTES >> meta.flow.src[127:120] | SUSPECT_BYTES >> meta.flow.dst[127:120], 1)) {
            if (is_martian(family, meta.flow.dst)) {
                meta.reason = REASON_BAD_ADDRESS;
            } else if (meta.in_iface != IFACE_SELF) {
                if (is_martian(family, meta.flow.src) || is_link_local(family, meta.flow.src)
                    || is_link_local(family, meta.flow.dst)) {
                    meta.reason = REASON_BAD_ADDRESS;
                }
            } else if (is_loopback(family, meta.translated == 1 ? meta.translation[287:160] : meta.flow.src)) {
                // An answer to a redirected packet whose state has gone. A new state would keep out the retry.
                meta.reason = REASON_BAD_ADDRESS;
            }
        }
    }
}
