// The packet as the parser sees it.

// To and from the controller. layout.p4 says what these hold.
header transmit_h { transmit_t body; }
header inject_h   { injection_bits_t body; }
header punt_h     { punt_header_bits_t body; }
header poll_h     { command_t command; poll_t body; }
header order_h    { command_t command; record_t record; }
header cells_h    { command_t command; cells_t cells; }

struct four_t    { record_t a; record_t b; record_t c; record_t d; }
struct sixteen_t { four_t a; four_t b; four_t c; four_t d; }
header page_h    { command_t command; sixteen_t a; sixteen_t b; sixteen_t c; sixteen_t d; }

header ethernet_h {
    mac_t   dst;
    mac_t   src;
    Ether   type;
}

header vlan_h {
    bit<3>  prio;
    bit<1>  droppable;
    bit<12> id;
    Ether   type;
}

header arp_h {
    bit<48> kinds;     // of both addresses, and their lengths
    bit<16> op;
    mac_t   sender_mac;
    bit<32> sender;
    mac_t   target_mac;
    bit<32> target;
}

header ipv4_h {
    bit<4>  version;
    bit<4>  words;
    bit<8>  tos;
    bit<16> length;
    bit<16> id;
    bit<16> fragment;
    bit<8>  ttl;
    Proto   proto;
    bit<16> checksum;
    bit<32> src;
    bit<32> dst;
}

#define IPV4_MUTABLE(ip) (8w0 ++ ip.tos ++ ip.id ++ ip.fragment ++ ip.ttl ++ 8w0 ++ ip.src ++ ip.dst)

// What to sum for the checksum of data that has changed.
#define PATCHED(checksum, before, after) { ~checksum, ~(before), after }

header ipv4_options_h {
    varbit<320> bytes;
}

header ipv6_h {
    bit<4>    version;
    bit<8>    tos;
    bit<20>   label;
    bit<16>   length;
    Proto     next_header;
    bit<8>    ttl;
    address_t src;
    address_t dst;
}

// IPv6's extension headers other than hop-by-hop, and AH in both families.
// A header of over 256 bytes takes several places. Longer chains are dropped.
const bit<8>  EXTENSIONS        = 19;
const bit<8>  QUOTED_EXTENSIONS = 6;    // as many as RFC 8200 puts in order. Each place costs every packet a little
const bit<16> EXTENSION_BYTES   = 256;

header extension_h {
    bit<32>      start;
    varbit<2016> rest;
}

header tcp_h {
    bit<16> sport;
    bit<16> dport;
    bit<32> seq;
    bit<32> ack;
    bit<4>  words;
    bit<4>  reserved;
    bit<8>  flags;
    bit<16> window;
    bit<16> checksum;
    bit<16> urgent;
}

// A varbit can't be read, so options come in the pieces that sum to their length.
header bytes128_h { bit<1024> bytes; }
header bytes64_h { bit<512> bytes; }
header bytes32_h { bit<256> bytes; }
header bytes16_h { bit<128> bytes; }
header bytes8_h  { bit<64>  bytes; }
header bytes4_h  { bit<32>  bytes; }

header udp_h {
    bit<16> sport;
    bit<16> dport;
    bit<16> length;
    bit<16> checksum;
}

header icmp_h {
    Icmp    type;
    bit<8>  code;
    bit<16> checksum;
    bit<16> id;
    bit<16> seq;
}

// The rest of a neighbor solicitation.
header solicited_h   { address_t target; }
header link_option_h { bit<16> type_and_size; mac_t mac; }

// The first eight bytes of TCP, UDP or ICMP. ICMP has its type and code in place of `sport`.
header quoted_transport_h {
    bit<16> sport;
    bit<16> dport;
    bit<16> icmp_id;
    bit<16> rest;
}

// In an ICMP query, the type stands in for the port of the end that is asked.
#define PORT(icmp_type) ((bit<16>) (bit<8>) (icmp_type))

struct headers_t {
    transmit_h transmit;
    inject_h   inject;
    order_h    order;
    cells_h    cells;
    page_h     page;
    poll_h     poll;
    punt_h     punt;

    ethernet_h     ethernet;
    vlan_h         vlan;
    arp_h          arp;
    ipv4_h         ipv4;
    ipv6_h         ipv6;
    bytes4_h       hop_by_hop;      // its first bytes. The rest, or IPv4's options, follow
    bytes128_h     ip_options128;
    bytes64_h      ip_options64;
    bytes32_h      ip_options32;
    bytes16_h      ip_options16;
    bytes8_h       ip_options8;
    bytes4_h       ip_options4;
    extension_h[EXTENSIONS] extensions;
    tcp_h          tcp;
    bytes32_h      tcp_options32;
    bytes16_h      tcp_options16;
    bytes8_h       tcp_options8;
    bytes4_h       tcp_options4;
    udp_h          udp;
    icmp_h         icmp;
    solicited_h    solicited;
    link_option_h  link_option;

    // The start of the packet that an ICMP error is about.
    ipv4_h         quoted_ipv4;
    ipv4_options_h quoted_ipv4_options;
    ipv6_h         quoted_ipv6;
    extension_h[QUOTED_EXTENSIONS] quoted_extensions;
    quoted_transport_h quoted_transport;
}

error {
    BadLength,
    BadExtension
}
