// Made from p4src/layout.p4 by `make p4`. Do not edit.

// The controller looks for this name in the compiled program.
register<bit<8>>(1) layout_eba1404e692b430b;

const int POLICY_BYTES = 16;
typedef bit<128> policy_bits_t;
const int SETUP_BYTES = 11;
typedef bit<88> setup_bits_t;
const int VERDICT_BYTES = 27;
typedef bit<216> verdict_bits_t;
const int ETHER_VERDICT_BYTES = 6;
typedef bit<48> ether_verdict_bits_t;
const int POOL_BYTES = 78;
typedef bit<624> pool_bits_t;
const int VERSION_BYTES = 8;
typedef bit<64> version_bits_t;
const int RULESET_OPTION_BYTES = 2;
typedef bit<16> ruleset_option_bits_t;
const int RULESET_MODE_BYTES = 34;
typedef bit<272> ruleset_mode_bits_t;
const int PART_BYTES = 1;
typedef bit<8> part_bits_t;
const int SHELVES_BYTES = 8;
typedef bit<64> shelves_bits_t;
const int RULE_CELL_BYTES = 3;
typedef bit<24> rule_cell_bits_t;
const int ADDRESS_CELL_BYTES = 3;
typedef bit<24> address_cell_bits_t;
const int TRAFFIC_CELL_BYTES = 2;
typedef bit<16> traffic_cell_bits_t;
const int KEY_BYTES = 40;
typedef bit<320> key_bits_t;
const int ONWARD_BYTES = 19;
typedef bit<152> onward_bits_t;
const int PEER_BYTES = 24;
typedef bit<192> peer_bits_t;
const int ENDS_BYTES = 158;
typedef bit<1264> ends_bits_t;
const int INFO_BYTES = 61;
typedef bit<488> info_bits_t;
const int LIVE_BYTES = 55;
typedef bit<440> live_bits_t;
const int RECORD_BYTES = 274;
const int STAMPS_BYTES = 20;
typedef bit<160> stamps_bits_t;
const int TIMEOUTS_BYTES = 64;
typedef bit<512> timeouts_bits_t;
const int SHARE_BYTES = 7;
typedef bit<56> share_bits_t;
const int BOOKING_BYTES = 30;
typedef bit<240> booking_bits_t;
const int RULE_STATES_BYTES = 8;
typedef bit<64> rule_states_bits_t;
const int TOTALS_BYTES = 38;
typedef bit<304> totals_bits_t;
const int SETTINGS_BYTES = 75;
typedef bit<600> settings_bits_t;
const int STATION_BYTES = 9;
typedef bit<72> station_bits_t;
const int LEARNED_BYTES = 16;
typedef bit<128> learned_bits_t;
const int CROSSING_BYTES = 15;
typedef bit<120> crossing_bits_t;
const int NOTE_BYTES = 22;
typedef bit<176> note_bits_t;
const int HOP_BYTES = 35;
typedef bit<280> hop_bits_t;
const int COPIES_BYTES = 153;
typedef bit<1224> copies_bits_t;
const int COMMAND_BYTES = 31;
typedef bit<248> command_bits_t;
const int POLL_BYTES = 186;
const int TRANSMIT_BYTES = 10;
typedef bit<80> transmit_bits_t;
const int INJECT_BYTES = 1;
typedef bit<8> inject_bits_t;
const int INJECTION_BYTES = 71;
typedef bit<568> injection_bits_t;
const int PUNT_HEADER_BYTES = 103;
typedef bit<824> punt_header_bits_t;

const bit<9>  CPU_PORT    = 255;
const bit<9>  HOST_SIDE   = 256;
const bit<9>  NO_PORT     = 511;
const bit<32> RULE_IDS    = 262144;
const bit<32> TALLIED_ADDRESSES = 65536;
const bit<32> COUNTER_CELLS     = 131072;
const bit<32> LOG_SESSION    = 1;
const bit<32> COPY_SESSIONS  = 256;
const bit<32> FLOOD_SESSIONS = 512;
typedef bit<18> rule_t;
typedef bit<9>  queues_t;
typedef bit<48> time_t;
typedef bit<8> iface_t;
const iface_t IFACE_NONE = 0;
const iface_t IFACE_SELF = 255;
struct policy_t {
    bool    pass;
    bool    state;
    bool    evaluate;
    bool    reply;
    bool    log;
    bool    log_all;
    bool    urgent;
    bool    bound;
    bool    sloppy;
    bool    allow_opts;
    bool    no_df;
    bool    random_id;
    bool    reassemble_tcp;
    bool    set_tos;
    bool    set_prio;
    bool    count_tables;
    bool    translates;
    bool    reversed;
    bool    rated;
    bool    dup;
    bool    timed;
    queues_t queues;
    rule_t  rule;
    rule_t  matches;
    bit<16> tag;
    bit<16> max_mss;
    bit<8>  min_ttl;
    bit<8>  tos;
    bit<3>  prio;
    bit<3>  ack_prio;
    iface_t iface;
}
struct setup_t {
    bool    modulate;
    bool    forces_state;
    bool    forces_bound;
    bool    needs_always;
    bool    needs_if_state;
    bool    needs_if_tcp_state;
    bit<8>  rtable;
    rule_t  nat;
    rule_t  rdr;
    bit<32> max;
}
struct verdict_t {
    setup_t  setup;
    policy_t policy;
}
struct ether_verdict_t {
    bool     block;
    rule_t   rule;
    bit<16>  tag;
    queues_t queues;
}
enum bit<8> Choice {
    ASK    = 0,
    EMPTY  = 1,
    FIXED  = 2,
    TURN   = 3,
    RANDOM = 4,
    HASH   = 5
}
struct pool_t {
    Choice    choice;
    address_t address;
    address_t kept;
    bit<72>   length;
    bit<192>  key;
    bit<16>   first_port;
    bit<32>   ports;
    bit<16>   port_shift;
    bit<8>    new_ids;
    bit<8>    asks_for_udp;
    Family    family;
    bit<8>    embedding;
}
struct version_t {
    bit<1>  bank;
    bit<1>  phase;
    bit<62> epoch;
}
struct ruleset_option_t {
    bool loaded;
    bool enabled;
    bool reassemble;
    bool scrub;
    bool stateless;
    bool modern;
    bool bank;
    bool notes;
    bool strict_notes;
    bool ether_in;
    bool ether_out;
    bool queues;
    bool copies;
}
struct ruleset_mode_t {
    bit<256>         skipped;
    ruleset_option_t options;
}
struct part_t {
    bool dst_class;
    bool src_class;
    bool marks;
    bool context;
    bool patch;
    bool by_dst;
    bool by_src;
    bool by_service;
}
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
enum bit<16> Uses {
    DST = 1, SRC = 2, SERVICE = 4, SPORT = 8, SHAPE = 16, DST_CLASS = 32, SRC_CLASS = 64, CONTEXT = 128,
    TOS = 256, RECEIVED = 512
}
enum bit<8> FlowKind {
    PLAIN    = 0,
    ANSWER   = 1,
    ERROR    = 2,
    FRAGMENT = 3
}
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
const bit<32> FRAMING_OF_RULES     = 0;
const bit<32> FRAMING_OF_ADDRESSES = 2 * RULE_IDS;
const bit<32> FRAMING_OF_TRAFFIC   = FRAMING_OF_ADDRESSES + 4 * TALLIED_ADDRESSES;
enum bit<8> Reason {
    NONE = 0, MATCH = 1, BAD_OFFSET = 2, FRAGMENT = 3, SHORT = 4, NORMALIZE = 5, MEMORY = 6, BAD_TIMESTAMP = 7,
    CONGESTION = 8, IP_OPTION = 9, PROTO_CKSUM = 10, STATE_MISMATCH = 11, STATE_INSERT = 12, STATE_LIMIT = 13,
    SRC_LIMIT = 14, SYNPROXY = 15, TRANSLATE = 16, NO_ROUTE = 17, NO_RULES = 18, NO_INTERFACE = 19,
    NOT_FOR_US = 20, NOT_IP = 21, IP_CKSUM = 22, BAD_ADDRESS = 23, TTL = 24, TOO_BIG = 25, NO_NEIGHBOR = 26,
    NO_HOST = 27
}
const bit<32> REASONS = 32;
typedef bit<32> slot_t;
const slot_t  NO_SLOT     = 0;
const slot_t  SLOTS       = 1048576;
const bit<32> PAGE        = 64;
const bit<32> SWEPT       = 16;
const time_t NEVER_SEEN = 1 << 46;
struct key_t {
    bit<8>    hosted;
    Family    family;
    Proto     proto;
    FlowKind  kind;
    address_t src;
    bit<16>   sport;
    address_t dst;
    bit<16>   dport;
}
struct onward_t {
    bool      translated;
    bool      steered;
    iface_t   via;
    bit<8>    rtable;
    address_t route;
}
enum bit<8> Timeout {
    TCP_FIRST = 0, TCP_OPENING = 1, TCP_ESTABLISHED = 2, TCP_CLOSING = 3, TCP_FINWAIT = 4, TCP_CLOSED = 5,
    UDP_FIRST = 6, UDP_SINGLE = 7, UDP_MULTIPLE = 8, ICMP_FIRST = 9, ICMP_ERROR = 10, OTHER_FIRST = 11,
    OTHER_SINGLE = 12, OTHER_MULTIPLE = 13
}
enum bit<8> PeerPhase { CLOSED = 0, SYN_SENT = 1, ESTABLISHED = 2, CLOSING = 3, FIN_WAIT_2 = 4, TIME_WAIT = 5 }
struct peer_t {
    bit<48>   packets;
    bit<48>   octets;
    bit<32>   seqlo;
    bit<32>   seqhi;
    bit<16>   max_win;
    bool      copied;
    bool      stale;
    bool      scales;
    bool      seen;
    bit<4>    shift;
    PeerPhase phase;
}
struct ends_t {
    key_t    forward_key;
    key_t    middle_key;
    key_t    reply_key;
    onward_t forward_onward;
    onward_t reply_onward;
}
struct info_t {
    bit<48>  generation;
    bool     by_controller;
    bool     proxy;
    bool     watch;
    bool     modulate;
    bool     stamps;
    bool     second;
    time_t   created;
    bit<32>  initiator_offset;
    bit<32>  responder_offset;
    bit<32>  initiator_stamp_offset;
    bit<32>  responder_stamp_offset;
    policy_t near;
    policy_t far;
}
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
struct stamps_t {
    bit<32> first;
    bit<32> highest;
    bit<32> echoed;
    time_t  when;
    bit<8>  ttl;
    bool    sent;
    bool    echoes;
    bool    on_data;
}
struct timeouts_t {
    bit<24>  adaptive_start;
    bit<40>  adaptive_slope;
    bit<448> seconds;
}
enum bit<8> Lookup {
    NONE  = 0,
    FREE  = 1,
    OVER  = 2,
    MOVED = 3,
    ALIEN = 4,
    FOUND = 5
}
struct share_t {
    bit<8>  states;
    iface_t binding;
    bool    timed;
    bool    translates;
    rule_t  rule;
    rule_t  matches;
}
struct booking_t {
    bit<48> generation;
    Timeout timeout;
    bit<8>  half_open;
    share_t near;
    share_t far;
    bit<32> forward_way;
    bit<32> reply_way;
}
struct rule_states_t {
    bit<40> created;
    bit<24> current;
}
struct totals_t {
    bit<32> states;
    bit<32> half_open;
    bit<64> inserts;
    bit<64> over_max;
    bit<48> last_generation;
    slot_t  last_slot;
    slot_t  free_slot;
}
struct settings_t {
    bit<32>  state_limit;
    bit<32>  ordinary_limit;
    bit<32>  adaptive_start;
    bit<40>  adaptive_slope;
    time_t   copies_seen;
    bit<32>  early_accept;
    time_t   lease;
    bit<8>   syncookies;
    bit<8>   ask;
    bit<128> draw_key;
    bit<192> hash_key;
}
const bit<32> STATION_BUCKETS = 16384;
const time_t  STATION_LIFE    = 240000000;
struct station_t {
    iface_t bridge;
    bit<16> vlan;
    mac_t   mac;
}
struct learned_t {
    station_t station;
    iface_t   member;
    time_t    until;
}
struct crossing_t {
    iface_t  link;
    bit<16>  port;
    iface_t  received;
    bit<16>  tag;
    bit<32>  owner;
    queues_t queues;
    bit<7>   prio;
    iface_t  bridge;
    bit<8>   bridged;
    iface_t  way;
}
struct note_t {
    bit<32> mark;
    iface_t received;
    bit<16> tag;
    queues_t queues;
    bit<7>  prio;
    bit<8>  unread;
    time_t  good_until;
    time_t  doubt_until;
}
struct hop_t {
    iface_t   iface;
    bit<16>   port;
    bit<16>   vlan;
    bit<16>   mtu;
    mac_t     src_mac;
    mac_t     dst_mac;
    address_t next_hop;
}
struct copies_t {
    hop_t   outbound;
    hop_t   inbound;
    key_t   leaving;
    key_t   middle;
    bit<8>  bank;
    bit<16> fragment_size;
}
enum bit<8> Op {
    NONE     = 0,
    TRANSMIT = 1,
    RECEIVE  = 2,
    POLL     = 3,
    READ     = 4,
    FIND     = 5,
    WRITE    = 6,
    UPDATE   = 7,
    KILL     = 8,
    PAGE     = 9,
    SWEEP    = 10,
    PORTS    = 11,
    TIMEOUTS = 12,
    CHANGES  = 13,
    FRAMING  = 14,
    STATES   = 15,
    STATION  = 16,
    ANSWER   = 17
}
const bit<32> PORTS_AT_ONCE = 16;
typedef bit<1024> cells_t;
const bit<32> CELLS_BYTES = 128;
enum bit<8> Status {
    DONE     = 0,
    LIMIT    = 1,
    CONFLICT = 2,
    GONE     = 3,
    MAX      = 4
}
struct command_t {
    Op      op;
    Status  status;
    bit<32> serial;
    slot_t  slot;
    bit<48> generation;
    iface_t iface;
    bit<32> near_max;
    bit<32> far_max;
    time_t  now;
}
struct poll_t {
    bit<256>        credit;
    bit<320>        secret;
    bit<8>          settled;
    settings_bits_t settings;
    totals_bits_t   totals;
}
const bit<16> RESERVED_CREDIT = 96;
const bit<16> QUIET_CREDIT    = 24;
struct transmit_t {
    Op      op;
    bit<16> port;
    iface_t iface;
    bit<16> tag;
    bit<32> priority;
}
struct inject_t {
    bool decided;
    bool over_rate;
    bool as_is;
    bool approved;
    bool direct;
    bool own;
}
struct injection_t {
    Op        op;
    inject_t  flags;
    bit<8>    bank;
    iface_t   iface;
    bit<16>   fragment_size;
    crossing_t crossing;
    policy_t  inbound;
    policy_t  outbound;
    iface_t   via;
    address_t gateway;
    bit<8>    rtable;
}
enum bit<8> Kind {
    NONE      = 0,
    URGENT    = 1,
    NEIGHBOR  = 2,
    HANDSHAKE = 3,
    TRANSMIT  = 4,
    RELATED   = 5,
    EVALUATE  = 6,
    LOCAL     = 7,
    FRAGMENT  = 8,
    REPLY     = 9,
    COOKIE    = 10,
    LOG       = 11
}
struct punt_header_t {
    Kind      kind;
    Reason    reason;
    iface_t   in_iface;
    iface_t   out_iface;
    bit<8>    bank;
    inject_t  inject_flags;
    bit<16>   fragment_size;
    Lookup    lookup;
    bit<8>    reverse;
    slot_t    slot;
    bit<48>   generation;
    time_t    now;
    address_t next_hop;
    policy_t  inbound;
    policy_t  outbound;
    crossing_t crossing;
    bit<32>   next_seq;
    bit<32>   next_ack;
    bit<16>   mtu;
    bit<32>   priority;
}

#define unpack_policy(bits) { \
    timed = (bits)[127:127] == 1, \
    dup = (bits)[126:126] == 1, \
    rated = (bits)[125:125] == 1, \
    reversed = (bits)[124:124] == 1, \
    translates = (bits)[123:123] == 1, \
    count_tables = (bits)[122:122] == 1, \
    set_prio = (bits)[121:121] == 1, \
    set_tos = (bits)[120:120] == 1, \
    reassemble_tcp = (bits)[119:119] == 1, \
    random_id = (bits)[118:118] == 1, \
    no_df = (bits)[117:117] == 1, \
    allow_opts = (bits)[116:116] == 1, \
    sloppy = (bits)[115:115] == 1, \
    bound = (bits)[114:114] == 1, \
    urgent = (bits)[113:113] == 1, \
    log_all = (bits)[112:112] == 1, \
    log = (bits)[111:111] == 1, \
    reply = (bits)[110:110] == 1, \
    evaluate = (bits)[109:109] == 1, \
    state = (bits)[108:108] == 1, \
    pass = (bits)[107:107] == 1, \
    queues = (queues_t) (bits)[106:98], \
    rule = (rule_t) (bits)[97:80], \
    matches = (rule_t) (bits)[79:62], \
    tag = (bits)[61:46], \
    max_mss = (bits)[45:30], \
    min_ttl = (bits)[29:22], \
    tos = (bits)[21:14], \
    prio = (bits)[13:11], \
    ack_prio = (bits)[10:8], \
    iface = (iface_t) (bits)[7:0] \
}

#define policy_timed(bits) ((bits)[127:127] == 1)
#define policy_dup(bits) ((bits)[126:126] == 1)
#define policy_rated(bits) ((bits)[125:125] == 1)
#define policy_reversed(bits) ((bits)[124:124] == 1)
#define policy_translates(bits) ((bits)[123:123] == 1)
#define policy_count_tables(bits) ((bits)[122:122] == 1)
#define policy_set_prio(bits) ((bits)[121:121] == 1)
#define policy_set_tos(bits) ((bits)[120:120] == 1)
#define policy_reassemble_tcp(bits) ((bits)[119:119] == 1)
#define policy_random_id(bits) ((bits)[118:118] == 1)
#define policy_no_df(bits) ((bits)[117:117] == 1)
#define policy_allow_opts(bits) ((bits)[116:116] == 1)
#define policy_sloppy(bits) ((bits)[115:115] == 1)
#define policy_bound(bits) ((bits)[114:114] == 1)
#define policy_urgent(bits) ((bits)[113:113] == 1)
#define policy_log_all(bits) ((bits)[112:112] == 1)
#define policy_log(bits) ((bits)[111:111] == 1)
#define policy_reply(bits) ((bits)[110:110] == 1)
#define policy_evaluate(bits) ((bits)[109:109] == 1)
#define policy_state(bits) ((bits)[108:108] == 1)
#define policy_pass(bits) ((bits)[107:107] == 1)
#define policy_queues(bits) ((queues_t) (bits)[106:98])
#define policy_rule(bits) ((rule_t) (bits)[97:80])
#define policy_matches(bits) ((rule_t) (bits)[79:62])
#define policy_tag(bits) ((bits)[61:46])
#define policy_max_mss(bits) ((bits)[45:30])
#define policy_min_ttl(bits) ((bits)[29:22])
#define policy_tos(bits) ((bits)[21:14])
#define policy_prio(bits) ((bits)[13:11])
#define policy_ack_prio(bits) ((bits)[10:8])
#define policy_iface(bits) ((iface_t) (bits)[7:0])

policy_bits_t pack_policy(in policy_t value) {
    return (((((bit<1>) value.timed
        ++ ((bit<1>) value.dup
        ++ (bit<1>) value.rated))
        ++ (((bit<1>) value.reversed
        ++ (bit<1>) value.translates)
        ++ ((bit<1>) value.count_tables
        ++ (bit<1>) value.set_prio)))
        ++ ((((bit<1>) value.set_tos
        ++ (bit<1>) value.reassemble_tcp)
        ++ ((bit<1>) value.random_id
        ++ (bit<1>) value.no_df))
        ++ (((bit<1>) value.allow_opts
        ++ (bit<1>) value.sloppy)
        ++ ((bit<1>) value.bound
        ++ (bit<1>) value.urgent))))
        ++ (((((bit<1>) value.log_all
        ++ (bit<1>) value.log)
        ++ ((bit<1>) value.reply
        ++ (bit<1>) value.evaluate))
        ++ (((bit<1>) value.state
        ++ (bit<1>) value.pass)
        ++ ((bit<9>) value.queues
        ++ (bit<18>) value.rule)))
        ++ ((((bit<18>) value.matches
        ++ (bit<16>) value.tag)
        ++ ((bit<16>) value.max_mss
        ++ (bit<8>) value.min_ttl))
        ++ (((bit<8>) value.tos
        ++ (bit<3>) value.prio)
        ++ ((bit<3>) value.ack_prio
        ++ (bit<8>) value.iface)))));
}

#define unpack_setup(bits) { \
    needs_if_tcp_state = (bits)[81:81] == 1, \
    needs_if_state = (bits)[80:80] == 1, \
    needs_always = (bits)[79:79] == 1, \
    forces_bound = (bits)[78:78] == 1, \
    forces_state = (bits)[77:77] == 1, \
    modulate = (bits)[76:76] == 1, \
    rtable = (bits)[75:68], \
    nat = (rule_t) (bits)[67:50], \
    rdr = (rule_t) (bits)[49:32], \
    max = (bits)[31:0] \
}

#define setup_needs_if_tcp_state(bits) ((bits)[81:81] == 1)
#define setup_needs_if_state(bits) ((bits)[80:80] == 1)
#define setup_needs_always(bits) ((bits)[79:79] == 1)
#define setup_forces_bound(bits) ((bits)[78:78] == 1)
#define setup_forces_state(bits) ((bits)[77:77] == 1)
#define setup_modulate(bits) ((bits)[76:76] == 1)
#define setup_rtable(bits) ((bits)[75:68])
#define setup_nat(bits) ((rule_t) (bits)[67:50])
#define setup_rdr(bits) ((rule_t) (bits)[49:32])
#define setup_max(bits) ((bits)[31:0])

setup_bits_t pack_setup(in setup_t value) {
    return (((6w0
        ++ (bit<1>) value.needs_if_tcp_state)
        ++ ((bit<1>) value.needs_if_state
        ++ ((bit<1>) value.needs_always
        ++ (bit<1>) value.forces_bound)))
        ++ (((bit<1>) value.forces_state
        ++ ((bit<1>) value.modulate
        ++ (bit<8>) value.rtable))
        ++ ((bit<18>) value.nat
        ++ ((bit<18>) value.rdr
        ++ (bit<32>) value.max))));
}

#define unpack_verdict(bits) { \
    setup = { \
        needs_if_tcp_state = (bits)[209:209] == 1, \
        needs_if_state = (bits)[208:208] == 1, \
        needs_always = (bits)[207:207] == 1, \
        forces_bound = (bits)[206:206] == 1, \
        forces_state = (bits)[205:205] == 1, \
        modulate = (bits)[204:204] == 1, \
        rtable = (bits)[203:196], \
        nat = (rule_t) (bits)[195:178], \
        rdr = (rule_t) (bits)[177:160], \
        max = (bits)[159:128] \
    }, \
    policy = { \
        timed = (bits)[127:127] == 1, \
        dup = (bits)[126:126] == 1, \
        rated = (bits)[125:125] == 1, \
        reversed = (bits)[124:124] == 1, \
        translates = (bits)[123:123] == 1, \
        count_tables = (bits)[122:122] == 1, \
        set_prio = (bits)[121:121] == 1, \
        set_tos = (bits)[120:120] == 1, \
        reassemble_tcp = (bits)[119:119] == 1, \
        random_id = (bits)[118:118] == 1, \
        no_df = (bits)[117:117] == 1, \
        allow_opts = (bits)[116:116] == 1, \
        sloppy = (bits)[115:115] == 1, \
        bound = (bits)[114:114] == 1, \
        urgent = (bits)[113:113] == 1, \
        log_all = (bits)[112:112] == 1, \
        log = (bits)[111:111] == 1, \
        reply = (bits)[110:110] == 1, \
        evaluate = (bits)[109:109] == 1, \
        state = (bits)[108:108] == 1, \
        pass = (bits)[107:107] == 1, \
        queues = (queues_t) (bits)[106:98], \
        rule = (rule_t) (bits)[97:80], \
        matches = (rule_t) (bits)[79:62], \
        tag = (bits)[61:46], \
        max_mss = (bits)[45:30], \
        min_ttl = (bits)[29:22], \
        tos = (bits)[21:14], \
        prio = (bits)[13:11], \
        ack_prio = (bits)[10:8], \
        iface = (iface_t) (bits)[7:0] \
    } \
}

#define verdict_setup(bits) ((bits)[215:128])
#define verdict_policy(bits) ((bits)[127:0])

verdict_bits_t pack_verdict(in verdict_t value) {
    return (((((6w0
        ++ (bit<1>) value.setup.needs_if_tcp_state)
        ++ ((bit<1>) value.setup.needs_if_state
        ++ ((bit<1>) value.setup.needs_always
        ++ (bit<1>) value.setup.forces_bound)))
        ++ (((bit<1>) value.setup.forces_state
        ++ (bit<1>) value.setup.modulate)
        ++ ((bit<8>) value.setup.rtable
        ++ ((bit<18>) value.setup.nat
        ++ (bit<18>) value.setup.rdr))))
        ++ ((((bit<32>) value.setup.max
        ++ (bit<1>) value.policy.timed)
        ++ ((bit<1>) value.policy.dup
        ++ ((bit<1>) value.policy.rated
        ++ (bit<1>) value.policy.reversed)))
        ++ (((bit<1>) value.policy.translates
        ++ ((bit<1>) value.policy.count_tables
        ++ (bit<1>) value.policy.set_prio))
        ++ ((bit<1>) value.policy.set_tos
        ++ ((bit<1>) value.policy.reassemble_tcp
        ++ (bit<1>) value.policy.random_id)))))
        ++ (((((bit<1>) value.policy.no_df
        ++ (bit<1>) value.policy.allow_opts)
        ++ ((bit<1>) value.policy.sloppy
        ++ ((bit<1>) value.policy.bound
        ++ (bit<1>) value.policy.urgent)))
        ++ (((bit<1>) value.policy.log_all
        ++ (bit<1>) value.policy.log)
        ++ ((bit<1>) value.policy.reply
        ++ ((bit<1>) value.policy.evaluate
        ++ (bit<1>) value.policy.state))))
        ++ ((((bit<1>) value.policy.pass
        ++ (bit<9>) value.policy.queues)
        ++ ((bit<18>) value.policy.rule
        ++ ((bit<18>) value.policy.matches
        ++ (bit<16>) value.policy.tag)))
        ++ (((bit<16>) value.policy.max_mss
        ++ ((bit<8>) value.policy.min_ttl
        ++ (bit<8>) value.policy.tos))
        ++ ((bit<3>) value.policy.prio
        ++ ((bit<3>) value.policy.ack_prio
        ++ (bit<8>) value.policy.iface))))));
}

#define unpack_ether_verdict(bits) { \
    block = (bits)[43:43] == 1, \
    rule = (rule_t) (bits)[42:25], \
    tag = (bits)[24:9], \
    queues = (queues_t) (bits)[8:0] \
}

#define ether_verdict_block(bits) ((bits)[43:43] == 1)
#define ether_verdict_rule(bits) ((rule_t) (bits)[42:25])
#define ether_verdict_tag(bits) ((bits)[24:9])
#define ether_verdict_queues(bits) ((queues_t) (bits)[8:0])

ether_verdict_bits_t pack_ether_verdict(in ether_verdict_t value) {
    return ((4w0
        ++ (bit<1>) value.block)
        ++ ((bit<18>) value.rule
        ++ ((bit<16>) value.tag
        ++ (bit<9>) value.queues)));
}

#define unpack_pool(bits) { \
    choice = (Choice) (bits)[623:616], \
    address = (address_t) (bits)[615:488], \
    kept = (address_t) (bits)[487:360], \
    length = (bits)[359:288], \
    key = (bits)[287:96], \
    first_port = (bits)[95:80], \
    ports = (bits)[79:48], \
    port_shift = (bits)[47:32], \
    new_ids = (bits)[31:24], \
    asks_for_udp = (bits)[23:16], \
    family = (Family) (bits)[15:8], \
    embedding = (bits)[7:0] \
}

#define pool_choice(bits) ((Choice) (bits)[623:616])
#define pool_address(bits) ((address_t) (bits)[615:488])
#define pool_kept(bits) ((address_t) (bits)[487:360])
#define pool_length(bits) ((bits)[359:288])
#define pool_key(bits) ((bits)[287:96])
#define pool_first_port(bits) ((bits)[95:80])
#define pool_ports(bits) ((bits)[79:48])
#define pool_port_shift(bits) ((bits)[47:32])
#define pool_new_ids(bits) ((bits)[31:24])
#define pool_asks_for_udp(bits) ((bits)[23:16])
#define pool_family(bits) ((Family) (bits)[15:8])
#define pool_embedding(bits) ((bits)[7:0])

pool_bits_t pack_pool(in pool_t value) {
    return ((((bit<8>) value.choice
        ++ ((bit<128>) value.address
        ++ (bit<128>) value.kept))
        ++ ((bit<72>) value.length
        ++ ((bit<192>) value.key
        ++ (bit<16>) value.first_port)))
        ++ (((bit<32>) value.ports
        ++ ((bit<16>) value.port_shift
        ++ (bit<8>) value.new_ids))
        ++ ((bit<8>) value.asks_for_udp
        ++ ((bit<8>) value.family
        ++ (bit<8>) value.embedding))));
}

#define unpack_version(bits) { \
    bank = (bits)[63:63], \
    phase = (bits)[62:62], \
    epoch = (bits)[61:0] \
}

#define version_bank(bits) ((bits)[63:63])
#define version_phase(bits) ((bits)[62:62])
#define version_epoch(bits) ((bits)[61:0])

version_bits_t pack_version(in version_t value) {
    return ((bit<1>) value.bank
        ++ ((bit<1>) value.phase
        ++ (bit<62>) value.epoch));
}

#define unpack_ruleset_option(bits) { \
    copies = (bits)[12:12] == 1, \
    queues = (bits)[11:11] == 1, \
    ether_out = (bits)[10:10] == 1, \
    ether_in = (bits)[9:9] == 1, \
    strict_notes = (bits)[8:8] == 1, \
    notes = (bits)[7:7] == 1, \
    bank = (bits)[6:6] == 1, \
    modern = (bits)[5:5] == 1, \
    stateless = (bits)[4:4] == 1, \
    scrub = (bits)[3:3] == 1, \
    reassemble = (bits)[2:2] == 1, \
    enabled = (bits)[1:1] == 1, \
    loaded = (bits)[0:0] == 1 \
}

#define ruleset_option_copies(bits) ((bits)[12:12] == 1)
#define ruleset_option_queues(bits) ((bits)[11:11] == 1)
#define ruleset_option_ether_out(bits) ((bits)[10:10] == 1)
#define ruleset_option_ether_in(bits) ((bits)[9:9] == 1)
#define ruleset_option_strict_notes(bits) ((bits)[8:8] == 1)
#define ruleset_option_notes(bits) ((bits)[7:7] == 1)
#define ruleset_option_bank(bits) ((bits)[6:6] == 1)
#define ruleset_option_modern(bits) ((bits)[5:5] == 1)
#define ruleset_option_stateless(bits) ((bits)[4:4] == 1)
#define ruleset_option_scrub(bits) ((bits)[3:3] == 1)
#define ruleset_option_reassemble(bits) ((bits)[2:2] == 1)
#define ruleset_option_enabled(bits) ((bits)[1:1] == 1)
#define ruleset_option_loaded(bits) ((bits)[0:0] == 1)

ruleset_option_bits_t pack_ruleset_option(in ruleset_option_t value) {
    return (((3w0
        ++ ((bit<1>) value.copies
        ++ (bit<1>) value.queues))
        ++ (((bit<1>) value.ether_out
        ++ (bit<1>) value.ether_in)
        ++ ((bit<1>) value.strict_notes
        ++ (bit<1>) value.notes)))
        ++ (((bit<1>) value.bank
        ++ ((bit<1>) value.modern
        ++ (bit<1>) value.stateless))
        ++ (((bit<1>) value.scrub
        ++ (bit<1>) value.reassemble)
        ++ ((bit<1>) value.enabled
        ++ (bit<1>) value.loaded))));
}

#define unpack_ruleset_mode(bits) { \
    skipped = (bits)[271:16], \
    options = { \
        copies = (bits)[12:12] == 1, \
        queues = (bits)[11:11] == 1, \
        ether_out = (bits)[10:10] == 1, \
        ether_in = (bits)[9:9] == 1, \
        strict_notes = (bits)[8:8] == 1, \
        notes = (bits)[7:7] == 1, \
        bank = (bits)[6:6] == 1, \
        modern = (bits)[5:5] == 1, \
        stateless = (bits)[4:4] == 1, \
        scrub = (bits)[3:3] == 1, \
        reassemble = (bits)[2:2] == 1, \
        enabled = (bits)[1:1] == 1, \
        loaded = (bits)[0:0] == 1 \
    } \
}

#define ruleset_mode_skipped(bits) ((bits)[271:16])
#define ruleset_mode_options(bits) ((bits)[15:0])

ruleset_mode_bits_t pack_ruleset_mode(in ruleset_mode_t value) {
    return ((((bit<256>) value.skipped
        ++ (3w0
        ++ (bit<1>) value.options.copies))
        ++ (((bit<1>) value.options.queues
        ++ (bit<1>) value.options.ether_out)
        ++ ((bit<1>) value.options.ether_in
        ++ (bit<1>) value.options.strict_notes)))
        ++ ((((bit<1>) value.options.notes
        ++ (bit<1>) value.options.bank)
        ++ ((bit<1>) value.options.modern
        ++ (bit<1>) value.options.stateless))
        ++ (((bit<1>) value.options.scrub
        ++ (bit<1>) value.options.reassemble)
        ++ ((bit<1>) value.options.enabled
        ++ (bit<1>) value.options.loaded))));
}

#define unpack_part(bits) { \
    by_service = (bits)[7:7] == 1, \
    by_src = (bits)[6:6] == 1, \
    by_dst = (bits)[5:5] == 1, \
    patch = (bits)[4:4] == 1, \
    context = (bits)[3:3] == 1, \
    marks = (bits)[2:2] == 1, \
    src_class = (bits)[1:1] == 1, \
    dst_class = (bits)[0:0] == 1 \
}

#define part_by_service(bits) ((bits)[7:7] == 1)
#define part_by_src(bits) ((bits)[6:6] == 1)
#define part_by_dst(bits) ((bits)[5:5] == 1)
#define part_patch(bits) ((bits)[4:4] == 1)
#define part_context(bits) ((bits)[3:3] == 1)
#define part_marks(bits) ((bits)[2:2] == 1)
#define part_src_class(bits) ((bits)[1:1] == 1)
#define part_dst_class(bits) ((bits)[0:0] == 1)

part_bits_t pack_part(in part_t value) {
    return ((((bit<1>) value.by_service
        ++ (bit<1>) value.by_src)
        ++ ((bit<1>) value.by_dst
        ++ (bit<1>) value.patch))
        ++ (((bit<1>) value.context
        ++ (bit<1>) value.marks)
        ++ ((bit<1>) value.src_class
        ++ (bit<1>) value.dst_class)));
}

#define unpack_shelves(bits) { \
    group7 = (bits)[63:56], \
    group6 = (bits)[55:48], \
    group5 = (bits)[47:40], \
    group4 = (bits)[39:32], \
    group3 = (bits)[31:24], \
    group2 = (bits)[23:16], \
    group1 = (bits)[15:8], \
    group0 = (bits)[7:0] \
}

#define shelves_group7(bits) ((bits)[63:56])
#define shelves_group6(bits) ((bits)[55:48])
#define shelves_group5(bits) ((bits)[47:40])
#define shelves_group4(bits) ((bits)[39:32])
#define shelves_group3(bits) ((bits)[31:24])
#define shelves_group2(bits) ((bits)[23:16])
#define shelves_group1(bits) ((bits)[15:8])
#define shelves_group0(bits) ((bits)[7:0])

shelves_bits_t pack_shelves(in shelves_t value) {
    return ((((bit<8>) value.group7
        ++ (bit<8>) value.group6)
        ++ ((bit<8>) value.group5
        ++ (bit<8>) value.group4))
        ++ (((bit<8>) value.group3
        ++ (bit<8>) value.group2)
        ++ ((bit<8>) value.group1
        ++ (bit<8>) value.group0)));
}

#define unpack_rule_cell(bits) { \
    id = (rule_t) (bits)[18:1], \
    outbound = (bits)[0:0] \
}

#define rule_cell_id(bits) ((rule_t) (bits)[18:1])
#define rule_cell_outbound(bits) ((bits)[0:0])

rule_cell_bits_t pack_rule_cell(in rule_cell_t value) {
    return (5w0
        ++ ((bit<18>) value.id
        ++ (bit<1>) value.outbound));
}

#define unpack_address_cell(bits) { \
    slot = (bits)[17:2], \
    outbound = (bits)[1:1], \
    passed = (bits)[0:0] \
}

#define address_cell_slot(bits) ((bits)[17:2])
#define address_cell_outbound(bits) ((bits)[1:1])
#define address_cell_passed(bits) ((bits)[0:0])

address_cell_bits_t pack_address_cell(in address_cell_t value) {
    return ((6w0
        ++ (bit<16>) value.slot)
        ++ ((bit<1>) value.outbound
        ++ (bit<1>) value.passed));
}

#define unpack_traffic_cell(bits) { \
    iface = (iface_t) (bits)[10:3], \
    outbound = (bits)[2:2], \
    ipv6 = (bits)[1:1], \
    blocked = (bits)[0:0] \
}

#define traffic_cell_iface(bits) ((iface_t) (bits)[10:3])
#define traffic_cell_outbound(bits) ((bits)[2:2])
#define traffic_cell_ipv6(bits) ((bits)[1:1])
#define traffic_cell_blocked(bits) ((bits)[0:0])

traffic_cell_bits_t pack_traffic_cell(in traffic_cell_t value) {
    return ((5w0
        ++ (bit<8>) value.iface)
        ++ ((bit<1>) value.outbound
        ++ ((bit<1>) value.ipv6
        ++ (bit<1>) value.blocked)));
}

#define unpack_key(bits) { \
    hosted = (bits)[319:312], \
    family = (Family) (bits)[311:304], \
    proto = (Proto) (bits)[303:296], \
    kind = (FlowKind) (bits)[295:288], \
    src = (address_t) (bits)[287:160], \
    sport = (bits)[159:144], \
    dst = (address_t) (bits)[143:16], \
    dport = (bits)[15:0] \
}

#define key_hosted(bits) ((bits)[319:312])
#define key_family(bits) ((Family) (bits)[311:304])
#define key_proto(bits) ((Proto) (bits)[303:296])
#define key_kind(bits) ((FlowKind) (bits)[295:288])
#define key_src(bits) ((address_t) (bits)[287:160])
#define key_sport(bits) ((bits)[159:144])
#define key_dst(bits) ((address_t) (bits)[143:16])
#define key_dport(bits) ((bits)[15:0])

key_bits_t pack_key(in key_t value) {
    return ((((bit<8>) value.hosted
        ++ (bit<8>) value.family)
        ++ ((bit<8>) value.proto
        ++ (bit<8>) value.kind))
        ++ (((bit<128>) value.src
        ++ (bit<16>) value.sport)
        ++ ((bit<128>) value.dst
        ++ (bit<16>) value.dport)));
}

#define unpack_onward(bits) { \
    steered = (bits)[145:145] == 1, \
    translated = (bits)[144:144] == 1, \
    via = (iface_t) (bits)[143:136], \
    rtable = (bits)[135:128], \
    route = (address_t) (bits)[127:0] \
}

#define onward_steered(bits) ((bits)[145:145] == 1)
#define onward_translated(bits) ((bits)[144:144] == 1)
#define onward_via(bits) ((iface_t) (bits)[143:136])
#define onward_rtable(bits) ((bits)[135:128])
#define onward_route(bits) ((address_t) (bits)[127:0])

onward_bits_t pack_onward(in onward_t value) {
    return ((6w0
        ++ ((bit<1>) value.steered
        ++ (bit<1>) value.translated))
        ++ ((bit<8>) value.via
        ++ ((bit<8>) value.rtable
        ++ (bit<128>) value.route)));
}

#define unpack_peer(bits) { \
    packets = (bits)[191:144], \
    octets = (bits)[143:96], \
    seqlo = (bits)[95:64], \
    seqhi = (bits)[63:32], \
    max_win = (bits)[31:16], \
    seen = (bits)[15:15] == 1, \
    scales = (bits)[14:14] == 1, \
    stale = (bits)[13:13] == 1, \
    copied = (bits)[12:12] == 1, \
    shift = (bits)[11:8], \
    phase = (PeerPhase) (bits)[7:0] \
}

#define peer_packets(bits) ((bits)[191:144])
#define peer_octets(bits) ((bits)[143:96])
#define peer_seqlo(bits) ((bits)[95:64])
#define peer_seqhi(bits) ((bits)[63:32])
#define peer_max_win(bits) ((bits)[31:16])
#define peer_seen(bits) ((bits)[15:15] == 1)
#define peer_scales(bits) ((bits)[14:14] == 1)
#define peer_stale(bits) ((bits)[13:13] == 1)
#define peer_copied(bits) ((bits)[12:12] == 1)
#define peer_shift(bits) ((bits)[11:8])
#define peer_phase(bits) ((PeerPhase) (bits)[7:0])

peer_bits_t pack_peer(in peer_t value) {
    return ((((bit<48>) value.packets
        ++ (bit<48>) value.octets)
        ++ ((bit<32>) value.seqlo
        ++ ((bit<32>) value.seqhi
        ++ (bit<16>) value.max_win)))
        ++ (((bit<1>) value.seen
        ++ ((bit<1>) value.scales
        ++ (bit<1>) value.stale))
        ++ ((bit<1>) value.copied
        ++ ((bit<4>) value.shift
        ++ (bit<8>) value.phase))));
}

#define unpack_ends(bits) { \
    forward_key = { \
        hosted = (bits)[1263:1256], \
        family = (Family) (bits)[1255:1248], \
        proto = (Proto) (bits)[1247:1240], \
        kind = (FlowKind) (bits)[1239:1232], \
        src = (address_t) (bits)[1231:1104], \
        sport = (bits)[1103:1088], \
        dst = (address_t) (bits)[1087:960], \
        dport = (bits)[959:944] \
    }, \
    middle_key = { \
        hosted = (bits)[943:936], \
        family = (Family) (bits)[935:928], \
        proto = (Proto) (bits)[927:920], \
        kind = (FlowKind) (bits)[919:912], \
        src = (address_t) (bits)[911:784], \
        sport = (bits)[783:768], \
        dst = (address_t) (bits)[767:640], \
        dport = (bits)[639:624] \
    }, \
    reply_key = { \
        hosted = (bits)[623:616], \
        family = (Family) (bits)[615:608], \
        proto = (Proto) (bits)[607:600], \
        kind = (FlowKind) (bits)[599:592], \
        src = (address_t) (bits)[591:464], \
        sport = (bits)[463:448], \
        dst = (address_t) (bits)[447:320], \
        dport = (bits)[319:304] \
    }, \
    forward_onward = { \
        steered = (bits)[297:297] == 1, \
        translated = (bits)[296:296] == 1, \
        via = (iface_t) (bits)[295:288], \
        rtable = (bits)[287:280], \
        route = (address_t) (bits)[279:152] \
    }, \
    reply_onward = { \
        steered = (bits)[145:145] == 1, \
        translated = (bits)[144:144] == 1, \
        via = (iface_t) (bits)[143:136], \
        rtable = (bits)[135:128], \
        route = (address_t) (bits)[127:0] \
    } \
}

#define ends_forward_key(bits) ((bits)[1263:944])
#define ends_middle_key(bits) ((bits)[943:624])
#define ends_reply_key(bits) ((bits)[623:304])
#define ends_forward_onward(bits) ((bits)[303:152])
#define ends_reply_onward(bits) ((bits)[151:0])

ends_bits_t pack_ends(in ends_t value) {
    return ((((((bit<8>) value.forward_key.hosted
        ++ (bit<8>) value.forward_key.family)
        ++ ((bit<8>) value.forward_key.proto
        ++ (bit<8>) value.forward_key.kind))
        ++ (((bit<128>) value.forward_key.src
        ++ (bit<16>) value.forward_key.sport)
        ++ ((bit<128>) value.forward_key.dst
        ++ ((bit<16>) value.forward_key.dport
        ++ (bit<8>) value.middle_key.hosted))))
        ++ ((((bit<8>) value.middle_key.family
        ++ (bit<8>) value.middle_key.proto)
        ++ ((bit<8>) value.middle_key.kind
        ++ (bit<128>) value.middle_key.src))
        ++ (((bit<16>) value.middle_key.sport
        ++ (bit<128>) value.middle_key.dst)
        ++ ((bit<16>) value.middle_key.dport
        ++ ((bit<8>) value.reply_key.hosted
        ++ (bit<8>) value.reply_key.family)))))
        ++ (((((bit<8>) value.reply_key.proto
        ++ (bit<8>) value.reply_key.kind)
        ++ ((bit<128>) value.reply_key.src
        ++ (bit<16>) value.reply_key.sport))
        ++ (((bit<128>) value.reply_key.dst
        ++ (bit<16>) value.reply_key.dport)
        ++ (6w0
        ++ ((bit<1>) value.forward_onward.steered
        ++ (bit<1>) value.forward_onward.translated))))
        ++ ((((bit<8>) value.forward_onward.via
        ++ (bit<8>) value.forward_onward.rtable)
        ++ ((bit<128>) value.forward_onward.route
        ++ 6w0))
        ++ (((bit<1>) value.reply_onward.steered
        ++ (bit<1>) value.reply_onward.translated)
        ++ ((bit<8>) value.reply_onward.via
        ++ ((bit<8>) value.reply_onward.rtable
        ++ (bit<128>) value.reply_onward.route))))));
}

#define unpack_info(bits) { \
    generation = (bits)[485:438], \
    second = (bits)[437:437] == 1, \
    stamps = (bits)[436:436] == 1, \
    modulate = (bits)[435:435] == 1, \
    watch = (bits)[434:434] == 1, \
    proxy = (bits)[433:433] == 1, \
    by_controller = (bits)[432:432] == 1, \
    created = (time_t) (bits)[431:384], \
    initiator_offset = (bits)[383:352], \
    responder_offset = (bits)[351:320], \
    initiator_stamp_offset = (bits)[319:288], \
    responder_stamp_offset = (bits)[287:256], \
    near = { \
        timed = (bits)[255:255] == 1, \
        dup = (bits)[254:254] == 1, \
        rated = (bits)[253:253] == 1, \
        reversed = (bits)[252:252] == 1, \
        translates = (bits)[251:251] == 1, \
        count_tables = (bits)[250:250] == 1, \
        set_prio = (bits)[249:249] == 1, \
        set_tos = (bits)[248:248] == 1, \
        reassemble_tcp = (bits)[247:247] == 1, \
        random_id = (bits)[246:246] == 1, \
        no_df = (bits)[245:245] == 1, \
        allow_opts = (bits)[244:244] == 1, \
        sloppy = (bits)[243:243] == 1, \
        bound = (bits)[242:242] == 1, \
        urgent = (bits)[241:241] == 1, \
        log_all = (bits)[240:240] == 1, \
        log = (bits)[239:239] == 1, \
        reply = (bits)[238:238] == 1, \
        evaluate = (bits)[237:237] == 1, \
        state = (bits)[236:236] == 1, \
        pass = (bits)[235:235] == 1, \
        queues = (queues_t) (bits)[234:226], \
        rule = (rule_t) (bits)[225:208], \
        matches = (rule_t) (bits)[207:190], \
        tag = (bits)[189:174], \
        max_mss = (bits)[173:158], \
        min_ttl = (bits)[157:150], \
        tos = (bits)[149:142], \
        prio = (bits)[141:139], \
        ack_prio = (bits)[138:136], \
        iface = (iface_t) (bits)[135:128] \
    }, \
    far = { \
        timed = (bits)[127:127] == 1, \
        dup = (bits)[126:126] == 1, \
        rated = (bits)[125:125] == 1, \
        reversed = (bits)[124:124] == 1, \
        translates = (bits)[123:123] == 1, \
        count_tables = (bits)[122:122] == 1, \
        set_prio = (bits)[121:121] == 1, \
        set_tos = (bits)[120:120] == 1, \
        reassemble_tcp = (bits)[119:119] == 1, \
        random_id = (bits)[118:118] == 1, \
        no_df = (bits)[117:117] == 1, \
        allow_opts = (bits)[116:116] == 1, \
        sloppy = (bits)[115:115] == 1, \
        bound = (bits)[114:114] == 1, \
        urgent = (bits)[113:113] == 1, \
        log_all = (bits)[112:112] == 1, \
        log = (bits)[111:111] == 1, \
        reply = (bits)[110:110] == 1, \
        evaluate = (bits)[109:109] == 1, \
        state = (bits)[108:108] == 1, \
        pass = (bits)[107:107] == 1, \
        queues = (queues_t) (bits)[106:98], \
        rule = (rule_t) (bits)[97:80], \
        matches = (rule_t) (bits)[79:62], \
        tag = (bits)[61:46], \
        max_mss = (bits)[45:30], \
        min_ttl = (bits)[29:22], \
        tos = (bits)[21:14], \
        prio = (bits)[13:11], \
        ack_prio = (bits)[10:8], \
        iface = (iface_t) (bits)[7:0] \
    } \
}

#define info_generation(bits) ((bits)[485:438])
#define info_second(bits) ((bits)[437:437] == 1)
#define info_stamps(bits) ((bits)[436:436] == 1)
#define info_modulate(bits) ((bits)[435:435] == 1)
#define info_watch(bits) ((bits)[434:434] == 1)
#define info_proxy(bits) ((bits)[433:433] == 1)
#define info_by_controller(bits) ((bits)[432:432] == 1)
#define info_created(bits) ((time_t) (bits)[431:384])
#define info_initiator_offset(bits) ((bits)[383:352])
#define info_responder_offset(bits) ((bits)[351:320])
#define info_initiator_stamp_offset(bits) ((bits)[319:288])
#define info_responder_stamp_offset(bits) ((bits)[287:256])
#define info_near(bits) ((bits)[255:128])
#define info_far(bits) ((bits)[127:0])

info_bits_t pack_info(in info_t value) {
    return ((((((2w0
        ++ (bit<48>) value.generation)
        ++ ((bit<1>) value.second
        ++ (bit<1>) value.stamps))
        ++ (((bit<1>) value.modulate
        ++ (bit<1>) value.watch)
        ++ ((bit<1>) value.proxy
        ++ ((bit<1>) value.by_controller
        ++ (bit<48>) value.created))))
        ++ ((((bit<32>) value.initiator_offset
        ++ (bit<32>) value.responder_offset)
        ++ ((bit<32>) value.initiator_stamp_offset
        ++ (bit<32>) value.responder_stamp_offset))
        ++ (((bit<1>) value.near.timed
        ++ (bit<1>) value.near.dup)
        ++ ((bit<1>) value.near.rated
        ++ ((bit<1>) value.near.reversed
        ++ (bit<1>) value.near.translates)))))
        ++ (((((bit<1>) value.near.count_tables
        ++ (bit<1>) value.near.set_prio)
        ++ ((bit<1>) value.near.set_tos
        ++ (bit<1>) value.near.reassemble_tcp))
        ++ (((bit<1>) value.near.random_id
        ++ (bit<1>) value.near.no_df)
        ++ ((bit<1>) value.near.allow_opts
        ++ ((bit<1>) value.near.sloppy
        ++ (bit<1>) value.near.bound))))
        ++ ((((bit<1>) value.near.urgent
        ++ (bit<1>) value.near.log_all)
        ++ ((bit<1>) value.near.log
        ++ ((bit<1>) value.near.reply
        ++ (bit<1>) value.near.evaluate)))
        ++ (((bit<1>) value.near.state
        ++ (bit<1>) value.near.pass)
        ++ ((bit<9>) value.near.queues
        ++ ((bit<18>) value.near.rule
        ++ (bit<18>) value.near.matches))))))
        ++ ((((((bit<16>) value.near.tag
        ++ (bit<16>) value.near.max_mss)
        ++ ((bit<8>) value.near.min_ttl
        ++ (bit<8>) value.near.tos))
        ++ (((bit<3>) value.near.prio
        ++ (bit<3>) value.near.ack_prio)
        ++ ((bit<8>) value.near.iface
        ++ ((bit<1>) value.far.timed
        ++ (bit<1>) value.far.dup))))
        ++ ((((bit<1>) value.far.rated
        ++ (bit<1>) value.far.reversed)
        ++ ((bit<1>) value.far.translates
        ++ ((bit<1>) value.far.count_tables
        ++ (bit<1>) value.far.set_prio)))
        ++ (((bit<1>) value.far.set_tos
        ++ (bit<1>) value.far.reassemble_tcp)
        ++ ((bit<1>) value.far.random_id
        ++ ((bit<1>) value.far.no_df
        ++ (bit<1>) value.far.allow_opts)))))
        ++ (((((bit<1>) value.far.sloppy
        ++ (bit<1>) value.far.bound)
        ++ ((bit<1>) value.far.urgent
        ++ (bit<1>) value.far.log_all))
        ++ (((bit<1>) value.far.log
        ++ (bit<1>) value.far.reply)
        ++ ((bit<1>) value.far.evaluate
        ++ ((bit<1>) value.far.state
        ++ (bit<1>) value.far.pass))))
        ++ ((((bit<9>) value.far.queues
        ++ (bit<18>) value.far.rule)
        ++ ((bit<18>) value.far.matches
        ++ ((bit<16>) value.far.tag
        ++ (bit<16>) value.far.max_mss)))
        ++ (((bit<8>) value.far.min_ttl
        ++ (bit<8>) value.far.tos)
        ++ ((bit<3>) value.far.prio
        ++ ((bit<3>) value.far.ack_prio
        ++ (bit<8>) value.far.iface)))))));
}

#define unpack_live(bits) { \
    last_seen = (time_t) (bits)[439:392], \
    timeout = (Timeout) (bits)[391:384], \
    initiator = { \
        packets = (bits)[383:336], \
        octets = (bits)[335:288], \
        seqlo = (bits)[287:256], \
        seqhi = (bits)[255:224], \
        max_win = (bits)[223:208], \
        seen = (bits)[207:207] == 1, \
        scales = (bits)[206:206] == 1, \
        stale = (bits)[205:205] == 1, \
        copied = (bits)[204:204] == 1, \
        shift = (bits)[203:200], \
        phase = (PeerPhase) (bits)[199:192] \
    }, \
    responder = { \
        packets = (bits)[191:144], \
        octets = (bits)[143:96], \
        seqlo = (bits)[95:64], \
        seqhi = (bits)[63:32], \
        max_win = (bits)[31:16], \
        seen = (bits)[15:15] == 1, \
        scales = (bits)[14:14] == 1, \
        stale = (bits)[13:13] == 1, \
        copied = (bits)[12:12] == 1, \
        shift = (bits)[11:8], \
        phase = (PeerPhase) (bits)[7:0] \
    } \
}

#define live_last_seen(bits) ((time_t) (bits)[439:392])
#define live_timeout(bits) ((Timeout) (bits)[391:384])
#define live_initiator(bits) ((bits)[383:192])
#define live_responder(bits) ((bits)[191:0])

live_bits_t pack_live(in live_t value) {
    return (((((bit<48>) value.last_seen
        ++ ((bit<8>) value.timeout
        ++ (bit<48>) value.initiator.packets))
        ++ ((bit<48>) value.initiator.octets
        ++ ((bit<32>) value.initiator.seqlo
        ++ (bit<32>) value.initiator.seqhi)))
        ++ (((bit<16>) value.initiator.max_win
        ++ ((bit<1>) value.initiator.seen
        ++ (bit<1>) value.initiator.scales))
        ++ ((bit<1>) value.initiator.stale
        ++ ((bit<1>) value.initiator.copied
        ++ (bit<4>) value.initiator.shift))))
        ++ ((((bit<8>) value.initiator.phase
        ++ ((bit<48>) value.responder.packets
        ++ (bit<48>) value.responder.octets))
        ++ ((bit<32>) value.responder.seqlo
        ++ ((bit<32>) value.responder.seqhi
        ++ (bit<16>) value.responder.max_win)))
        ++ (((bit<1>) value.responder.seen
        ++ ((bit<1>) value.responder.scales
        ++ (bit<1>) value.responder.stale))
        ++ ((bit<1>) value.responder.copied
        ++ ((bit<4>) value.responder.shift
        ++ (bit<8>) value.responder.phase)))));
}

#define unpack_stamps(bits) { \
    first = (bits)[154:123], \
    highest = (bits)[122:91], \
    echoed = (bits)[90:59], \
    when = (time_t) (bits)[58:11], \
    ttl = (bits)[10:3], \
    on_data = (bits)[2:2] == 1, \
    echoes = (bits)[1:1] == 1, \
    sent = (bits)[0:0] == 1 \
}

#define stamps_first(bits) ((bits)[154:123])
#define stamps_highest(bits) ((bits)[122:91])
#define stamps_echoed(bits) ((bits)[90:59])
#define stamps_when(bits) ((time_t) (bits)[58:11])
#define stamps_ttl(bits) ((bits)[10:3])
#define stamps_on_data(bits) ((bits)[2:2] == 1)
#define stamps_echoes(bits) ((bits)[1:1] == 1)
#define stamps_sent(bits) ((bits)[0:0] == 1)

stamps_bits_t pack_stamps(in stamps_t value) {
    return (((5w0
        ++ (bit<32>) value.first)
        ++ ((bit<32>) value.highest
        ++ (bit<32>) value.echoed))
        ++ (((bit<48>) value.when
        ++ (bit<8>) value.ttl)
        ++ ((bit<1>) value.on_data
        ++ ((bit<1>) value.echoes
        ++ (bit<1>) value.sent))));
}

#define unpack_timeouts(bits) { \
    adaptive_start = (bits)[511:488], \
    adaptive_slope = (bits)[487:448], \
    seconds = (bits)[447:0] \
}

#define timeouts_adaptive_start(bits) ((bits)[511:488])
#define timeouts_adaptive_slope(bits) ((bits)[487:448])
#define timeouts_seconds(bits) ((bits)[447:0])

timeouts_bits_t pack_timeouts(in timeouts_t value) {
    return ((bit<24>) value.adaptive_start
        ++ ((bit<40>) value.adaptive_slope
        ++ (bit<448>) value.seconds));
}

#define unpack_share(bits) { \
    states = (bits)[53:46], \
    binding = (iface_t) (bits)[45:38], \
    translates = (bits)[37:37] == 1, \
    timed = (bits)[36:36] == 1, \
    rule = (rule_t) (bits)[35:18], \
    matches = (rule_t) (bits)[17:0] \
}

#define share_states(bits) ((bits)[53:46])
#define share_binding(bits) ((iface_t) (bits)[45:38])
#define share_translates(bits) ((bits)[37:37] == 1)
#define share_timed(bits) ((bits)[36:36] == 1)
#define share_rule(bits) ((rule_t) (bits)[35:18])
#define share_matches(bits) ((rule_t) (bits)[17:0])

share_bits_t pack_share(in share_t value) {
    return ((2w0
        ++ ((bit<8>) value.states
        ++ (bit<8>) value.binding))
        ++ (((bit<1>) value.translates
        ++ (bit<1>) value.timed)
        ++ ((bit<18>) value.rule
        ++ (bit<18>) value.matches)));
}

#define unpack_booking(bits) { \
    generation = (bits)[239:192], \
    timeout = (Timeout) (bits)[191:184], \
    half_open = (bits)[183:176], \
    near = { \
        states = (bits)[173:166], \
        binding = (iface_t) (bits)[165:158], \
        translates = (bits)[157:157] == 1, \
        timed = (bits)[156:156] == 1, \
        rule = (rule_t) (bits)[155:138], \
        matches = (rule_t) (bits)[137:120] \
    }, \
    far = { \
        states = (bits)[117:110], \
        binding = (iface_t) (bits)[109:102], \
        translates = (bits)[101:101] == 1, \
        timed = (bits)[100:100] == 1, \
        rule = (rule_t) (bits)[99:82], \
        matches = (rule_t) (bits)[81:64] \
    }, \
    forward_way = (bits)[63:32], \
    reply_way = (bits)[31:0] \
}

#define booking_generation(bits) ((bits)[239:192])
#define booking_timeout(bits) ((Timeout) (bits)[191:184])
#define booking_half_open(bits) ((bits)[183:176])
#define booking_near(bits) ((bits)[175:120])
#define booking_far(bits) ((bits)[119:64])
#define booking_forward_way(bits) ((bits)[63:32])
#define booking_reply_way(bits) ((bits)[31:0])

booking_bits_t pack_booking(in booking_t value) {
    return (((((bit<48>) value.generation
        ++ (bit<8>) value.timeout)
        ++ ((bit<8>) value.half_open
        ++ 2w0))
        ++ (((bit<8>) value.near.states
        ++ (bit<8>) value.near.binding)
        ++ ((bit<1>) value.near.translates
        ++ ((bit<1>) value.near.timed
        ++ (bit<18>) value.near.rule))))
        ++ ((((bit<18>) value.near.matches
        ++ 2w0)
        ++ ((bit<8>) value.far.states
        ++ ((bit<8>) value.far.binding
        ++ (bit<1>) value.far.translates)))
        ++ (((bit<1>) value.far.timed
        ++ (bit<18>) value.far.rule)
        ++ ((bit<18>) value.far.matches
        ++ ((bit<32>) value.forward_way
        ++ (bit<32>) value.reply_way)))));
}

#define unpack_rule_states(bits) { \
    created = (bits)[63:24], \
    current = (bits)[23:0] \
}

#define rule_states_created(bits) ((bits)[63:24])
#define rule_states_current(bits) ((bits)[23:0])

rule_states_bits_t pack_rule_states(in rule_states_t value) {
    return ((bit<40>) value.created
        ++ (bit<24>) value.current);
}

#define unpack_totals(bits) { \
    states = (bits)[303:272], \
    half_open = (bits)[271:240], \
    inserts = (bits)[239:176], \
    over_max = (bits)[175:112], \
    last_generation = (bits)[111:64], \
    last_slot = (slot_t) (bits)[63:32], \
    free_slot = (slot_t) (bits)[31:0] \
}

#define totals_states(bits) ((bits)[303:272])
#define totals_half_open(bits) ((bits)[271:240])
#define totals_inserts(bits) ((bits)[239:176])
#define totals_over_max(bits) ((bits)[175:112])
#define totals_last_generation(bits) ((bits)[111:64])
#define totals_last_slot(bits) ((slot_t) (bits)[63:32])
#define totals_free_slot(bits) ((slot_t) (bits)[31:0])

totals_bits_t pack_totals(in totals_t value) {
    return (((bit<32>) value.states
        ++ ((bit<32>) value.half_open
        ++ (bit<64>) value.inserts))
        ++ (((bit<64>) value.over_max
        ++ (bit<48>) value.last_generation)
        ++ ((bit<32>) value.last_slot
        ++ (bit<32>) value.free_slot)));
}

#define unpack_settings(bits) { \
    state_limit = (bits)[599:568], \
    ordinary_limit = (bits)[567:536], \
    adaptive_start = (bits)[535:504], \
    adaptive_slope = (bits)[503:464], \
    copies_seen = (time_t) (bits)[463:416], \
    early_accept = (bits)[415:384], \
    lease = (time_t) (bits)[383:336], \
    syncookies = (bits)[335:328], \
    ask = (bits)[327:320], \
    draw_key = (bits)[319:192], \
    hash_key = (bits)[191:0] \
}

#define settings_state_limit(bits) ((bits)[599:568])
#define settings_ordinary_limit(bits) ((bits)[567:536])
#define settings_adaptive_start(bits) ((bits)[535:504])
#define settings_adaptive_slope(bits) ((bits)[503:464])
#define settings_copies_seen(bits) ((time_t) (bits)[463:416])
#define settings_early_accept(bits) ((bits)[415:384])
#define settings_lease(bits) ((time_t) (bits)[383:336])
#define settings_syncookies(bits) ((bits)[335:328])
#define settings_ask(bits) ((bits)[327:320])
#define settings_draw_key(bits) ((bits)[319:192])
#define settings_hash_key(bits) ((bits)[191:0])

settings_bits_t pack_settings(in settings_t value) {
    return ((((bit<32>) value.state_limit
        ++ (bit<32>) value.ordinary_limit)
        ++ ((bit<32>) value.adaptive_start
        ++ ((bit<40>) value.adaptive_slope
        ++ (bit<48>) value.copies_seen)))
        ++ (((bit<32>) value.early_accept
        ++ ((bit<48>) value.lease
        ++ (bit<8>) value.syncookies))
        ++ ((bit<8>) value.ask
        ++ ((bit<128>) value.draw_key
        ++ (bit<192>) value.hash_key))));
}

#define unpack_station(bits) { \
    bridge = (iface_t) (bits)[71:64], \
    vlan = (bits)[63:48], \
    mac = (mac_t) (bits)[47:0] \
}

#define station_bridge(bits) ((iface_t) (bits)[71:64])
#define station_vlan(bits) ((bits)[63:48])
#define station_mac(bits) ((mac_t) (bits)[47:0])

station_bits_t pack_station(in station_t value) {
    return ((bit<8>) value.bridge
        ++ ((bit<16>) value.vlan
        ++ (bit<48>) value.mac));
}

#define unpack_learned(bits) { \
    station = { \
        bridge = (iface_t) (bits)[127:120], \
        vlan = (bits)[119:104], \
        mac = (mac_t) (bits)[103:56] \
    }, \
    member = (iface_t) (bits)[55:48], \
    until = (time_t) (bits)[47:0] \
}

#define learned_station(bits) ((bits)[127:56])
#define learned_member(bits) ((iface_t) (bits)[55:48])
#define learned_until(bits) ((time_t) (bits)[47:0])

learned_bits_t pack_learned(in learned_t value) {
    return (((bit<8>) value.station.bridge
        ++ (bit<16>) value.station.vlan)
        ++ ((bit<48>) value.station.mac
        ++ ((bit<8>) value.member
        ++ (bit<48>) value.until)));
}

#define unpack_crossing(bits) { \
    link = (iface_t) (bits)[119:112], \
    port = (bits)[111:96], \
    received = (iface_t) (bits)[95:88], \
    tag = (bits)[87:72], \
    owner = (bits)[71:40], \
    queues = (queues_t) (bits)[39:31], \
    prio = (bits)[30:24], \
    bridge = (iface_t) (bits)[23:16], \
    bridged = (bits)[15:8], \
    way = (iface_t) (bits)[7:0] \
}

#define crossing_link(bits) ((iface_t) (bits)[119:112])
#define crossing_port(bits) ((bits)[111:96])
#define crossing_received(bits) ((iface_t) (bits)[95:88])
#define crossing_tag(bits) ((bits)[87:72])
#define crossing_owner(bits) ((bits)[71:40])
#define crossing_queues(bits) ((queues_t) (bits)[39:31])
#define crossing_prio(bits) ((bits)[30:24])
#define crossing_bridge(bits) ((iface_t) (bits)[23:16])
#define crossing_bridged(bits) ((bits)[15:8])
#define crossing_way(bits) ((iface_t) (bits)[7:0])

crossing_bits_t pack_crossing(in crossing_t value) {
    return ((((bit<8>) value.link
        ++ (bit<16>) value.port)
        ++ ((bit<8>) value.received
        ++ ((bit<16>) value.tag
        ++ (bit<32>) value.owner)))
        ++ (((bit<9>) value.queues
        ++ (bit<7>) value.prio)
        ++ ((bit<8>) value.bridge
        ++ ((bit<8>) value.bridged
        ++ (bit<8>) value.way))));
}

#define unpack_note(bits) { \
    mark = (bits)[175:144], \
    received = (iface_t) (bits)[143:136], \
    tag = (bits)[135:120], \
    queues = (queues_t) (bits)[119:111], \
    prio = (bits)[110:104], \
    unread = (bits)[103:96], \
    good_until = (time_t) (bits)[95:48], \
    doubt_until = (time_t) (bits)[47:0] \
}

#define note_mark(bits) ((bits)[175:144])
#define note_received(bits) ((iface_t) (bits)[143:136])
#define note_tag(bits) ((bits)[135:120])
#define note_queues(bits) ((queues_t) (bits)[119:111])
#define note_prio(bits) ((bits)[110:104])
#define note_unread(bits) ((bits)[103:96])
#define note_good_until(bits) ((time_t) (bits)[95:48])
#define note_doubt_until(bits) ((time_t) (bits)[47:0])

note_bits_t pack_note(in note_t value) {
    return ((((bit<32>) value.mark
        ++ (bit<8>) value.received)
        ++ ((bit<16>) value.tag
        ++ (bit<9>) value.queues))
        ++ (((bit<7>) value.prio
        ++ (bit<8>) value.unread)
        ++ ((bit<48>) value.good_until
        ++ (bit<48>) value.doubt_until)));
}

#define unpack_hop(bits) { \
    iface = (iface_t) (bits)[279:272], \
    port = (bits)[271:256], \
    vlan = (bits)[255:240], \
    mtu = (bits)[239:224], \
    src_mac = (mac_t) (bits)[223:176], \
    dst_mac = (mac_t) (bits)[175:128], \
    next_hop = (address_t) (bits)[127:0] \
}

#define hop_iface(bits) ((iface_t) (bits)[279:272])
#define hop_port(bits) ((bits)[271:256])
#define hop_vlan(bits) ((bits)[255:240])
#define hop_mtu(bits) ((bits)[239:224])
#define hop_src_mac(bits) ((mac_t) (bits)[223:176])
#define hop_dst_mac(bits) ((mac_t) (bits)[175:128])
#define hop_next_hop(bits) ((address_t) (bits)[127:0])

hop_bits_t pack_hop(in hop_t value) {
    return (((bit<8>) value.iface
        ++ ((bit<16>) value.port
        ++ (bit<16>) value.vlan))
        ++ (((bit<16>) value.mtu
        ++ (bit<48>) value.src_mac)
        ++ ((bit<48>) value.dst_mac
        ++ (bit<128>) value.next_hop)));
}

#define unpack_copies(bits) { \
    outbound = { \
        iface = (iface_t) (bits)[1223:1216], \
        port = (bits)[1215:1200], \
        vlan = (bits)[1199:1184], \
        mtu = (bits)[1183:1168], \
        src_mac = (mac_t) (bits)[1167:1120], \
        dst_mac = (mac_t) (bits)[1119:1072], \
        next_hop = (address_t) (bits)[1071:944] \
    }, \
    inbound = { \
        iface = (iface_t) (bits)[943:936], \
        port = (bits)[935:920], \
        vlan = (bits)[919:904], \
        mtu = (bits)[903:888], \
        src_mac = (mac_t) (bits)[887:840], \
        dst_mac = (mac_t) (bits)[839:792], \
        next_hop = (address_t) (bits)[791:664] \
    }, \
    leaving = { \
        hosted = (bits)[663:656], \
        family = (Family) (bits)[655:648], \
        proto = (Proto) (bits)[647:640], \
        kind = (FlowKind) (bits)[639:632], \
        src = (address_t) (bits)[631:504], \
        sport = (bits)[503:488], \
        dst = (address_t) (bits)[487:360], \
        dport = (bits)[359:344] \
    }, \
    middle = { \
        hosted = (bits)[343:336], \
        family = (Family) (bits)[335:328], \
        proto = (Proto) (bits)[327:320], \
        kind = (FlowKind) (bits)[319:312], \
        src = (address_t) (bits)[311:184], \
        sport = (bits)[183:168], \
        dst = (address_t) (bits)[167:40], \
        dport = (bits)[39:24] \
    }, \
    bank = (bits)[23:16], \
    fragment_size = (bits)[15:0] \
}

#define copies_outbound(bits) ((bits)[1223:944])
#define copies_inbound(bits) ((bits)[943:664])
#define copies_leaving(bits) ((bits)[663:344])
#define copies_middle(bits) ((bits)[343:24])
#define copies_bank(bits) ((bits)[23:16])
#define copies_fragment_size(bits) ((bits)[15:0])

copies_bits_t pack_copies(in copies_t value) {
    return ((((((bit<8>) value.outbound.iface
        ++ (bit<16>) value.outbound.port)
        ++ ((bit<16>) value.outbound.vlan
        ++ (bit<16>) value.outbound.mtu))
        ++ (((bit<48>) value.outbound.src_mac
        ++ (bit<48>) value.outbound.dst_mac)
        ++ ((bit<128>) value.outbound.next_hop
        ++ (bit<8>) value.inbound.iface)))
        ++ ((((bit<16>) value.inbound.port
        ++ (bit<16>) value.inbound.vlan)
        ++ ((bit<16>) value.inbound.mtu
        ++ (bit<48>) value.inbound.src_mac))
        ++ (((bit<48>) value.inbound.dst_mac
        ++ (bit<128>) value.inbound.next_hop)
        ++ ((bit<8>) value.leaving.hosted
        ++ (bit<8>) value.leaving.family))))
        ++ (((((bit<8>) value.leaving.proto
        ++ (bit<8>) value.leaving.kind)
        ++ ((bit<128>) value.leaving.src
        ++ (bit<16>) value.leaving.sport))
        ++ (((bit<128>) value.leaving.dst
        ++ (bit<16>) value.leaving.dport)
        ++ ((bit<8>) value.middle.hosted
        ++ (bit<8>) value.middle.family)))
        ++ ((((bit<8>) value.middle.proto
        ++ (bit<8>) value.middle.kind)
        ++ ((bit<128>) value.middle.src
        ++ (bit<16>) value.middle.sport))
        ++ (((bit<128>) value.middle.dst
        ++ (bit<16>) value.middle.dport)
        ++ ((bit<8>) value.bank
        ++ (bit<16>) value.fragment_size)))));
}

#define unpack_command(bits) { \
    op = (Op) (bits)[247:240], \
    status = (Status) (bits)[239:232], \
    serial = (bits)[231:200], \
    slot = (slot_t) (bits)[199:168], \
    generation = (bits)[167:120], \
    iface = (iface_t) (bits)[119:112], \
    near_max = (bits)[111:80], \
    far_max = (bits)[79:48], \
    now = (time_t) (bits)[47:0] \
}

#define command_op(bits) ((Op) (bits)[247:240])
#define command_status(bits) ((Status) (bits)[239:232])
#define command_serial(bits) ((bits)[231:200])
#define command_slot(bits) ((slot_t) (bits)[199:168])
#define command_generation(bits) ((bits)[167:120])
#define command_iface(bits) ((iface_t) (bits)[119:112])
#define command_near_max(bits) ((bits)[111:80])
#define command_far_max(bits) ((bits)[79:48])
#define command_now(bits) ((time_t) (bits)[47:0])

command_bits_t pack_command(in command_t value) {
    return ((((bit<8>) value.op
        ++ (bit<8>) value.status)
        ++ ((bit<32>) value.serial
        ++ (bit<32>) value.slot))
        ++ (((bit<48>) value.generation
        ++ (bit<8>) value.iface)
        ++ ((bit<32>) value.near_max
        ++ ((bit<32>) value.far_max
        ++ (bit<48>) value.now))));
}

#define unpack_transmit(bits) { \
    op = (Op) (bits)[79:72], \
    port = (bits)[71:56], \
    iface = (iface_t) (bits)[55:48], \
    tag = (bits)[47:32], \
    priority = (bits)[31:0] \
}

#define transmit_op(bits) ((Op) (bits)[79:72])
#define transmit_port(bits) ((bits)[71:56])
#define transmit_iface(bits) ((iface_t) (bits)[55:48])
#define transmit_tag(bits) ((bits)[47:32])
#define transmit_priority(bits) ((bits)[31:0])

transmit_bits_t pack_transmit(in transmit_t value) {
    return (((bit<8>) value.op
        ++ (bit<16>) value.port)
        ++ ((bit<8>) value.iface
        ++ ((bit<16>) value.tag
        ++ (bit<32>) value.priority)));
}

#define unpack_inject(bits) { \
    own = (bits)[5:5] == 1, \
    direct = (bits)[4:4] == 1, \
    approved = (bits)[3:3] == 1, \
    as_is = (bits)[2:2] == 1, \
    over_rate = (bits)[1:1] == 1, \
    decided = (bits)[0:0] == 1 \
}

#define inject_own(bits) ((bits)[5:5] == 1)
#define inject_direct(bits) ((bits)[4:4] == 1)
#define inject_approved(bits) ((bits)[3:3] == 1)
#define inject_as_is(bits) ((bits)[2:2] == 1)
#define inject_over_rate(bits) ((bits)[1:1] == 1)
#define inject_decided(bits) ((bits)[0:0] == 1)

inject_bits_t pack_inject(in inject_t value) {
    return ((2w0
        ++ ((bit<1>) value.own
        ++ (bit<1>) value.direct))
        ++ (((bit<1>) value.approved
        ++ (bit<1>) value.as_is)
        ++ ((bit<1>) value.over_rate
        ++ (bit<1>) value.decided)));
}

#define unpack_injection(bits) { \
    op = (Op) (bits)[567:560], \
    flags = { \
        own = (bits)[557:557] == 1, \
        direct = (bits)[556:556] == 1, \
        approved = (bits)[555:555] == 1, \
        as_is = (bits)[554:554] == 1, \
        over_rate = (bits)[553:553] == 1, \
        decided = (bits)[552:552] == 1 \
    }, \
    bank = (bits)[551:544], \
    iface = (iface_t) (bits)[543:536], \
    fragment_size = (bits)[535:520], \
    crossing = { \
        link = (iface_t) (bits)[519:512], \
        port = (bits)[511:496], \
        received = (iface_t) (bits)[495:488], \
        tag = (bits)[487:472], \
        owner = (bits)[471:440], \
        queues = (queues_t) (bits)[439:431], \
        prio = (bits)[430:424], \
        bridge = (iface_t) (bits)[423:416], \
        bridged = (bits)[415:408], \
        way = (iface_t) (bits)[407:400] \
    }, \
    inbound = { \
        timed = (bits)[399:399] == 1, \
        dup = (bits)[398:398] == 1, \
        rated = (bits)[397:397] == 1, \
        reversed = (bits)[396:396] == 1, \
        translates = (bits)[395:395] == 1, \
        count_tables = (bits)[394:394] == 1, \
        set_prio = (bits)[393:393] == 1, \
        set_tos = (bits)[392:392] == 1, \
        reassemble_tcp = (bits)[391:391] == 1, \
        random_id = (bits)[390:390] == 1, \
        no_df = (bits)[389:389] == 1, \
        allow_opts = (bits)[388:388] == 1, \
        sloppy = (bits)[387:387] == 1, \
        bound = (bits)[386:386] == 1, \
        urgent = (bits)[385:385] == 1, \
        log_all = (bits)[384:384] == 1, \
        log = (bits)[383:383] == 1, \
        reply = (bits)[382:382] == 1, \
        evaluate = (bits)[381:381] == 1, \
        state = (bits)[380:380] == 1, \
        pass = (bits)[379:379] == 1, \
        queues = (queues_t) (bits)[378:370], \
        rule = (rule_t) (bits)[369:352], \
        matches = (rule_t) (bits)[351:334], \
        tag = (bits)[333:318], \
        max_mss = (bits)[317:302], \
        min_ttl = (bits)[301:294], \
        tos = (bits)[293:286], \
        prio = (bits)[285:283], \
        ack_prio = (bits)[282:280], \
        iface = (iface_t) (bits)[279:272] \
    }, \
    outbound = { \
        timed = (bits)[271:271] == 1, \
        dup = (bits)[270:270] == 1, \
        rated = (bits)[269:269] == 1, \
        reversed = (bits)[268:268] == 1, \
        translates = (bits)[267:267] == 1, \
        count_tables = (bits)[266:266] == 1, \
        set_prio = (bits)[265:265] == 1, \
        set_tos = (bits)[264:264] == 1, \
        reassemble_tcp = (bits)[263:263] == 1, \
        random_id = (bits)[262:262] == 1, \
        no_df = (bits)[261:261] == 1, \
        allow_opts = (bits)[260:260] == 1, \
        sloppy = (bits)[259:259] == 1, \
        bound = (bits)[258:258] == 1, \
        urgent = (bits)[257:257] == 1, \
        log_all = (bits)[256:256] == 1, \
        log = (bits)[255:255] == 1, \
        reply = (bits)[254:254] == 1, \
        evaluate = (bits)[253:253] == 1, \
        state = (bits)[252:252] == 1, \
        pass = (bits)[251:251] == 1, \
        queues = (queues_t) (bits)[250:242], \
        rule = (rule_t) (bits)[241:224], \
        matches = (rule_t) (bits)[223:206], \
        tag = (bits)[205:190], \
        max_mss = (bits)[189:174], \
        min_ttl = (bits)[173:166], \
        tos = (bits)[165:158], \
        prio = (bits)[157:155], \
        ack_prio = (bits)[154:152], \
        iface = (iface_t) (bits)[151:144] \
    }, \
    via = (iface_t) (bits)[143:136], \
    gateway = (address_t) (bits)[135:8], \
    rtable = (bits)[7:0] \
}

#define injection_op(bits) ((Op) (bits)[567:560])
#define injection_flags(bits) ((bits)[559:552])
#define injection_bank(bits) ((bits)[551:544])
#define injection_iface(bits) ((iface_t) (bits)[543:536])
#define injection_fragment_size(bits) ((bits)[535:520])
#define injection_crossing(bits) ((bits)[519:400])
#define injection_inbound(bits) ((bits)[399:272])
#define injection_outbound(bits) ((bits)[271:144])
#define injection_via(bits) ((iface_t) (bits)[143:136])
#define injection_gateway(bits) ((address_t) (bits)[135:8])
#define injection_rtable(bits) ((bits)[7:0])

injection_bits_t pack_injection(in injection_t value) {
    return (((((((bit<8>) value.op
        ++ 2w0)
        ++ ((bit<1>) value.flags.own
        ++ ((bit<1>) value.flags.direct
        ++ (bit<1>) value.flags.approved)))
        ++ (((bit<1>) value.flags.as_is
        ++ (bit<1>) value.flags.over_rate)
        ++ ((bit<1>) value.flags.decided
        ++ ((bit<8>) value.bank
        ++ (bit<8>) value.iface))))
        ++ ((((bit<16>) value.fragment_size
        ++ (bit<8>) value.crossing.link)
        ++ ((bit<16>) value.crossing.port
        ++ ((bit<8>) value.crossing.received
        ++ (bit<16>) value.crossing.tag)))
        ++ (((bit<32>) value.crossing.owner
        ++ ((bit<9>) value.crossing.queues
        ++ (bit<7>) value.crossing.prio))
        ++ ((bit<8>) value.crossing.bridge
        ++ ((bit<8>) value.crossing.bridged
        ++ (bit<8>) value.crossing.way)))))
        ++ (((((bit<1>) value.inbound.timed
        ++ (bit<1>) value.inbound.dup)
        ++ ((bit<1>) value.inbound.rated
        ++ ((bit<1>) value.inbound.reversed
        ++ (bit<1>) value.inbound.translates)))
        ++ (((bit<1>) value.inbound.count_tables
        ++ ((bit<1>) value.inbound.set_prio
        ++ (bit<1>) value.inbound.set_tos))
        ++ ((bit<1>) value.inbound.reassemble_tcp
        ++ ((bit<1>) value.inbound.random_id
        ++ (bit<1>) value.inbound.no_df))))
        ++ ((((bit<1>) value.inbound.allow_opts
        ++ (bit<1>) value.inbound.sloppy)
        ++ ((bit<1>) value.inbound.bound
        ++ ((bit<1>) value.inbound.urgent
        ++ (bit<1>) value.inbound.log_all)))
        ++ (((bit<1>) value.inbound.log
        ++ ((bit<1>) value.inbound.reply
        ++ (bit<1>) value.inbound.evaluate))
        ++ ((bit<1>) value.inbound.state
        ++ ((bit<1>) value.inbound.pass
        ++ (bit<9>) value.inbound.queues))))))
        ++ ((((((bit<18>) value.inbound.rule
        ++ (bit<18>) value.inbound.matches)
        ++ ((bit<16>) value.inbound.tag
        ++ ((bit<16>) value.inbound.max_mss
        ++ (bit<8>) value.inbound.min_ttl)))
        ++ (((bit<8>) value.inbound.tos
        ++ (bit<3>) value.inbound.prio)
        ++ ((bit<3>) value.inbound.ack_prio
        ++ ((bit<8>) value.inbound.iface
        ++ (bit<1>) value.outbound.timed))))
        ++ ((((bit<1>) value.outbound.dup
        ++ (bit<1>) value.outbound.rated)
        ++ ((bit<1>) value.outbound.reversed
        ++ ((bit<1>) value.outbound.translates
        ++ (bit<1>) value.outbound.count_tables)))
        ++ (((bit<1>) value.outbound.set_prio
        ++ ((bit<1>) value.outbound.set_tos
        ++ (bit<1>) value.outbound.reassemble_tcp))
        ++ ((bit<1>) value.outbound.random_id
        ++ ((bit<1>) value.outbound.no_df
        ++ (bit<1>) value.outbound.allow_opts)))))
        ++ (((((bit<1>) value.outbound.sloppy
        ++ (bit<1>) value.outbound.bound)
        ++ ((bit<1>) value.outbound.urgent
        ++ ((bit<1>) value.outbound.log_all
        ++ (bit<1>) value.outbound.log)))
        ++ (((bit<1>) value.outbound.reply
        ++ ((bit<1>) value.outbound.evaluate
        ++ (bit<1>) value.outbound.state))
        ++ ((bit<1>) value.outbound.pass
        ++ ((bit<9>) value.outbound.queues
        ++ (bit<18>) value.outbound.rule))))
        ++ ((((bit<18>) value.outbound.matches
        ++ (bit<16>) value.outbound.tag)
        ++ ((bit<16>) value.outbound.max_mss
        ++ ((bit<8>) value.outbound.min_ttl
        ++ (bit<8>) value.outbound.tos)))
        ++ (((bit<3>) value.outbound.prio
        ++ ((bit<3>) value.outbound.ack_prio
        ++ (bit<8>) value.outbound.iface))
        ++ ((bit<8>) value.via
        ++ ((bit<128>) value.gateway
        ++ (bit<8>) value.rtable)))))));
}

#define unpack_punt_header(bits) { \
    kind = (Kind) (bits)[823:816], \
    reason = (Reason) (bits)[815:808], \
    in_iface = (iface_t) (bits)[807:800], \
    out_iface = (iface_t) (bits)[799:792], \
    bank = (bits)[791:784], \
    inject_flags = { \
        own = (bits)[781:781] == 1, \
        direct = (bits)[780:780] == 1, \
        approved = (bits)[779:779] == 1, \
        as_is = (bits)[778:778] == 1, \
        over_rate = (bits)[777:777] == 1, \
        decided = (bits)[776:776] == 1 \
    }, \
    fragment_size = (bits)[775:760], \
    lookup = (Lookup) (bits)[759:752], \
    reverse = (bits)[751:744], \
    slot = (slot_t) (bits)[743:712], \
    generation = (bits)[711:664], \
    now = (time_t) (bits)[663:616], \
    next_hop = (address_t) (bits)[615:488], \
    inbound = { \
        timed = (bits)[487:487] == 1, \
        dup = (bits)[486:486] == 1, \
        rated = (bits)[485:485] == 1, \
        reversed = (bits)[484:484] == 1, \
        translates = (bits)[483:483] == 1, \
        count_tables = (bits)[482:482] == 1, \
        set_prio = (bits)[481:481] == 1, \
        set_tos = (bits)[480:480] == 1, \
        reassemble_tcp = (bits)[479:479] == 1, \
        random_id = (bits)[478:478] == 1, \
        no_df = (bits)[477:477] == 1, \
        allow_opts = (bits)[476:476] == 1, \
        sloppy = (bits)[475:475] == 1, \
        bound = (bits)[474:474] == 1, \
        urgent = (bits)[473:473] == 1, \
        log_all = (bits)[472:472] == 1, \
        log = (bits)[471:471] == 1, \
        reply = (bits)[470:470] == 1, \
        evaluate = (bits)[469:469] == 1, \
        state = (bits)[468:468] == 1, \
        pass = (bits)[467:467] == 1, \
        queues = (queues_t) (bits)[466:458], \
        rule = (rule_t) (bits)[457:440], \
        matches = (rule_t) (bits)[439:422], \
        tag = (bits)[421:406], \
        max_mss = (bits)[405:390], \
        min_ttl = (bits)[389:382], \
        tos = (bits)[381:374], \
        prio = (bits)[373:371], \
        ack_prio = (bits)[370:368], \
        iface = (iface_t) (bits)[367:360] \
    }, \
    outbound = { \
        timed = (bits)[359:359] == 1, \
        dup = (bits)[358:358] == 1, \
        rated = (bits)[357:357] == 1, \
        reversed = (bits)[356:356] == 1, \
        translates = (bits)[355:355] == 1, \
        count_tables = (bits)[354:354] == 1, \
        set_prio = (bits)[353:353] == 1, \
        set_tos = (bits)[352:352] == 1, \
        reassemble_tcp = (bits)[351:351] == 1, \
        random_id = (bits)[350:350] == 1, \
        no_df = (bits)[349:349] == 1, \
        allow_opts = (bits)[348:348] == 1, \
        sloppy = (bits)[347:347] == 1, \
        bound = (bits)[346:346] == 1, \
        urgent = (bits)[345:345] == 1, \
        log_all = (bits)[344:344] == 1, \
        log = (bits)[343:343] == 1, \
        reply = (bits)[342:342] == 1, \
        evaluate = (bits)[341:341] == 1, \
        state = (bits)[340:340] == 1, \
        pass = (bits)[339:339] == 1, \
        queues = (queues_t) (bits)[338:330], \
        rule = (rule_t) (bits)[329:312], \
        matches = (rule_t) (bits)[311:294], \
        tag = (bits)[293:278], \
        max_mss = (bits)[277:262], \
        min_ttl = (bits)[261:254], \
        tos = (bits)[253:246], \
        prio = (bits)[245:243], \
        ack_prio = (bits)[242:240], \
        iface = (iface_t) (bits)[239:232] \
    }, \
    crossing = { \
        link = (iface_t) (bits)[231:224], \
        port = (bits)[223:208], \
        received = (iface_t) (bits)[207:200], \
        tag = (bits)[199:184], \
        owner = (bits)[183:152], \
        queues = (queues_t) (bits)[151:143], \
        prio = (bits)[142:136], \
        bridge = (iface_t) (bits)[135:128], \
        bridged = (bits)[127:120], \
        way = (iface_t) (bits)[119:112] \
    }, \
    next_seq = (bits)[111:80], \
    next_ack = (bits)[79:48], \
    mtu = (bits)[47:32], \
    priority = (bits)[31:0] \
}

#define punt_header_kind(bits) ((Kind) (bits)[823:816])
#define punt_header_reason(bits) ((Reason) (bits)[815:808])
#define punt_header_in_iface(bits) ((iface_t) (bits)[807:800])
#define punt_header_out_iface(bits) ((iface_t) (bits)[799:792])
#define punt_header_bank(bits) ((bits)[791:784])
#define punt_header_inject_flags(bits) ((bits)[783:776])
#define punt_header_fragment_size(bits) ((bits)[775:760])
#define punt_header_lookup(bits) ((Lookup) (bits)[759:752])
#define punt_header_reverse(bits) ((bits)[751:744])
#define punt_header_slot(bits) ((slot_t) (bits)[743:712])
#define punt_header_generation(bits) ((bits)[711:664])
#define punt_header_now(bits) ((time_t) (bits)[663:616])
#define punt_header_next_hop(bits) ((address_t) (bits)[615:488])
#define punt_header_inbound(bits) ((bits)[487:360])
#define punt_header_outbound(bits) ((bits)[359:232])
#define punt_header_crossing(bits) ((bits)[231:112])
#define punt_header_next_seq(bits) ((bits)[111:80])
#define punt_header_next_ack(bits) ((bits)[79:48])
#define punt_header_mtu(bits) ((bits)[47:32])
#define punt_header_priority(bits) ((bits)[31:0])

punt_header_bits_t pack_punt_header(in punt_header_t value) {
    return (((((((bit<8>) value.kind
        ++ (bit<8>) value.reason)
        ++ ((bit<8>) value.in_iface
        ++ ((bit<8>) value.out_iface
        ++ (bit<8>) value.bank)))
        ++ ((2w0
        ++ ((bit<1>) value.inject_flags.own
        ++ (bit<1>) value.inject_flags.direct))
        ++ ((bit<1>) value.inject_flags.approved
        ++ ((bit<1>) value.inject_flags.as_is
        ++ (bit<1>) value.inject_flags.over_rate))))
        ++ ((((bit<1>) value.inject_flags.decided
        ++ ((bit<16>) value.fragment_size
        ++ (bit<8>) value.lookup))
        ++ ((bit<8>) value.reverse
        ++ ((bit<32>) value.slot
        ++ (bit<48>) value.generation)))
        ++ (((bit<48>) value.now
        ++ ((bit<128>) value.next_hop
        ++ (bit<1>) value.inbound.timed))
        ++ ((bit<1>) value.inbound.dup
        ++ ((bit<1>) value.inbound.rated
        ++ (bit<1>) value.inbound.reversed)))))
        ++ (((((bit<1>) value.inbound.translates
        ++ ((bit<1>) value.inbound.count_tables
        ++ (bit<1>) value.inbound.set_prio))
        ++ ((bit<1>) value.inbound.set_tos
        ++ ((bit<1>) value.inbound.reassemble_tcp
        ++ (bit<1>) value.inbound.random_id)))
        ++ (((bit<1>) value.inbound.no_df
        ++ ((bit<1>) value.inbound.allow_opts
        ++ (bit<1>) value.inbound.sloppy))
        ++ ((bit<1>) value.inbound.bound
        ++ ((bit<1>) value.inbound.urgent
        ++ (bit<1>) value.inbound.log_all))))
        ++ ((((bit<1>) value.inbound.log
        ++ ((bit<1>) value.inbound.reply
        ++ (bit<1>) value.inbound.evaluate))
        ++ ((bit<1>) value.inbound.state
        ++ ((bit<1>) value.inbound.pass
        ++ (bit<9>) value.inbound.queues)))
        ++ (((bit<18>) value.inbound.rule
        ++ ((bit<18>) value.inbound.matches
        ++ (bit<16>) value.inbound.tag))
        ++ ((bit<16>) value.inbound.max_mss
        ++ ((bit<8>) value.inbound.min_ttl
        ++ (bit<8>) value.inbound.tos))))))
        ++ ((((((bit<3>) value.inbound.prio
        ++ ((bit<3>) value.inbound.ack_prio
        ++ (bit<8>) value.inbound.iface))
        ++ ((bit<1>) value.outbound.timed
        ++ ((bit<1>) value.outbound.dup
        ++ (bit<1>) value.outbound.rated)))
        ++ (((bit<1>) value.outbound.reversed
        ++ ((bit<1>) value.outbound.translates
        ++ (bit<1>) value.outbound.count_tables))
        ++ ((bit<1>) value.outbound.set_prio
        ++ ((bit<1>) value.outbound.set_tos
        ++ (bit<1>) value.outbound.reassemble_tcp))))
        ++ ((((bit<1>) value.outbound.random_id
        ++ ((bit<1>) value.outbound.no_df
        ++ (bit<1>) value.outbound.allow_opts))
        ++ ((bit<1>) value.outbound.sloppy
        ++ ((bit<1>) value.outbound.bound
        ++ (bit<1>) value.outbound.urgent)))
        ++ (((bit<1>) value.outbound.log_all
        ++ ((bit<1>) value.outbound.log
        ++ (bit<1>) value.outbound.reply))
        ++ ((bit<1>) value.outbound.evaluate
        ++ ((bit<1>) value.outbound.state
        ++ (bit<1>) value.outbound.pass)))))
        ++ (((((bit<9>) value.outbound.queues
        ++ ((bit<18>) value.outbound.rule
        ++ (bit<18>) value.outbound.matches))
        ++ ((bit<16>) value.outbound.tag
        ++ ((bit<16>) value.outbound.max_mss
        ++ (bit<8>) value.outbound.min_ttl)))
        ++ (((bit<8>) value.outbound.tos
        ++ ((bit<3>) value.outbound.prio
        ++ (bit<3>) value.outbound.ack_prio))
        ++ ((bit<8>) value.outbound.iface
        ++ ((bit<8>) value.crossing.link
        ++ (bit<16>) value.crossing.port))))
        ++ ((((bit<8>) value.crossing.received
        ++ ((bit<16>) value.crossing.tag
        ++ (bit<32>) value.crossing.owner))
        ++ ((bit<9>) value.crossing.queues
        ++ ((bit<7>) value.crossing.prio
        ++ (bit<8>) value.crossing.bridge)))
        ++ (((bit<8>) value.crossing.bridged
        ++ ((bit<8>) value.crossing.way
        ++ (bit<32>) value.next_seq))
        ++ ((bit<32>) value.next_ack
        ++ ((bit<16>) value.mtu
        ++ (bit<32>) value.priority)))))));
}
