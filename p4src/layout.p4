// Every size, code and layout that the switch and the controller share.
//
// `make p4` reads this file, and writes its codecs for P4 and for Python into generated/.
// For `struct x_t`, P4 gets the word `x_bits_t`, with `pack_x`, `unpack_x`, and `x_name` to read one field:
// registers, action parameters and messages hold words. Python gets the class `X`. See p4src/layouts.py for the rules.

const bit<9>  CPU_PORT    = 255;
const bit<9>  HOST_SIDE   = 256;       // added to a link's port, it gives that of the host's side of the link
const bit<9>  NO_PORT     = 511;       // that of a bridge, until one of its members is chosen. It drops
const bit<32> RULE_IDS    = 262144;    // for the old rules and the new ones of a load
const bit<32> TALLIED_ADDRESSES = 65536;
const bit<32> COUNTER_CELLS     = 131072;  // BMv2 answers a read with one message, and gRPC's clients take 4 MB

// Clone sessions.
const bit<32> LOG_SESSION    = 1;      // to the CPU port
const bit<32> COPY_SESSIONS  = 256;    // plus a port: to that port
const bit<32> FLOOD_SESSIONS = 512;    // plus the id of a bridge's member: to the other members

typedef bit<18> rule_t;                // a counter id
typedef bit<9>  queues_t;              // stands for the two queues of a `set queue`; 0 for none
typedef bit<48> time_t;                // microseconds since the switch started

typedef bit<8> iface_t;
const iface_t IFACE_NONE = 0;
const iface_t IFACE_SELF = 255;        // the firewall's own stack: no rules run on this side

// ---- Rules

// All that one pass of the rules decided. A state keeps the policy that created it.
// The default blocks, so a missed lookup fails closed.
struct policy_t {
    bool    pass;
    bool    state;                // from the filter: wants state. In a record: exists
    bool    evaluate;             // only the controller can decide
    bool    reply;                // block return
    bool    log;                  // log this packet
    bool    log_all;              // log every packet of the state
    bool    urgent;               // high `set prio`: punts go first
    bool    bound;                // if-bound
    bool    sloppy;
    bool    allow_opts;
    bool    no_df;
    bool    random_id;
    bool    reassemble_tcp;
    bool    set_tos;
    bool    set_prio;
    bool    count_tables;         // the rule names a table that has `counters`
    bool    translates;           // in a record: the session dies with this state
    bool    reversed;             // in a record: a reply created this state
    bool    rated;                // in a record: the controller counts it for max-pkt-rate
    bool    dup;                  // dup-to
    bool    timed;                // the rule has timeouts of its own
    queues_t queues;
    rule_t  rule;                 // the deciding rule's counter id; 0 counts nothing
    rule_t  matches;              // that of the set of match rules that applied
    bit<16> tag;
    bit<16> max_mss;              // 0 leaves the MSS alone
    bit<8>  min_ttl;
    bit<8>  tos;
    bit<3>  prio;
    bit<3>  ack_prio;             // for empty ACKs and low-delay packets
    iface_t iface;                // where the state was created; the filter leaves it IFACE_NONE
}

// What a pass asks of a new state, and the state need not keep.
struct setup_t {
    bool    modulate;
    bool    forces_state;         // a classic translation keeps state whatever the filter says
    bool    forces_bound;         // and binds it, under `set state-policy if-bound`
    bool    needs_always;         // when a pass takes the controller
    bool    needs_if_state;
    bool    needs_if_tcp_state;
    bit<8>  rtable;
    rule_t  nat;                  // the rule whose pool gives the new source; 0 for none
    rule_t  rdr;
    bit<32> max;                  // the most states of the deciding rule; 0 for any number
}

// What the filter's tables hold.
struct verdict_t {
    setup_t  setup;
    policy_t policy;
}

// What the `ether` rules say of a frame. The default passes it.
struct ether_verdict_t {
    bool     block;
    rule_t   rule;
    bit<16>  tag;                 // 0 leaves the frame's tag, and its queues, as they are
    queues_t queues;
}

// How a pool gives an address.
enum bit<8> Choice {
    ASK    = 0,   // only the controller can
    EMPTY  = 1,
    FIXED  = 2,   // one address, or under `bitmask` one network
    TURN   = 3,   // these three choose a place in the row of its addresses
    RANDOM = 4,
    HASH   = 5
}

// What the controller allocates to the switch for one translation.
struct pool_t {
    Choice    choice;
    address_t address;
    address_t kept;               // the bits of the old address that stay
    bit<72>   length;             // of the row, up to 2**64
    bit<192>  key;                // for source-hash; 0 takes that of the settings
    bit<16>   first_port;
    bit<32>   ports;              // how many; 0 keeps the packet's
    bit<16>   port_shift;         // rdr: added to the old port, before it is taken modulo `ports`
    bit<8>    new_ids;            // nat: 1 gives ICMP queries new ids, whatever becomes of ports
    bit<8>    asks_for_udp;       // nat: 1 if endpoint-independent, since the controller keeps those mappings
    Family    family;             // af-to: the new one
    bit<8>    embedding;          // and the bits of an IPv6 address before the IPv4 one, less any that RFC 6052 skips
}

// What one write to the P4 table `ruleset` switches. A full load fills the other bank. The small tables have a
// copy for each phase of each bank. Each entry of the class tables says from which epoch its latest value holds.
struct version_t {
    bit<1>  bank;
    bit<1>  phase;
    bit<62> epoch;
}

struct ruleset_option_t {
    bool loaded;
    bool enabled;           // clear after `p4pfctl -d`: route without rules or states
    bool reassemble;        // fragments go to the controller
    bool scrub;             // there are classic scrub rules, which apply packet by packet
    bool stateless;         // no rule keeps state or asks the controller, so only older states matter
    bool modern;            // the dialect: OpenBSD normalizes a little more than FreeBSD
    bool bank;              // the second bank of `interfaces` and `routes` is in force
    bool notes;             // the host routes, and the way out depends on tags, `received-on` or queues
    bool strict_notes;      // for more than a queue: a packet whose note may be lost is dropped
    bool ether_in;          // there are `ether` rules for this direction
    bool ether_out;
    bool queues;            // a rule sets a queue or a priority
    bool copies;            // a rule has dup-to
}

struct ruleset_mode_t {
    bit<256>         skipped;   // a bit for each interface under `set skip`
    ruleset_option_t options;
}

// The steps that one pass of the filter takes.
struct part_t {
    bool dst_class;
    bool src_class;
    bool marks;
    bool context;
    bool patch;
    bool by_dst;            // the indexes
    bool by_src;
    bool by_service;
}

// The shelf of each group that is for one packet, above two bits for the copy.
struct shelves_t {
    bit<8> group7;
    bit<8> group6;
    bit<8> group5;
    bit<8> group4;
    bit<8> group3;
    bit<8> group2;
    bit<8> group1;
    bit<8> group0;
}

// The parameters that a rule tests, in the order of their lookups.
enum bit<16> Uses {
    DST = 1, SRC = 2, SERVICE = 4, SPORT = 8, SHAPE = 16, DST_CLASS = 32, SRC_CLASS = 64, CONTEXT = 128,
    TOS = 256, RECEIVED = 512
}

enum bit<8> FlowKind {
    PLAIN    = 0,
    ANSWER   = 1,   // the reply to an ICMP query
    ERROR    = 2,   // an ICMP error: it never creates state
    FRAGMENT = 3    // no ports, flags or ICMP type, and no state
}

// ---- Counters: the index of a cell in each

struct rule_cell_t {
    rule_t  id;
    bit<1>  outbound;
}

struct address_cell_t {
    bit<16> slot;
    bit<1>  outbound;
    bit<1>  passed;
}

struct traffic_cell_t {
    iface_t iface;
    bit<1>  outbound;
    bit<1>  ipv6;
    bit<1>  blocked;
}

// Where each counter's cells start in the register `framing`.
const bit<32> FRAMING_OF_RULES     = 0;
const bit<32> FRAMING_OF_ADDRESSES = 2 * RULE_IDS;
const bit<32> FRAMING_OF_TRAFFIC   = FRAMING_OF_ADDRESSES + 4 * TALLIED_ADDRESSES;

// Why a packet was dropped. Up to NO_ROUTE these are pf's own reasons, one higher than in pflog.
enum bit<8> Reason {
    NONE = 0, MATCH = 1, BAD_OFFSET = 2, FRAGMENT = 3, SHORT = 4, NORMALIZE = 5, MEMORY = 6, BAD_TIMESTAMP = 7,
    CONGESTION = 8, IP_OPTION = 9, PROTO_CKSUM = 10, STATE_MISMATCH = 11, STATE_INSERT = 12, STATE_LIMIT = 13,
    SRC_LIMIT = 14, SYNPROXY = 15, TRANSLATE = 16, NO_ROUTE = 17, NO_RULES = 18, NO_INTERFACE = 19,
    NOT_FOR_US = 20, NOT_IP = 21, IP_CKSUM = 22, BAD_ADDRESS = 23, TTL = 24, TOO_BIG = 25, NO_NEIGHBOR = 26,
    NO_HOST = 27
}
const bit<32> REASONS = 32;

// ---- Sessions

typedef bit<32> slot_t;
const slot_t  NO_SLOT     = 0;
const slot_t  SLOTS       = 1048576;
const bit<32> PAGE        = 64;          // slots that are read at once
const bit<32> SWEPT       = 16;          // slots that are swept at once

// The last-seen time of a session that was copied from another firewall, until a packet comes.
const time_t NEVER_SEEN = 1 << 46;

// The tuple that a packet arrives with. In an ICMP query, the asker's port is the id and the other's is the type.
struct key_t {
    bit<8>    hosted;     // 1 if it arrives from the host's side of a link. What the host routes has a session each way
    Family    family;
    Proto     proto;
    FlowKind  kind;       // ANSWER keeps a query from passing as the reply to another
    address_t src;
    bit<16>   sport;
    address_t dst;
    bit<16>   dport;
}

// How the packets of one direction go on.
struct onward_t {
    bool      translated; // they leave as the reverse of the other direction's key, and by the last two
    bool      steered;    // a rule has chosen their route
    iface_t   via;        // set by route-to and reply-to
    bit<8>    rtable;
    address_t route;      // the address to look up there
}

// Timeout classes, named as in `set timeout`.
enum bit<8> Timeout {
    TCP_FIRST = 0, TCP_OPENING = 1, TCP_ESTABLISHED = 2, TCP_CLOSING = 3, TCP_FINWAIT = 4, TCP_CLOSED = 5,
    UDP_FIRST = 6, UDP_SINGLE = 7, UDP_MULTIPLE = 8, ICMP_FIRST = 9, ICMP_ERROR = 10, OTHER_FIRST = 11,
    OTHER_SINGLE = 12, OTHER_MULTIPLE = 13
}

// Other protocols than TCP use the first three, as NO_TRAFFIC, SINGLE and MULTIPLE.
enum bit<8> PeerPhase { CLOSED = 0, SYN_SENT = 1, ESTABLISHED = 2, CLOSING = 3, FIN_WAIT_2 = 4, TIME_WAIT = 5 }

// One end of a flow. Its numbers are in its own sequence space.
struct peer_t {
    bit<48>   packets;
    bit<48>   octets;
    bit<32>   seqlo;      // the highest sequence number it has sent, plus one
    bit<32>   seqhi;      // the highest that the other end will take from it
    bit<16>   max_win;    // its largest window, unscaled
    bool      copied;     // from another firewall, so it may have sent data that this switch never saw
    bool      stale;      // and its window is yet to be learned again
    bool      scales;     // it offered window scaling
    bool      seen;       // its window has been learned from a packet
    bit<4>    shift;      // the scaling that it offered
    PeerPhase phase;
}

// A record has three parts, each in a register. This one never changes.
struct ends_t {
    key_t    forward_key;     // of the initiator's packets
    key_t    middle_key;      // of those between the two passes
    key_t    reply_key;
    onward_t forward_onward;
    onward_t reply_onward;
}

// This one changes seldom.
struct info_t {
    bit<48>  generation;      // its number among all the sessions that the switch has had
    bool     by_controller;   // who started it
    bool     proxy;           // the controller is still shaking hands for it
    bool     watch;           // ask the controller before the handshake completes
    bool     modulate;        // it has sequence offsets
    bool     stamps;          // `reassemble tcp`: its TTLs and timestamps are tracked
    bool     second;          // an older session had its flow, bound to another interface
    time_t   created;
    bit<32>  initiator_offset;         // added to each peer's sequence numbers
    bit<32>  responder_offset;
    bit<32>  initiator_stamp_offset;   // and to its timestamps
    bit<32>  responder_stamp_offset;
    policy_t near;            // the state on the initiator's side
    policy_t far;             // the state on the responder's side
}

// This one changes with every packet.
struct live_t {
    time_t  last_seen;
    Timeout timeout;
    peer_t  initiator;
    peer_t  responder;
}

struct record_t {
    ends_bits_t ends;
    info_bits_t info;
    live_bits_t live;
}

// What `reassemble tcp` remembers of one peer. Only the switch reads it.
struct stamps_t {
    bit<32> first;            // the first timestamp that it sent
    bit<32> highest;
    bit<32> echoed;           // the highest of the other peer's values that it has echoed
    time_t  when;
    bit<8>  ttl;
    bool    sent;
    bool    echoes;
    bool    on_data;          // it has stamped a segment with data, and so must stamp them all
}

// How long states live: by default, or under one rule.
struct timeouts_t {
    bit<24>  adaptive_start;  // of the rule's states
    bit<40>  adaptive_slope;  // as in the settings. With 0 they shrink as the whole table fills
    bit<448> seconds;         // 32 bits for each class, the first lowest
}

// What the pipeline found when it looked for a packet's session.
enum bit<8> Lookup {
    NONE  = 0,   // the packet can have no state
    FREE  = 1,   // there is no session
    OVER  = 2,   // its session had expired or closed, and the packet has ended it
    MOVED = 3,   // its route has left the interface that its translation is bound to
    ALIEN = 4,   // its flow has a session, but that is bound to another interface
    FOUND = 5
}

// What the ledger has counted for one side of a session.
struct share_t {
    bit<8>  states;           // 0 or 1
    iface_t binding;          // see index.p4
    bool    timed;
    bool    translates;
    rule_t  rule;
    rule_t  matches;
}

// All that it takes to free a slot again. Only the switch reads it.
struct booking_t {
    bit<48> generation;
    Timeout timeout;
    bit<8>  half_open;        // its states, while it is a TCP handshake
    share_t near;
    share_t far;
    bit<32> forward_way;      // where the index has its keys
    bit<32> reply_way;
}

// For each rule, and each set of match rules.
struct rule_states_t {
    bit<40> created;
    bit<24> current;
}

// What all sessions share. Only state/ledger.p4 changes it.
struct totals_t {
    bit<32> states;
    bit<32> half_open;
    bit<64> inserts;
    bit<64> over_max;         // states that a rule's `max` has refused
    bit<48> last_generation;
    slot_t  last_slot;        // none after it is in use
    slot_t  free_slot;        // the first in the list of those before it that are free
}

// What the controller sets with each poll.
struct settings_t {
    bit<32>  state_limit;
    bit<32>  ordinary_limit;  // the same, less what is kept for urgent sessions
    bit<32>  adaptive_start;
    bit<40>  adaptive_slope;  // the share of a timeout that each state beyond that takes, out of 2**32
    time_t   copies_seen;     // from when sessions that are NEVER_SEEN count as idle
    bit<32>  early_accept;    // a probability, out of 65,536
    time_t   lease;           // until when the controller is taken to be there. The switch fills this in
    bit<8>   syncookies;
    bit<8>   ask;             // 1 leaves every port and offset to the controller, as a replay must
    bit<128> draw_key;        // secret: ports and offsets follow from it
    bit<192> hash_key;        // for source-hash
}

// ---- Bridges, and the host's side of each link

const bit<32> STATION_BUCKETS = 16384;       // of four each
const time_t  STATION_LIFE    = 240000000;

struct station_t {
    iface_t bridge;
    bit<16> vlan;
    mac_t   mac;
}

// Where a bridge has last seen a station. Only the switch reads it.
struct learned_t {
    station_t station;
    iface_t   member;
    time_t    until;
}

// What is known of a frame before the rules see it. It goes to the controller and back with the frame.
struct crossing_t {
    iface_t  link;            // where the host has a side of each link: this frame's. Otherwise IFACE_NONE
    bit<16>  port;            // where it arrived, on such a link or on a bridge
    iface_t  received;        // of a packet that the host routes: where it came in
    bit<16>  tag;             // from there, or from an `ether` rule
    bit<32>  owner;           // of one that the host sends: its socket's user id plus one, if the switch knows it
    queues_t queues;          // as the tag
    bit<7>   prio;            // plus one
    iface_t  bridge;          // if it arrived on a member
    bit<8>   bridged;         // 1 if the pipeline is to bridge it, since it is not for the bridge's own MAC address
    iface_t  way;             // the member that it leaves by, if that is known
}

// What the inbound pass leaves for the outbound one, while the host routes the packet. Only the switch reads it.
struct note_t {
    bit<32> mark;
    iface_t received;
    bit<16> tag;
    queues_t queues;
    bit<7>  prio;
    bit<8>  unread;
    time_t  good_until;
    time_t  doubt_until;      // an unread note has been overwritten
}

// ---- dup-to

// Where a rule's copies go.
struct hop_t {
    iface_t   iface;          // IFACE_NONE for no copy
    bit<16>   port;           // CPU_PORT leaves the rest to the controller
    bit<16>   vlan;
    bit<16>   mtu;
    mac_t     src_mac;
    mac_t     dst_mac;
    address_t next_hop;
}

// The copies that egress has yet to make of a packet. Only the switch reads it.
struct copies_t {
    hop_t   outbound;
    hop_t   inbound;
    key_t   leaving;          // the packet's tuple, and that which it had between the passes
    key_t   middle;
    bit<8>  bank;
    bit<16> fragment_size;
}

// ---- Messages. They are the first bytes of a payload: P4Runtime's metadata costs a protobuf message for each field.

// The first byte of a packet-out.
enum bit<8> Op {
    NONE     = 0,    // a spare place in a bundle
    TRANSMIT = 1,    // put the frame on a port
    RECEIVE  = 2,    // run the frame through the pipeline
    POLL     = 3,    // grant punt credit, change the settings, read the totals; also the fence
    // These carry a record.
    READ     = 4,
    FIND     = 5,    // read the session that has a key
    WRITE    = 6,    // start a session
    UPDATE   = 7,    // replace the record of a session
    KILL     = 8,
    // This one carries a page of them.
    PAGE     = 9,
    // These carry cells.
    SWEEP    = 10,   // from a slot on, free expired sessions, and those in a mask that are no newer than a generation
    PORTS    = 11,   // which of PORTS_AT_ONCE keys are taken, from one on with rising destination ports
    TIMEOUTS = 12,   // set those of one rule id, or with 0 the default ones
    CHANGES  = 13,   // these three read cells of a register, and clear the bits that the command masks
    FRAMING  = 14,
    STATES   = 15,
    STATION  = 16,   // the member on which a bridge has a station
    ANSWER   = 17    // a command on its way back. Every kind of punt has a lower number
}
const bit<32> PORTS_AT_ONCE = 16;
typedef bit<1024> cells_t;
const bit<32> CELLS_BYTES = 128;

enum bit<8> Status {
    DONE     = 0,
    LIMIT    = 1,   // `set limit states` is reached, or no slot is free
    CONFLICT = 2,   // the index has no place for a key. If another session has it, the answer is about that one
    GONE     = 3,   // the slot is empty, or holds another generation
    MAX      = 4    // a rule has all the states that its `max` allows
}

// A command comes back as its own answer.
struct command_t {
    Op      op;
    Status  status;
    bit<32> serial;
    slot_t  slot;             // or the number of a page or a cell
    bit<48> generation;
    iface_t iface;            // in FIND and WRITE: where the key arrives
    bit<32> near_max;         // in WRITE: the `max` of each state's rule
    bit<32> far_max;
    time_t  now;              // of the answer
}

struct poll_t {
    bit<256>        credit;   // 16 bits for each kind of punt
    bit<320>        secret;   // for the index's hash. The switch keeps the first that it gets
    bit<8>          settled;  // 0 from a controller that does not know the settings yet
    settings_bits_t settings;
    totals_bits_t   totals;
}

const bit<16> RESERVED_CREDIT = 96;
const bit<16> QUIET_CREDIT    = 24;    // the part of it that only quiet stations may use

struct transmit_t {
    Op      op;
    bit<16> port;
    iface_t iface;            // for the `ether` rules, as is the tag. IFACE_NONE passes them by
    bit<16> tag;
    bit<32> priority;         // see LINUX_PRIORITY
}

struct inject_t {
    bool decided;             // use the controller's policies instead of the rules, and never ask again
    bool over_rate;           // max-pkt-rate has denied this packet its session
    bool as_is;               // filter this fragment without reassembly
    bool approved;            // this packet may complete a watched handshake
    bool direct;              // the decision routes it, and does not just let it cross between a link and the host
    bool own;                 // the controller has made it, and it belongs to no session
}

// What the controller says of a frame that it sends through the pipeline.
struct injection_t {
    Op        op;
    inject_t  flags;
    bit<8>    bank;           // of the network that it worked with
    iface_t   iface;          // where the frame is to have arrived
    bit<16>   fragment_size;  // for a reassembled datagram, its largest fragment; else 0
    crossing_t crossing;
    policy_t  inbound;
    policy_t  outbound;
    iface_t   via;            // a stateless route-to
    address_t gateway;        // 0 routes as usual
    bit<8>    rtable;
}

// Why a packet goes to the controller. Each kind has its own credit and meters.
enum bit<8> Kind {
    NONE      = 0,
    URGENT    = 1,    // as EVALUATE, for a rule with a high `set prio`
    NEIGHBOR  = 2,    // ARP, a neighbor solicitation or advertisement, or an MLD query. If `out_iface` is a bridge, flood it
    HANDSHAKE = 3,    // of a session under synproxy or a connection limit
    TRANSMIT  = 4,    // passed and rewritten, but needs a neighbor or fragmenting
    RELATED   = 5,    // an ICMP error that quotes a session
    EVALUATE  = 6,    // needs the evaluator, or a session that the switch can't start
    LOCAL     = 7,    // passed and rewritten, for the firewall itself
    FRAGMENT  = 8,
    REPLY     = 9,    // dropped, and its sender is to be told
    COOKIE    = 10,   // a SYN or ACK with no state, while syncookies are on
    LOG       = 11    // a copy, as it arrived
}

// What the switch says of a frame that it sends to the controller.
struct punt_header_t {
    Kind      kind;
    Reason    reason;
    iface_t   in_iface;
    iface_t   out_iface;
    bit<8>    bank;           // of the network that those interfaces belong to
    inject_t  inject_flags;
    bit<16>   fragment_size;
    Lookup    lookup;
    bit<8>    reverse;        // 1 if it travels from responder to initiator
    slot_t    slot;
    bit<48>   generation;
    time_t    now;
    address_t next_hop;
    policy_t  inbound;        // the default for a pass that the packet did not reach
    policy_t  outbound;
    crossing_t crossing;
    bit<32>   next_seq;       // of a TCP session: the next numbers to and from the sender, as that knows them
    bit<32>   next_ack;
    bit<16>   mtu;            // the longest that the packet could be, as it arrived
    bit<32>   priority;
}
