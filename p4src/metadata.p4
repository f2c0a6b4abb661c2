// What the stages tell each other. Every field starts as zero.

// What the rules and the state table see. After the inbound pass it shows the translated tuple.
struct flow_t {
    Family    family;
    Proto     proto;
    FlowKind  kind;
    address_t src;
    address_t dst;
    bit<16>   sport;
    bit<16>   dport;
    bit<8>    tcp_flags;
    Icmp      icmp_type;
    bit<8>    icmp_code;
    bit<8>    tos;
}

struct ruleset_t {
    version_bits_t   version;
    ruleset_option_t options;
    bit<256>         skipped;
}

struct session_t {
    key_t   key;           // of this packet
    Lookup  lookup;
    slot_t  slot;
    slot_t  lender;        // another session of the flow, whose state lets this packet out
    bool    reverse;       // the packet travels from responder to initiator
    bool    hosted;        // it is to leave by the host's side of its link
    bool    lapsed;        // a state that the record holds has ended
    info_t  info;
    live_t  live;
    peer_t  src;           // live's peers as this packet sees them: its sender, and the other
    peer_t  dst;
}

// What the passes have asked of the session that the packet is to start.
struct opening_t {
    bool    modulate;
    bool    drew_port;
    bit<32> inbound_max;
    bit<32> outbound_max;
    key_t   middle;        // the tuple before the outbound pass translated it
}

struct route_t {
    bool      relayed;     // it crosses a bridge, or between a link and the host, and keeps its Ethernet header
    bool      noted;       // and the host is to route it on
    bool      steered;     // its session has a route of its own
    bit<8>    forwards;    // of the host: a bit for each family that it routes from this link, 1 << 4 and 1 << 6
    Family    family;      // that it leaves in
    iface_t   via;         // set by route-to and reply-to
    bit<8>    rtable;
    address_t next_hop;    // the address to route, then the neighbor to send to
    bit<16>   mtu;
    bit<12>   vlan;
    mac_t     src_mac;
    mac_t     dst_mac;     // only on a bridge is it known before the outbound pass
}

// Where the parser found TCP options. A place counts the bytes from an option's start to the end; 0 for none.
struct tcp_options_t {
    bit<320> bytes;        // right-aligned
    bool     scales;
    bit<4>   shift;
    bit<320> mss_ones;     // the lowest bit of each MSS value in `bytes`
    bit<8>   stamp_place;
    bit<8>   sack_place;
    bit<8>   sack_length;
    bool     stamp_twice;  // then one of them would escape its rewriting
    bool     sack_twice;
}

const bit<8> MSS_LENGTH   = 4;
const bit<8> STAMP_LENGTH = 10;

// By whole bytes. BMv2's shift counts have eight bits, so these take two steps.
#define SHIFT_DOWN(value, count) (((value) >> ((count) << 2)) >> ((count) << 2))
#define SHIFT_UP(value, count)   (((value) << ((count) << 2)) << ((count) << 2))

// The kinds of IP option that the parser has seen, padding aside.
const bit<2> ROUTER_ALERT = 1;
const bit<2> OTHER_OPTION = 2;

// What Rewrite is to change, other than the tuple, the TTL and the ToS.
struct edits_t {
    bool    scrubbed;      // a policy has asked for something
    bool    no_df;
    bool    random_id;
    bool    reassemble_tcp;
    bool    set_prio;
    bit<3>  prio;
    bit<3>  ack_prio;
    queues_t queues;
    bit<16> max_mss;
    bit<32> seq_offset;    // to add to its sequence number
    bit<32> ack_offset;    // to take from its acknowledgements
    bit<64> stamp_change;  // the bits to flip in its TCP timestamps
}

// A packet's part in the draw for early accept. Less one, this is its index in the counter.
enum bit<8> Early { NONE = 0, ACCEPTED = 1, PASSED = 2, BLOCKED = 3 }

enum bit<8> FieldList { LOG = 1, DUP = 2 }

struct metadata_t {
    flow_t        flow;
    ruleset_t     ruleset;
    injection_t   injection;
    crossing_t    crossing;
    session_t     session;
    opening_t     opening;
    route_t       route;
    tcp_options_t options;
    edits_t       edits;
    Proto         next_header;    // the parser's last, and its ports for ICMP: Describe puts them in `flow`
    bit<16>       icmp_sport;
    bit<16>       icmp_dport;
    Proto         quoted_proto;   // of the packet that an ICMP error is about, past its extension headers
    bit<16>       ip_length;
    bit<16>       l4_length;
    bit<16>       tcp_data;       // its length
    bit<8>        ttl;
    bool          ip_options;     // it needs allow-opts
    bit<2>        option_kinds;
    Reason        flaw;           // found on a side that is not filtered. The outbound pass drops it, if that is
    bool          saw_routing;    // IPv6 headers that may come only once
    bool          saw_fragment;
    bool          filtered_out;   // the packet reached the outbound pass
    Early         early;
    bool          translated;
    key_t         translation;    // the tuple to leave with
    Kind          punt;
    Reason        reason;
    iface_t       in_iface;
    iface_t       out_iface;
    policy_t      inbound;
    policy_t      outbound;
    time_t        now;
    @field_list(FieldList.LOG) punt_header_bits_t logged;   // for the copy that goes to the log
    bool          copied;         // and for those of dup-to
    @field_list(FieldList.DUP) copies_bits_t copies;
}

const policy_t NO_POLICY = { ... };
const policy_t BARE_PASS = { pass = true, ... };   // where no rules apply

// A policy from a record has its interface already.
#define IS_NEW_STATE(policy) (policy.state && policy.iface == IFACE_NONE)

// No stage has dropped the packet or sent it to the controller.
#define GOING(meta) (meta.reason == Reason.NONE && meta.punt == Kind.NONE)

#define FILTERING(meta, iface) (iface != IFACE_SELF && meta.ruleset.options.enabled)
#define SKIPPED(meta, iface)   HAS(meta.ruleset.skipped >> iface, 1)
#define INSPECTS(meta, iface)  (FILTERING(meta, iface) && !SKIPPED(meta, iface))

// A TCP super-packet is several segments under one set of headers. The switch says what it has beyond its first
// segment, in two fields that v1model leaves unused in ingress. Both are 0 for any other frame, and always on BMv2.
#define MORE_SEGMENTS(std) (std.deq_qdepth)
#define MORE_PAYLOAD(std)  (std.enq_qdepth)

// So it does with the user id of the socket that a frame comes from, plus one. It is 0 unless the kernel switch knows.
#define OWNER(std) (std.enq_timestamp)

// The switch gives a frame this priority as it hands it to Linux, whose qdiscs take it for a class. 0 leaves it as it is.
#define LINUX_PRIORITY(std) (std.deq_timedelta)

// Such a packet takes the second of a rule's queues and priorities.
#define IS_QUICK(meta) ((HAS(meta.flow.tcp_flags, TCP_ACK) && meta.tcp_data == 0) || HAS(meta.flow.tos, TOS_LOW_DELAY))
#define PRIO(meta)     (IS_QUICK(meta) ? meta.edits.ack_prio : meta.edits.prio)

// What the packet has been given so far, or else has come with. The priority is one higher, and 0 for none.
#define TAG(meta)     (meta.inbound.tag != 0 ? meta.inbound.tag : meta.crossing.tag)
#define QUEUES(meta)  (meta.edits.queues != 0 ? meta.edits.queues : meta.crossing.queues)
#define PRIO_UP(meta) (meta.edits.set_prio ? (bit<7>) PRIO(meta) + 1 : meta.crossing.prio)

#define CHANGES_FAMILY(meta) (meta.route.family != meta.flow.family)

// The host has a side of its own on the packet's link. It then does the routing, between the two passes.
#define PER_LINK(meta)  (meta.crossing.link != IFACE_NONE)
#define FROM_HOST(meta) (meta.crossing.port >= (bit<16>) HOST_SIDE)
#define TO_HOST(meta)   (meta.route.relayed && meta.out_iface == IFACE_SELF)
#define OTHER_SIDE(meta) ((bit<9>) meta.crossing.port ^ HOST_SIDE)

// No segment is longer than the first.
#define EXCEEDS_MTU(meta, std) ((bit<32>) meta.ip_length > (bit<32>) meta.route.mtu + (bit<32>) MORE_PAYLOAD(std))

// The tuple as it has been translated so far.
#define LEAVING(meta) (meta.translated ? meta.translation : meta.session.key)

// The punt that asks the controller to decide.
#define ASK(meta) (meta.inbound.urgent || meta.outbound.urgent ? Kind.URGENT : Kind.EVALUATE)
