// What the stages tell each other. A field that may be read before it is written is cleared for every packet.

// What the rules and the state table see. After the inbound pass it shows the translated tuple.
struct flow_t {
    bit<8>    family;
    bit<8>    proto;
    address_t src;
    address_t dst;
    bit<16>   sport;       // in ICMP queries, the asker's port is the id and the other's is the query type
    bit<16>   dport;
    bit<8>    tcp_flags;
    bit<16>   icmp;        // type, then code
    bit<8>    tos;
    bit<8>    kind;
}

const bit<8> FLOW_PLAIN    = 0;
const bit<8> FLOW_ANSWER   = 1;   // the reply to an ICMP query
const bit<8> FLOW_ERROR    = 2;   // an ICMP error: it never creates state
const bit<8> FLOW_FRAGMENT = 3;   // no ports, flags or ICMP type, and no state

struct ruleset_t {
    bit<16> version;
    bit<8>  options;
    bit<8>  bank;          // its RULESET_BANK
}

struct session_t {
    bit<8>  status;
    bit<1>  reverse;       // the packet travels from responder to initiator
    bit<1>  swapped;       // the cache key has its destination first
    bit<32> slot;
    bit<16> generation;
    key_t   key;
    info_t  info;
    live_t  live;
}

const bit<8> SLOT_NONE  = 0;   // the packet can have no state
const bit<8> SLOT_FREE  = 1;   // no session, and its cache slot may be filled
const bit<8> SLOT_TAKEN = 2;   // no session, and another flow has its cache slot
const bit<8> SLOT_DEAD  = 3;   // the controller's entry leads to a session that is over, or not yet written
const bit<8> SLOT_ALIEN = 4;   // its session is bound to another interface
const bit<8> SLOT_FOUND = 5;

struct route_t {
    iface_t   via;         // set by route-to and reply-to
    address_t next_hop;    // the address to route, then the neighbor to send to
    bit<16>   mtu;
    bit<12>   vlan;
    mac_t     src_mac;
}

// Where the parser found TCP options. A place counts the bytes that follow the option's value.
struct tcp_options_t {
    bit<320> bytes;        // right-aligned
    bit<8>   scale;        // PEER_SCALES and the shift
    bit<8>   mss_place;    // each place has PLACE_FOUND set if the option is there
    bit<8>   stamp_place;
    bit<8>   sack_place;
    bit<8>   sack_blocks;
}

const bit<8> PLACE_FOUND = 0x80;

// By whole bytes. BMv2's shift counts have eight bits, so these take two steps.
#define SHIFT_DOWN(value, count) (((value) >> ((count) << 2)) >> ((count) << 2))
#define SHIFT_UP(value, count)   (((value) << ((count) << 2)) << ((count) << 2))

struct metadata_t {
    flow_t        flow;
    ruleset_t     ruleset;
    session_t     session;
    route_t       route;
    tcp_options_t options;
    bit<8>        next_header;    // the parser's last, and its ports for ICMP: Describe puts them in `flow`
    bit<32>       icmp_ports;
    bit<8>        quoted_proto;   // of the packet that an ICMP error is about, past its extension headers
    bit<16>       ip_length;
    bit<16>       l4_length;
    bit<16>       tcp_data;       // its length
    bit<8>        ttl;
    bit<1>        ip_options;     // it needs allow-opts
    bit<1>        saw_routing;    // IPv6 headers that may come only once
    bit<1>        saw_fragment;
    bit<8>        inject_flags;
    bit<1>        filtered_out;   // the packet reached the outbound pass
    bit<8>        early;          // 0 unless it took part in the draw for early accept
    bit<1>        translated;
    bit<288>      translation;    // the tuple to leave with
    bit<64>       offsets;        // to add to its sequence number, then to take from its acknowledgements
    bit<64>       stamp_change;   // the bits to flip in its TCP timestamps
    policy_t      scrub;          // what the classic scrub rules of one pass ask for
    policy_t      edits;          // what all passes ask for, together
    punt_kind_t   punt;
    reason_t      reason;
    iface_t       in_iface;
    iface_t       out_iface;
    policy_t      inbound;
    policy_t      outbound;
    time_t        now;
    @field_list(1) bit<328> logged;   // the six above, for a copy to the log
}

// No stage has dropped the packet or sent it to the controller.
#define GOING ((meta.reason | meta.punt) == 0)

#define DECIDED       HAS(meta.inject_flags, INJECT_DECIDED)
#define FRAGMENT_SIZE (hdr.inject.isValid() ? hdr.inject.fragment_size : 0)

// An ICMP error that the controller has decided on is already translated.
#define MAY_HAVE_SESSION (HAS(meta.ruleset.options, RULESET_ENABLED) \
    && (meta.flow.kind <= FLOW_ANSWER || (hdr.quoted_transport.isValid() && !DECIDED)))
#define NO_SESSION (meta.session.status <= SLOT_TAKEN)
#define TCP_WITHOUT_SESSION (meta.session.status != SLOT_FOUND && meta.session.status != SLOT_NONE && hdr.tcp.isValid())
#define STATEFUL (HAS(meta.inbound | meta.outbound, POLICY_STATE) && meta.flow.kind <= FLOW_ANSWER)
