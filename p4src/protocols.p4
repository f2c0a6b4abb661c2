// Numbers that the protocols fix.

typedef bit<48> mac_t;
const mac_t MAC_GROUP = 1 << 40;   // set in multicast and broadcast addresses
const mac_t MAC_SPANNING_TREE = 0x0180c2000000;   // no bridge forwards the 15 addresses after it

// IPv4 addresses fill the top 32 bits, so that prefix lengths mean the same in both families.
typedef bit<128> address_t;

enum bit<16> Ether { IPV4 = 0x0800, ARP = 0x0806, VLAN = 0x8100, IPV6 = 0x86dd, OUTER_VLAN = 0x88a8 }
const bit<16> ETHER_LENGTHS = 0x0600;   // a smaller type is a length, and LLC follows

enum bit<8> Family { NONE = 0, INET = 4, INET6 = 6 }

enum bit<8> Proto {
    HOPOPTS = 0, ICMP = 1, IGMP = 2, TCP = 6, UDP = 17, ROUTING = 43, FRAGMENT = 44, AH = 51, ICMP6 = 58, DSTOPTS = 60
}

// Each query but ECHO is followed by its answer.
enum bit<8> Icmp {
    ECHO_REPLY = 0, UNREACHABLE = 3, SOURCE_QUENCH = 4, REDIRECT = 5, ECHO = 8, TIME_EXCEEDED = 11,
    PARAMETER_PROBLEM = 12, TIMESTAMP = 13, TIMESTAMP_REPLY = 14, INFO = 15, INFO_REPLY = 16, MASK = 17,
    MASK_REPLY = 18,
    UNREACHABLE6 = 1, TOO_BIG6 = 2, TIME_EXCEEDED6 = 3, PARAMETER_PROBLEM6 = 4, ECHO6 = 128, ECHO_REPLY6 = 129,
    LISTENER_QUERY = 130, LISTENER_DONE = 132, ROUTER_SOLICIT = 133, NEIGHBOR_SOLICIT = 135, NEIGHBOR_ADVERT = 136,
    REDIRECT6 = 137, LISTENER_REPORT2 = 143
}

#define IS_DISCOVERY(type) (type >= Icmp.ROUTER_SOLICIT && type <= Icmp.REDIRECT6)

// Bits of a header's field, for HAS.
const bit<8> TCP_FIN = 0x01;
const bit<8> TCP_SYN = 0x02;
const bit<8> TCP_RST = 0x04;
const bit<8> TCP_PSH = 0x08;
const bit<8> TCP_ACK = 0x10;
const bit<8> TCP_URG = 0x20;
const bit<4> TCP_AE  = 0x1;   // the last of the reserved bits, which Accurate ECN uses

const bit<8> TOS_ECN       = 0x03;
const bit<8> TOS_LOW_DELAY = 0x10;

const bit<16> IPV4_MIN_MTU = 68;
const bit<16> IPV6_MIN_MTU = 1280;

const bit<16> IPV4_RESERVED = 0x8000;
const bit<16> IPV4_DF       = 0x4000;
const bit<16> IPV4_OFFSET   = 0x1fff;
const bit<16> IPV4_FRAGMENT = 0x3fff;   // more-fragments and the offset

#define HAS(word, bits) (((word) & (bits)) != 0)
