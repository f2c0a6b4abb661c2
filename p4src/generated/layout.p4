// Made from p4src/layout.p4 by `make p4`. Do not edit.

// The controller looks for this name in the compiled program.
register<bit<8>>(1) layout_22dcafabee34d79a;

const int POLICY_BYTES = 16;
typedef bit<128> policy_bits_t;
const int SETUP_BYTES = 10;
typedef bit<80> setup_bits_t;
const int VERDICT_BYTES = 26;
typedef bit<208> verdict_bits_t;
const int POOL_BYTES = 75;
typedef bit<600> pool_bits_t;
const int VERSION_BYTES = 8;
typedef bit<64> version_bits_t;
const int RULESET_OPTION_BYTES = 1;
typedef bit<8> ruleset_option_bits_t;
const int RULESET_MODE_BYTES = 33;
typedef bit<264> ruleset_mode_bits_t;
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
const int ONWARD_BYTES = 18;
typedef bit<144> onward_bits_t;
const int PEER_BYTES = 24;
typedef bit<192> peer_bits_t;
const int ENDS_BYTES = 156;
typedef bit<1248> ends_bits_t;
const int INFO_BYTES = 61;
typedef bit<488> info_bits_t;
const int LIVE_BYTES = 55;
typedef bit<440> live_bits_t;
const int RECORD_BYTES = 272;
const int STAMPS_BYTES = 20;
typedef bit<160> stamps_bits_t;
const int TIMEOUTS_BYTES = 64;
typedef bit<512> timeouts_bits_t;
const int SHARE_BYTES = 8;
typedef bit<64> share_bits_t;
const int BOOKING_BYTES = 32;
typedef bit<256> booking_bits_t;
const int RULE_STATES_BYTES = 8;
typedef bit<64> rule_states_bits_t;
const int TOTALS_BYTES = 38;
typedef bit<304> totals_bits_t;
const int SETTINGS_BYTES = 75;
typedef bit<600> settings_bits_t;
const int CROSSING_BYTES = 10;
typedef bit<80> crossing_bits_t;
const int NOTE_BYTES = 20;
typedef bit<160> note_bits_t;
const int COMMAND_BYTES = 31;
typedef bit<248> command_bits_t;
const int POLL_BYTES = 186;
const int TRANSMIT_BYTES = 3;
typedef bit<24> transmit_bits_t;
const int INJECT_BYTES = 1;
typedef bit<8> inject_bits_t;
const int INJECTION_BYTES = 65;
typedef bit<520> injection_bits_t;
const int PUNT_HEADER_BYTES = 92;
typedef bit<736> punt_header_bits_t;

const bit<9>  CPU_PORT    = 255;
const bit<9>  HOST_SIDE   = 256;
const bit<32> LOG_SESSION = 1;
const bit<32> RULE_IDS    = 262144;
const bit<32> TALLIED_ADDRESSES = 65536;
const bit<32> COUNTER_CELLS     = 131072;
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
    bool    needs_always;
    bool    needs_if_state;
    bool    needs_if_tcp_state;
    bool    timed;
    bit<20> rule;
    bit<20> matches;
    bit<16> tag;
    bit<16> max_mss;
    bit<8>  min_ttl;
    bit<8>  tos;
    bit<4>  prio;
    bit<4>  ack_prio;
    iface_t iface;
}
struct setup_t {
    bool    modulate;
    bool    forces_state;
    bool    forces_bound;
    bit<20> nat;
    bit<20> rdr;
    bit<32> max;
}
struct verdict_t {
    setup_t  setup;
    policy_t policy;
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
    bit<20> id;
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
    bit<20> rule;
    bit<20> matches;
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
struct crossing_t {
    iface_t link;
    bit<16> port;
    iface_t received;
    bit<16> tag;
    bit<32> owner;
}
struct note_t {
    bit<32> mark;
    iface_t received;
    bit<16> tag;
    bit<8>  unread;
    time_t  good_until;
    time_t  doubt_until;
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
    ANSWER   = 16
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
}

#define unpack_policy(bits) { \
    timed = (bits)[126:126] == 1, \
    needs_if_tcp_state = (bits)[125:125] == 1, \
    needs_if_state = (bits)[124:124] == 1, \
    needs_always = (bits)[123:123] == 1, \
    rated = (bits)[122:122] == 1, \
    reversed = (bits)[121:121] == 1, \
    translates = (bits)[120:120] == 1, \
    count_tables = (bits)[119:119] == 1, \
    set_prio = (bits)[118:118] == 1, \
    set_tos = (bits)[117:117] == 1, \
    reassemble_tcp = (bits)[116:116] == 1, \
    random_id = (bits)[115:115] == 1, \
    no_df = (bits)[114:114] == 1, \
    allow_opts = (bits)[113:113] == 1, \
    sloppy = (bits)[112:112] == 1, \
    bound = (bits)[111:111] == 1, \
    urgent = (bits)[110:110] == 1, \
    log_all = (bits)[109:109] == 1, \
    log = (bits)[108:108] == 1, \
    reply = (bits)[107:107] == 1, \
    evaluate = (bits)[106:106] == 1, \
    state = (bits)[105:105] == 1, \
    pass = (bits)[104:104] == 1, \
    rule = (bits)[103:84], \
    matches = (bits)[83:64], \
    tag = (bits)[63:48], \
    max_mss = (bits)[47:32], \
    min_ttl = (bits)[31:24], \
    tos = (bits)[23:16], \
    prio = (bits)[15:12], \
    ack_prio = (bits)[11:8], \
    iface = (iface_t) (bits)[7:0] \
}

#define policy_timed(bits) ((bits)[126:126] == 1)
#define policy_needs_if_tcp_state(bits) ((bits)[125:125] == 1)
#define policy_needs_if_state(bits) ((bits)[124:124] == 1)
#define policy_needs_always(bits) ((bits)[123:123] == 1)
#define policy_rated(bits) ((bits)[122:122] == 1)
#define policy_reversed(bits) ((bits)[121:121] == 1)
#define policy_translates(bits) ((bits)[120:120] == 1)
#define policy_count_tables(bits) ((bits)[119:119] == 1)
#define policy_set_prio(bits) ((bits)[118:118] == 1)
#define policy_set_tos(bits) ((bits)[117:117] == 1)
#define policy_reassemble_tcp(bits) ((bits)[116:116] == 1)
#define policy_random_id(bits) ((bits)[115:115] == 1)
#define policy_no_df(bits) ((bits)[114:114] == 1)
#define policy_allow_opts(bits) ((bits)[113:113] == 1)
#define policy_sloppy(bits) ((bits)[112:112] == 1)
#define policy_bound(bits) ((bits)[111:111] == 1)
#define policy_urgent(bits) ((bits)[110:110] == 1)
#define policy_log_all(bits) ((bits)[109:109] == 1)
#define policy_log(bits) ((bits)[108:108] == 1)
#define policy_reply(bits) ((bits)[107:107] == 1)
#define policy_evaluate(bits) ((bits)[106:106] == 1)
#define policy_state(bits) ((bits)[105:105] == 1)
#define policy_pass(bits) ((bits)[104:104] == 1)
#define policy_rule(bits) ((bits)[103:84])
#define policy_matches(bits) ((bits)[83:64])
#define policy_tag(bits) ((bits)[63:48])
#define policy_max_mss(bits) ((bits)[47:32])
#define policy_min_ttl(bits) ((bits)[31:24])
#define policy_tos(bits) ((bits)[23:16])
#define policy_prio(bits) ((bits)[15:12])
#define policy_ack_prio(bits) ((bits)[11:8])
#define policy_iface(bits) ((iface_t) (bits)[7:0])

policy_bits_t pack_policy(in policy_t value) {
    return (((((1w0
        ++ (bit<1>) value.timed)
        ++ ((bit<1>) value.needs_if_tcp_state
        ++ (bit<1>) value.needs_if_state))
        ++ (((bit<1>) value.needs_always
        ++ (bit<1>) value.rated)
        ++ ((bit<1>) value.reversed
        ++ (bit<1>) value.translates)))
        ++ ((((bit<1>) value.count_tables
        ++ (bit<1>) value.set_prio)
        ++ ((bit<1>) value.set_tos
        ++ (bit<1>) value.reassemble_tcp))
        ++ (((bit<1>) value.random_id
        ++ (bit<1>) value.no_df)
        ++ ((bit<1>) value.allow_opts
        ++ (bit<1>) value.sloppy))))
        ++ (((((bit<1>) value.bound
        ++ (bit<1>) value.urgent)
        ++ ((bit<1>) value.log_all
        ++ (bit<1>) value.log))
        ++ (((bit<1>) value.reply
        ++ (bit<1>) value.evaluate)
        ++ ((bit<1>) value.state
        ++ (bit<1>) value.pass)))
        ++ ((((bit<20>) value.rule
        ++ (bit<20>) value.matches)
        ++ ((bit<16>) value.tag
        ++ (bit<16>) value.max_mss))
        ++ (((bit<8>) value.min_ttl
        ++ (bit<8>) value.tos)
        ++ ((bit<4>) value.prio
        ++ ((bit<4>) value.ack_prio
        ++ (bit<8>) value.iface))))));
}

#define unpack_setup(bits) { \
    forces_bound = (bits)[74:74] == 1, \
    forces_state = (bits)[73:73] == 1, \
    modulate = (bits)[72:72] == 1, \
    nat = (bits)[71:52], \
    rdr = (bits)[51:32], \
    max = (bits)[31:0] \
}

#define setup_forces_bound(bits) ((bits)[74:74] == 1)
#define setup_forces_state(bits) ((bits)[73:73] == 1)
#define setup_modulate(bits) ((bits)[72:72] == 1)
#define setup_nat(bits) ((bits)[71:52])
#define setup_rdr(bits) ((bits)[51:32])
#define setup_max(bits) ((bits)[31:0])

setup_bits_t pack_setup(in setup_t value) {
    return ((5w0
        ++ ((bit<1>) value.forces_bound
        ++ (bit<1>) value.forces_state))
        ++ (((bit<1>) value.modulate
        ++ (bit<20>) value.nat)
        ++ ((bit<20>) value.rdr
        ++ (bit<32>) value.max)));
}

#define unpack_verdict(bits) { \
    setup = { \
        forces_bound = (bits)[202:202] == 1, \
        forces_state = (bits)[201:201] == 1, \
        modulate = (bits)[200:200] == 1, \
        nat = (bits)[199:180], \
        rdr = (bits)[179:160], \
        max = (bits)[159:128] \
    }, \
    policy = { \
        timed = (bits)[126:126] == 1, \
        needs_if_tcp_state = (bits)[125:125] == 1, \
        needs_if_state = (bits)[124:124] == 1, \
        needs_always = (bits)[123:123] == 1, \
        rated = (bits)[122:122] == 1, \
        reversed = (bits)[121:121] == 1, \
        translates = (bits)[120:120] == 1, \
        count_tables = (bits)[119:119] == 1, \
        set_prio = (bits)[118:118] == 1, \
        set_tos = (bits)[117:117] == 1, \
        reassemble_tcp = (bits)[116:116] == 1, \
        random_id = (bits)[115:115] == 1, \
        no_df = (bits)[114:114] == 1, \
        allow_opts = (bits)[113:113] == 1, \
        sloppy = (bits)[112:112] == 1, \
        bound = (bits)[111:111] == 1, \
        urgent = (bits)[110:110] == 1, \
        log_all = (bits)[109:109] == 1, \
        log = (bits)[108:108] == 1, \
        reply = (bits)[107:107] == 1, \
        evaluate = (bits)[106:106] == 1, \
        state = (bits)[105:105] == 1, \
        pass = (bits)[104:104] == 1, \
        rule = (bits)[103:84], \
        matches = (bits)[83:64], \
        tag = (bits)[63:48], \
        max_mss = (bits)[47:32], \
        min_ttl = (bits)[31:24], \
        tos = (bits)[23:16], \
        prio = (bits)[15:12], \
        ack_prio = (bits)[11:8], \
        iface = (iface_t) (bits)[7:0] \
    } \
}

#define verdict_setup(bits) ((bits)[207:128])
#define verdict_policy(bits) ((bits)[127:0])

verdict_bits_t pack_verdict(in verdict_t value) {
    return (((((5w0
        ++ (bit<1>) value.setup.forces_bound)
        ++ ((bit<1>) value.setup.forces_state
        ++ ((bit<1>) value.setup.modulate
        ++ (bit<20>) value.setup.nat)))
        ++ (((bit<20>) value.setup.rdr
        ++ (bit<32>) value.setup.max)
        ++ (1w0
        ++ ((bit<1>) value.policy.timed
        ++ (bit<1>) value.policy.needs_if_tcp_state))))
        ++ ((((bit<1>) value.policy.needs_if_state
        ++ (bit<1>) value.policy.needs_always)
        ++ ((bit<1>) value.policy.rated
        ++ ((bit<1>) value.policy.reversed
        ++ (bit<1>) value.policy.translates)))
        ++ (((bit<1>) value.policy.count_tables
        ++ (bit<1>) value.policy.set_prio)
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
        ++ (bit<20>) value.policy.rule)
        ++ ((bit<20>) value.policy.matches
        ++ ((bit<16>) value.policy.tag
        ++ (bit<16>) value.policy.max_mss)))
        ++ (((bit<8>) value.policy.min_ttl
        ++ (bit<8>) value.policy.tos)
        ++ ((bit<4>) value.policy.prio
        ++ ((bit<4>) value.policy.ack_prio
        ++ (bit<8>) value.policy.iface))))));
}

#define unpack_pool(bits) { \
    choice = (Choice) (bits)[599:592], \
    address = (address_t) (bits)[591:464], \
    kept = (address_t) (bits)[463:336], \
    length = (bits)[335:264], \
    key = (bits)[263:72], \
    first_port = (bits)[71:56], \
    ports = (bits)[55:24], \
    port_shift = (bits)[23:8], \
    new_ids = (bits)[7:0] \
}

#define pool_choice(bits) ((Choice) (bits)[599:592])
#define pool_address(bits) ((address_t) (bits)[591:464])
#define pool_kept(bits) ((address_t) (bits)[463:336])
#define pool_length(bits) ((bits)[335:264])
#define pool_key(bits) ((bits)[263:72])
#define pool_first_port(bits) ((bits)[71:56])
#define pool_ports(bits) ((bits)[55:24])
#define pool_port_shift(bits) ((bits)[23:8])
#define pool_new_ids(bits) ((bits)[7:0])

pool_bits_t pack_pool(in pool_t value) {
    return ((((bit<8>) value.choice
        ++ (bit<128>) value.address)
        ++ ((bit<128>) value.kept
        ++ (bit<72>) value.length))
        ++ (((bit<192>) value.key
        ++ (bit<16>) value.first_port)
        ++ ((bit<32>) value.ports
        ++ ((bit<16>) value.port_shift
        ++ (bit<8>) value.new_ids))));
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
    notes = (bits)[7:7] == 1, \
    bank = (bits)[6:6] == 1, \
    modern = (bits)[5:5] == 1, \
    stateless = (bits)[4:4] == 1, \
    scrub = (bits)[3:3] == 1, \
    reassemble = (bits)[2:2] == 1, \
    enabled = (bits)[1:1] == 1, \
    loaded = (bits)[0:0] == 1 \
}

#define ruleset_option_notes(bits) ((bits)[7:7] == 1)
#define ruleset_option_bank(bits) ((bits)[6:6] == 1)
#define ruleset_option_modern(bits) ((bits)[5:5] == 1)
#define ruleset_option_stateless(bits) ((bits)[4:4] == 1)
#define ruleset_option_scrub(bits) ((bits)[3:3] == 1)
#define ruleset_option_reassemble(bits) ((bits)[2:2] == 1)
#define ruleset_option_enabled(bits) ((bits)[1:1] == 1)
#define ruleset_option_loaded(bits) ((bits)[0:0] == 1)

ruleset_option_bits_t pack_ruleset_option(in ruleset_option_t value) {
    return ((((bit<1>) value.notes
        ++ (bit<1>) value.bank)
        ++ ((bit<1>) value.modern
        ++ (bit<1>) value.stateless))
        ++ (((bit<1>) value.scrub
        ++ (bit<1>) value.reassemble)
        ++ ((bit<1>) value.enabled
        ++ (bit<1>) value.loaded)));
}

#define unpack_ruleset_mode(bits) { \
    skipped = (bits)[263:8], \
    options = { \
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

#define ruleset_mode_skipped(bits) ((bits)[263:8])
#define ruleset_mode_options(bits) ((bits)[7:0])

ruleset_mode_bits_t pack_ruleset_mode(in ruleset_mode_t value) {
    return ((((bit<256>) value.skipped
        ++ (bit<1>) value.options.notes)
        ++ ((bit<1>) value.options.bank
        ++ (bit<1>) value.options.modern))
        ++ (((bit<1>) value.options.stateless
        ++ (bit<1>) value.options.scrub)
        ++ ((bit<1>) value.options.reassemble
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
    id = (bits)[20:1], \
    outbound = (bits)[0:0] \
}

#define rule_cell_id(bits) ((bits)[20:1])
#define rule_cell_outbound(bits) ((bits)[0:0])

rule_cell_bits_t pack_rule_cell(in rule_cell_t value) {
    return (3w0
        ++ ((bit<20>) value.id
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
    steered = (bits)[137:137] == 1, \
    translated = (bits)[136:136] == 1, \
    via = (iface_t) (bits)[135:128], \
    route = (address_t) (bits)[127:0] \
}

#define onward_steered(bits) ((bits)[137:137] == 1)
#define onward_translated(bits) ((bits)[136:136] == 1)
#define onward_via(bits) ((iface_t) (bits)[135:128])
#define onward_route(bits) ((address_t) (bits)[127:0])

onward_bits_t pack_onward(in onward_t value) {
    return ((6w0
        ++ (bit<1>) value.steered)
        ++ ((bit<1>) value.translated
        ++ ((bit<8>) value.via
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
        hosted = (bits)[1247:1240], \
        family = (Family) (bits)[1239:1232], \
        proto = (Proto) (bits)[1231:1224], \
        kind = (FlowKind) (bits)[1223:1216], \
        src = (address_t) (bits)[1215:1088], \
        sport = (bits)[1087:1072], \
        dst = (address_t) (bits)[1071:944], \
        dport = (bits)[943:928] \
    }, \
    middle_key = { \
        hosted = (bits)[927:920], \
        family = (Family) (bits)[919:912], \
        proto = (Proto) (bits)[911:904], \
        kind = (FlowKind) (bits)[903:896], \
        src = (address_t) (bits)[895:768], \
        sport = (bits)[767:752], \
        dst = (address_t) (bits)[751:624], \
        dport = (bits)[623:608] \
    }, \
    reply_key = { \
        hosted = (bits)[607:600], \
        family = (Family) (bits)[599:592], \
        proto = (Proto) (bits)[591:584], \
        kind = (FlowKind) (bits)[583:576], \
        src = (address_t) (bits)[575:448], \
        sport = (bits)[447:432], \
        dst = (address_t) (bits)[431:304], \
        dport = (bits)[303:288] \
    }, \
    forward_onward = { \
        steered = (bits)[281:281] == 1, \
        translated = (bits)[280:280] == 1, \
        via = (iface_t) (bits)[279:272], \
        route = (address_t) (bits)[271:144] \
    }, \
    reply_onward = { \
        steered = (bits)[137:137] == 1, \
        translated = (bits)[136:136] == 1, \
        via = (iface_t) (bits)[135:128], \
        route = (address_t) (bits)[127:0] \
    } \
}

#define ends_forward_key(bits) ((bits)[1247:928])
#define ends_middle_key(bits) ((bits)[927:608])
#define ends_reply_key(bits) ((bits)[607:288])
#define ends_forward_onward(bits) ((bits)[287:144])
#define ends_reply_onward(bits) ((bits)[143:0])

ends_bits_t pack_ends(in ends_t value) {
    return ((((((bit<8>) value.forward_key.hosted
        ++ (bit<8>) value.forward_key.family)
        ++ ((bit<8>) value.forward_key.proto
        ++ (bit<8>) value.forward_key.kind))
        ++ (((bit<128>) value.forward_key.src
        ++ (bit<16>) value.forward_key.sport)
        ++ ((bit<128>) value.forward_key.dst
        ++ (bit<16>) value.forward_key.dport)))
        ++ ((((bit<8>) value.middle_key.hosted
        ++ (bit<8>) value.middle_key.family)
        ++ ((bit<8>) value.middle_key.proto
        ++ (bit<8>) value.middle_key.kind))
        ++ (((bit<128>) value.middle_key.src
        ++ (bit<16>) value.middle_key.sport)
        ++ ((bit<128>) value.middle_key.dst
        ++ ((bit<16>) value.middle_key.dport
        ++ (bit<8>) value.reply_key.hosted)))))
        ++ (((((bit<8>) value.reply_key.family
        ++ (bit<8>) value.reply_key.proto)
        ++ ((bit<8>) value.reply_key.kind
        ++ (bit<128>) value.reply_key.src))
        ++ (((bit<16>) value.reply_key.sport
        ++ (bit<128>) value.reply_key.dst)
        ++ ((bit<16>) value.reply_key.dport
        ++ 6w0)))
        ++ ((((bit<1>) value.forward_onward.steered
        ++ (bit<1>) value.forward_onward.translated)
        ++ ((bit<8>) value.forward_onward.via
        ++ (bit<128>) value.forward_onward.route))
        ++ ((6w0
        ++ (bit<1>) value.reply_onward.steered)
        ++ ((bit<1>) value.reply_onward.translated
        ++ ((bit<8>) value.reply_onward.via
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
        timed = (bits)[254:254] == 1, \
        needs_if_tcp_state = (bits)[253:253] == 1, \
        needs_if_state = (bits)[252:252] == 1, \
        needs_always = (bits)[251:251] == 1, \
        rated = (bits)[250:250] == 1, \
        reversed = (bits)[249:249] == 1, \
        translates = (bits)[248:248] == 1, \
        count_tables = (bits)[247:247] == 1, \
        set_prio = (bits)[246:246] == 1, \
        set_tos = (bits)[245:245] == 1, \
        reassemble_tcp = (bits)[244:244] == 1, \
        random_id = (bits)[243:243] == 1, \
        no_df = (bits)[242:242] == 1, \
        allow_opts = (bits)[241:241] == 1, \
        sloppy = (bits)[240:240] == 1, \
        bound = (bits)[239:239] == 1, \
        urgent = (bits)[238:238] == 1, \
        log_all = (bits)[237:237] == 1, \
        log = (bits)[236:236] == 1, \
        reply = (bits)[235:235] == 1, \
        evaluate = (bits)[234:234] == 1, \
        state = (bits)[233:233] == 1, \
        pass = (bits)[232:232] == 1, \
        rule = (bits)[231:212], \
        matches = (bits)[211:192], \
        tag = (bits)[191:176], \
        max_mss = (bits)[175:160], \
        min_ttl = (bits)[159:152], \
        tos = (bits)[151:144], \
        prio = (bits)[143:140], \
        ack_prio = (bits)[139:136], \
        iface = (iface_t) (bits)[135:128] \
    }, \
    far = { \
        timed = (bits)[126:126] == 1, \
        needs_if_tcp_state = (bits)[125:125] == 1, \
        needs_if_state = (bits)[124:124] == 1, \
        needs_always = (bits)[123:123] == 1, \
        rated = (bits)[122:122] == 1, \
        reversed = (bits)[121:121] == 1, \
        translates = (bits)[120:120] == 1, \
        count_tables = (bits)[119:119] == 1, \
        set_prio = (bits)[118:118] == 1, \
        set_tos = (bits)[117:117] == 1, \
        reassemble_tcp = (bits)[116:116] == 1, \
        random_id = (bits)[115:115] == 1, \
        no_df = (bits)[114:114] == 1, \
        allow_opts = (bits)[113:113] == 1, \
        sloppy = (bits)[112:112] == 1, \
        bound = (bits)[111:111] == 1, \
        urgent = (bits)[110:110] == 1, \
        log_all = (bits)[109:109] == 1, \
        log = (bits)[108:108] == 1, \
        reply = (bits)[107:107] == 1, \
        evaluate = (bits)[106:106] == 1, \
        state = (bits)[105:105] == 1, \
        pass = (bits)[104:104] == 1, \
        rule = (bits)[103:84], \
        matches = (bits)[83:64], \
        tag = (bits)[63:48], \
        max_mss = (bits)[47:32], \
        min_ttl = (bits)[31:24], \
        tos = (bits)[23:16], \
        prio = (bits)[15:12], \
        ack_prio = (bits)[11:8], \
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
        ++ ((bit<32>) value.responder_stamp_offset
        ++ 1w0)))
        ++ (((bit<1>) value.near.timed
        ++ (bit<1>) value.near.needs_if_tcp_state)
        ++ ((bit<1>) value.near.needs_if_state
        ++ ((bit<1>) value.near.needs_always
        ++ (bit<1>) value.near.rated)))))
        ++ (((((bit<1>) value.near.reversed
        ++ (bit<1>) value.near.translates)
        ++ ((bit<1>) value.near.count_tables
        ++ ((bit<1>) value.near.set_prio
        ++ (bit<1>) value.near.set_tos)))
        ++ (((bit<1>) value.near.reassemble_tcp
        ++ (bit<1>) value.near.random_id)
        ++ ((bit<1>) value.near.no_df
        ++ ((bit<1>) value.near.allow_opts
        ++ (bit<1>) value.near.sloppy))))
        ++ ((((bit<1>) value.near.bound
        ++ (bit<1>) value.near.urgent)
        ++ ((bit<1>) value.near.log_all
        ++ ((bit<1>) value.near.log
        ++ (bit<1>) value.near.reply)))
        ++ (((bit<1>) value.near.evaluate
        ++ (bit<1>) value.near.state)
        ++ ((bit<1>) value.near.pass
        ++ ((bit<20>) value.near.rule
        ++ (bit<20>) value.near.matches))))))
        ++ ((((((bit<16>) value.near.tag
        ++ (bit<16>) value.near.max_mss)
        ++ ((bit<8>) value.near.min_ttl
        ++ ((bit<8>) value.near.tos
        ++ (bit<4>) value.near.prio)))
        ++ (((bit<4>) value.near.ack_prio
        ++ (bit<8>) value.near.iface)
        ++ (1w0
        ++ ((bit<1>) value.far.timed
        ++ (bit<1>) value.far.needs_if_tcp_state))))
        ++ ((((bit<1>) value.far.needs_if_state
        ++ (bit<1>) value.far.needs_always)
        ++ ((bit<1>) value.far.rated
        ++ ((bit<1>) value.far.reversed
        ++ (bit<1>) value.far.translates)))
        ++ (((bit<1>) value.far.count_tables
        ++ (bit<1>) value.far.set_prio)
        ++ ((bit<1>) value.far.set_tos
        ++ ((bit<1>) value.far.reassemble_tcp
        ++ (bit<1>) value.far.random_id)))))
        ++ (((((bit<1>) value.far.no_df
        ++ (bit<1>) value.far.allow_opts)
        ++ ((bit<1>) value.far.sloppy
        ++ ((bit<1>) value.far.bound
        ++ (bit<1>) value.far.urgent)))
        ++ (((bit<1>) value.far.log_all
        ++ (bit<1>) value.far.log)
        ++ ((bit<1>) value.far.reply
        ++ ((bit<1>) value.far.evaluate
        ++ (bit<1>) value.far.state))))
        ++ ((((bit<1>) value.far.pass
        ++ (bit<20>) value.far.rule)
        ++ ((bit<20>) value.far.matches
        ++ ((bit<16>) value.far.tag
        ++ (bit<16>) value.far.max_mss)))
        ++ (((bit<8>) value.far.min_ttl
        ++ (bit<8>) value.far.tos)
        ++ ((bit<4>) value.far.prio
        ++ ((bit<4>) value.far.ack_prio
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
    states = (bits)[57:50], \
    binding = (iface_t) (bits)[49:42], \
    translates = (bits)[41:41] == 1, \
    timed = (bits)[40:40] == 1, \
    rule = (bits)[39:20], \
    matches = (bits)[19:0] \
}

#define share_states(bits) ((bits)[57:50])
#define share_binding(bits) ((iface_t) (bits)[49:42])
#define share_translates(bits) ((bits)[41:41] == 1)
#define share_timed(bits) ((bits)[40:40] == 1)
#define share_rule(bits) ((bits)[39:20])
#define share_matches(bits) ((bits)[19:0])

share_bits_t pack_share(in share_t value) {
    return ((6w0
        ++ ((bit<8>) value.states
        ++ (bit<8>) value.binding))
        ++ (((bit<1>) value.translates
        ++ (bit<1>) value.timed)
        ++ ((bit<20>) value.rule
        ++ (bit<20>) value.matches)));
}

#define unpack_booking(bits) { \
    generation = (bits)[255:208], \
    timeout = (Timeout) (bits)[207:200], \
    half_open = (bits)[199:192], \
    near = { \
        states = (bits)[185:178], \
        binding = (iface_t) (bits)[177:170], \
        translates = (bits)[169:169] == 1, \
        timed = (bits)[168:168] == 1, \
        rule = (bits)[167:148], \
        matches = (bits)[147:128] \
    }, \
    far = { \
        states = (bits)[121:114], \
        binding = (iface_t) (bits)[113:106], \
        translates = (bits)[105:105] == 1, \
        timed = (bits)[104:104] == 1, \
        rule = (bits)[103:84], \
        matches = (bits)[83:64] \
    }, \
    forward_way = (bits)[63:32], \
    reply_way = (bits)[31:0] \
}

#define booking_generation(bits) ((bits)[255:208])
#define booking_timeout(bits) ((Timeout) (bits)[207:200])
#define booking_half_open(bits) ((bits)[199:192])
#define booking_near(bits) ((bits)[191:128])
#define booking_far(bits) ((bits)[127:64])
#define booking_forward_way(bits) ((bits)[63:32])
#define booking_reply_way(bits) ((bits)[31:0])

booking_bits_t pack_booking(in booking_t value) {
    return (((((bit<48>) value.generation
        ++ (bit<8>) value.timeout)
        ++ ((bit<8>) value.half_open
        ++ 6w0))
        ++ (((bit<8>) value.near.states
        ++ (bit<8>) value.near.binding)
        ++ ((bit<1>) value.near.translates
        ++ ((bit<1>) value.near.timed
        ++ (bit<20>) value.near.rule))))
        ++ ((((bit<20>) value.near.matches
        ++ 6w0)
        ++ ((bit<8>) value.far.states
        ++ ((bit<8>) value.far.binding
        ++ (bit<1>) value.far.translates)))
        ++ (((bit<1>) value.far.timed
        ++ (bit<20>) value.far.rule)
        ++ ((bit<20>) value.far.matches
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

#define unpack_crossing(bits) { \
    link = (iface_t) (bits)[79:72], \
    port = (bits)[71:56], \
    received = (iface_t) (bits)[55:48], \
    tag = (bits)[47:32], \
    owner = (bits)[31:0] \
}

#define crossing_link(bits) ((iface_t) (bits)[79:72])
#define crossing_port(bits) ((bits)[71:56])
#define crossing_received(bits) ((iface_t) (bits)[55:48])
#define crossing_tag(bits) ((bits)[47:32])
#define crossing_owner(bits) ((bits)[31:0])

crossing_bits_t pack_crossing(in crossing_t value) {
    return (((bit<8>) value.link
        ++ (bit<16>) value.port)
        ++ ((bit<8>) value.received
        ++ ((bit<16>) value.tag
        ++ (bit<32>) value.owner)));
}

#define unpack_note(bits) { \
    mark = (bits)[159:128], \
    received = (iface_t) (bits)[127:120], \
    tag = (bits)[119:104], \
    unread = (bits)[103:96], \
    good_until = (time_t) (bits)[95:48], \
    doubt_until = (time_t) (bits)[47:0] \
}

#define note_mark(bits) ((bits)[159:128])
#define note_received(bits) ((iface_t) (bits)[127:120])
#define note_tag(bits) ((bits)[119:104])
#define note_unread(bits) ((bits)[103:96])
#define note_good_until(bits) ((time_t) (bits)[95:48])
#define note_doubt_until(bits) ((time_t) (bits)[47:0])

note_bits_t pack_note(in note_t value) {
    return (((bit<32>) value.mark
        ++ ((bit<8>) value.received
        ++ (bit<16>) value.tag))
        ++ ((bit<8>) value.unread
        ++ ((bit<48>) value.good_until
        ++ (bit<48>) value.doubt_until)));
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
    op = (Op) (bits)[23:16], \
    port = (bits)[15:0] \
}

#define transmit_op(bits) ((Op) (bits)[23:16])
#define transmit_port(bits) ((bits)[15:0])

transmit_bits_t pack_transmit(in transmit_t value) {
    return ((bit<8>) value.op
        ++ (bit<16>) value.port);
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
    op = (Op) (bits)[519:512], \
    flags = { \
        own = (bits)[509:509] == 1, \
        direct = (bits)[508:508] == 1, \
        approved = (bits)[507:507] == 1, \
        as_is = (bits)[506:506] == 1, \
        over_rate = (bits)[505:505] == 1, \
        decided = (bits)[504:504] == 1 \
    }, \
    bank = (bits)[503:496], \
    iface = (iface_t) (bits)[495:488], \
    fragment_size = (bits)[487:472], \
    crossing = { \
        link = (iface_t) (bits)[471:464], \
        port = (bits)[463:448], \
        received = (iface_t) (bits)[447:440], \
        tag = (bits)[439:424], \
        owner = (bits)[423:392] \
    }, \
    inbound = { \
        timed = (bits)[390:390] == 1, \
        needs_if_tcp_state = (bits)[389:389] == 1, \
        needs_if_state = (bits)[388:388] == 1, \
        needs_always = (bits)[387:387] == 1, \
        rated = (bits)[386:386] == 1, \
        reversed = (bits)[385:385] == 1, \
        translates = (bits)[384:384] == 1, \
        count_tables = (bits)[383:383] == 1, \
        set_prio = (bits)[382:382] == 1, \
        set_tos = (bits)[381:381] == 1, \
        reassemble_tcp = (bits)[380:380] == 1, \
        random_id = (bits)[379:379] == 1, \
        no_df = (bits)[378:378] == 1, \
        allow_opts = (bits)[377:377] == 1, \
        sloppy = (bits)[376:376] == 1, \
        bound = (bits)[375:375] == 1, \
        urgent = (bits)[374:374] == 1, \
        log_all = (bits)[373:373] == 1, \
        log = (bits)[372:372] == 1, \
        reply = (bits)[371:371] == 1, \
        evaluate = (bits)[370:370] == 1, \
        state = (bits)[369:369] == 1, \
        pass = (bits)[368:368] == 1, \
        rule = (bits)[367:348], \
        matches = (bits)[347:328], \
        tag = (bits)[327:312], \
        max_mss = (bits)[311:296], \
        min_ttl = (bits)[295:288], \
        tos = (bits)[287:280], \
        prio = (bits)[279:276], \
        ack_prio = (bits)[275:272], \
        iface = (iface_t) (bits)[271:264] \
    }, \
    outbound = { \
        timed = (bits)[262:262] == 1, \
        needs_if_tcp_state = (bits)[261:261] == 1, \
        needs_if_state = (bits)[260:260] == 1, \
        needs_always = (bits)[259:259] == 1, \
        rated = (bits)[258:258] == 1, \
        reversed = (bits)[257:257] == 1, \
        translates = (bits)[256:256] == 1, \
        count_tables = (bits)[255:255] == 1, \
        set_prio = (bits)[254:254] == 1, \
        set_tos = (bits)[253:253] == 1, \
        reassemble_tcp = (bits)[252:252] == 1, \
        random_id = (bits)[251:251] == 1, \
        no_df = (bits)[250:250] == 1, \
        allow_opts = (bits)[249:249] == 1, \
        sloppy = (bits)[248:248] == 1, \
        bound = (bits)[247:247] == 1, \
        urgent = (bits)[246:246] == 1, \
        log_all = (bits)[245:245] == 1, \
        log = (bits)[244:244] == 1, \
        reply = (bits)[243:243] == 1, \
        evaluate = (bits)[242:242] == 1, \
        state = (bits)[241:241] == 1, \
        pass = (bits)[240:240] == 1, \
        rule = (bits)[239:220], \
        matches = (bits)[219:200], \
        tag = (bits)[199:184], \
        max_mss = (bits)[183:168], \
        min_ttl = (bits)[167:160], \
        tos = (bits)[159:152], \
        prio = (bits)[151:148], \
        ack_prio = (bits)[147:144], \
        iface = (iface_t) (bits)[143:136] \
    }, \
    via = (iface_t) (bits)[135:128], \
    gateway = (address_t) (bits)[127:0] \
}

#define injection_op(bits) ((Op) (bits)[519:512])
#define injection_flags(bits) ((bits)[511:504])
#define injection_bank(bits) ((bits)[503:496])
#define injection_iface(bits) ((iface_t) (bits)[495:488])
#define injection_fragment_size(bits) ((bits)[487:472])
#define injection_crossing(bits) ((bits)[471:392])
#define injection_inbound(bits) ((bits)[391:264])
#define injection_outbound(bits) ((bits)[263:136])
#define injection_via(bits) ((iface_t) (bits)[135:128])
#define injection_gateway(bits) ((address_t) (bits)[127:0])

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
        ++ (1w0
        ++ (bit<1>) value.inbound.timed))
        ++ ((bit<1>) value.inbound.needs_if_tcp_state
        ++ ((bit<1>) value.inbound.needs_if_state
        ++ (bit<1>) value.inbound.needs_always)))))
        ++ (((((bit<1>) value.inbound.rated
        ++ (bit<1>) value.inbound.reversed)
        ++ ((bit<1>) value.inbound.translates
        ++ ((bit<1>) value.inbound.count_tables
        ++ (bit<1>) value.inbound.set_prio)))
        ++ (((bit<1>) value.inbound.set_tos
        ++ (bit<1>) value.inbound.reassemble_tcp)
        ++ ((bit<1>) value.inbound.random_id
        ++ ((bit<1>) value.inbound.no_df
        ++ (bit<1>) value.inbound.allow_opts))))
        ++ ((((bit<1>) value.inbound.sloppy
        ++ (bit<1>) value.inbound.bound)
        ++ ((bit<1>) value.inbound.urgent
        ++ ((bit<1>) value.inbound.log_all
        ++ (bit<1>) value.inbound.log)))
        ++ (((bit<1>) value.inbound.reply
        ++ ((bit<1>) value.inbound.evaluate
        ++ (bit<1>) value.inbound.state))
        ++ ((bit<1>) value.inbound.pass
        ++ ((bit<20>) value.inbound.rule
        ++ (bit<20>) value.inbound.matches))))))
        ++ ((((((bit<16>) value.inbound.tag
        ++ (bit<16>) value.inbound.max_mss)
        ++ ((bit<8>) value.inbound.min_ttl
        ++ ((bit<8>) value.inbound.tos
        ++ (bit<4>) value.inbound.prio)))
        ++ (((bit<4>) value.inbound.ack_prio
        ++ (bit<8>) value.inbound.iface)
        ++ (1w0
        ++ ((bit<1>) value.outbound.timed
        ++ (bit<1>) value.outbound.needs_if_tcp_state))))
        ++ ((((bit<1>) value.outbound.needs_if_state
        ++ (bit<1>) value.outbound.needs_always)
        ++ ((bit<1>) value.outbound.rated
        ++ ((bit<1>) value.outbound.reversed
        ++ (bit<1>) value.outbound.translates)))
        ++ (((bit<1>) value.outbound.count_tables
        ++ ((bit<1>) value.outbound.set_prio
        ++ (bit<1>) value.outbound.set_tos))
        ++ ((bit<1>) value.outbound.reassemble_tcp
        ++ ((bit<1>) value.outbound.random_id
        ++ (bit<1>) value.outbound.no_df)))))
        ++ (((((bit<1>) value.outbound.allow_opts
        ++ (bit<1>) value.outbound.sloppy)
        ++ ((bit<1>) value.outbound.bound
        ++ ((bit<1>) value.outbound.urgent
        ++ (bit<1>) value.outbound.log_all)))
        ++ (((bit<1>) value.outbound.log
        ++ (bit<1>) value.outbound.reply)
        ++ ((bit<1>) value.outbound.evaluate
        ++ ((bit<1>) value.outbound.state
        ++ (bit<1>) value.outbound.pass))))
        ++ ((((bit<20>) value.outbound.rule
        ++ (bit<20>) value.outbound.matches)
        ++ ((bit<16>) value.outbound.tag
        ++ ((bit<16>) value.outbound.max_mss
        ++ (bit<8>) value.outbound.min_ttl)))
        ++ (((bit<8>) value.outbound.tos
        ++ ((bit<4>) value.outbound.prio
        ++ (bit<4>) value.outbound.ack_prio))
        ++ ((bit<8>) value.outbound.iface
        ++ ((bit<8>) value.via
        ++ (bit<128>) value.gateway)))))));
}

#define unpack_punt_header(bits) { \
    kind = (Kind) (bits)[735:728], \
    reason = (Reason) (bits)[727:720], \
    in_iface = (iface_t) (bits)[719:712], \
    out_iface = (iface_t) (bits)[711:704], \
    bank = (bits)[703:696], \
    inject_flags = { \
        own = (bits)[693:693] == 1, \
        direct = (bits)[692:692] == 1, \
        approved = (bits)[691:691] == 1, \
        as_is = (bits)[690:690] == 1, \
        over_rate = (bits)[689:689] == 1, \
        decided = (bits)[688:688] == 1 \
    }, \
    fragment_size = (bits)[687:672], \
    lookup = (Lookup) (bits)[671:664], \
    reverse = (bits)[663:656], \
    slot = (slot_t) (bits)[655:624], \
    generation = (bits)[623:576], \
    now = (time_t) (bits)[575:528], \
    next_hop = (address_t) (bits)[527:400], \
    inbound = { \
        timed = (bits)[398:398] == 1, \
        needs_if_tcp_state = (bits)[397:397] == 1, \
        needs_if_state = (bits)[396:396] == 1, \
        needs_always = (bits)[395:395] == 1, \
        rated = (bits)[394:394] == 1, \
        reversed = (bits)[393:393] == 1, \
        translates = (bits)[392:392] == 1, \
        count_tables = (bits)[391:391] == 1, \
        set_prio = (bits)[390:390] == 1, \
        set_tos = (bits)[389:389] == 1, \
        reassemble_tcp = (bits)[388:388] == 1, \
        random_id = (bits)[387:387] == 1, \
        no_df = (bits)[386:386] == 1, \
        allow_opts = (bits)[385:385] == 1, \
        sloppy = (bits)[384:384] == 1, \
        bound = (bits)[383:383] == 1, \
        urgent = (bits)[382:382] == 1, \
        log_all = (bits)[381:381] == 1, \
        log = (bits)[380:380] == 1, \
        reply = (bits)[379:379] == 1, \
        evaluate = (bits)[378:378] == 1, \
        state = (bits)[377:377] == 1, \
        pass = (bits)[376:376] == 1, \
        rule = (bits)[375:356], \
        matches = (bits)[355:336], \
        tag = (bits)[335:320], \
        max_mss = (bits)[319:304], \
        min_ttl = (bits)[303:296], \
        tos = (bits)[295:288], \
        prio = (bits)[287:284], \
        ack_prio = (bits)[283:280], \
        iface = (iface_t) (bits)[279:272] \
    }, \
    outbound = { \
        timed = (bits)[270:270] == 1, \
        needs_if_tcp_state = (bits)[269:269] == 1, \
        needs_if_state = (bits)[268:268] == 1, \
        needs_always = (bits)[267:267] == 1, \
        rated = (bits)[266:266] == 1, \
        reversed = (bits)[265:265] == 1, \
        translates = (bits)[264:264] == 1, \
        count_tables = (bits)[263:263] == 1, \
        set_prio = (bits)[262:262] == 1, \
        set_tos = (bits)[261:261] == 1, \
        reassemble_tcp = (bits)[260:260] == 1, \
        random_id = (bits)[259:259] == 1, \
        no_df = (bits)[258:258] == 1, \
        allow_opts = (bits)[257:257] == 1, \
        sloppy = (bits)[256:256] == 1, \
        bound = (bits)[255:255] == 1, \
        urgent = (bits)[254:254] == 1, \
        log_all = (bits)[253:253] == 1, \
        log = (bits)[252:252] == 1, \
        reply = (bits)[251:251] == 1, \
        evaluate = (bits)[250:250] == 1, \
        state = (bits)[249:249] == 1, \
        pass = (bits)[248:248] == 1, \
        rule = (bits)[247:228], \
        matches = (bits)[227:208], \
        tag = (bits)[207:192], \
        max_mss = (bits)[191:176], \
        min_ttl = (bits)[175:168], \
        tos = (bits)[167:160], \
        prio = (bits)[159:156], \
        ack_prio = (bits)[155:152], \
        iface = (iface_t) (bits)[151:144] \
    }, \
    crossing = { \
        link = (iface_t) (bits)[143:136], \
        port = (bits)[135:120], \
        received = (iface_t) (bits)[119:112], \
        tag = (bits)[111:96], \
        owner = (bits)[95:64] \
    }, \
    next_seq = (bits)[63:32], \
    next_ack = (bits)[31:0] \
}

#define punt_header_kind(bits) ((Kind) (bits)[735:728])
#define punt_header_reason(bits) ((Reason) (bits)[727:720])
#define punt_header_in_iface(bits) ((iface_t) (bits)[719:712])
#define punt_header_out_iface(bits) ((iface_t) (bits)[711:704])
#define punt_header_bank(bits) ((bits)[703:696])
#define punt_header_inject_flags(bits) ((bits)[695:688])
#define punt_header_fragment_size(bits) ((bits)[687:672])
#define punt_header_lookup(bits) ((Lookup) (bits)[671:664])
#define punt_header_reverse(bits) ((bits)[663:656])
#define punt_header_slot(bits) ((slot_t) (bits)[655:624])
#define punt_header_generation(bits) ((bits)[623:576])
#define punt_header_now(bits) ((time_t) (bits)[575:528])
#define punt_header_next_hop(bits) ((address_t) (bits)[527:400])
#define punt_header_inbound(bits) ((bits)[399:272])
#define punt_header_outbound(bits) ((bits)[271:144])
#define punt_header_crossing(bits) ((bits)[143:64])
#define punt_header_next_seq(bits) ((bits)[63:32])
#define punt_header_next_ack(bits) ((bits)[31:0])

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
        ++ 1w0))
        ++ ((bit<1>) value.inbound.timed
        ++ ((bit<1>) value.inbound.needs_if_tcp_state
        ++ (bit<1>) value.inbound.needs_if_state)))))
        ++ (((((bit<1>) value.inbound.needs_always
        ++ (bit<1>) value.inbound.rated)
        ++ ((bit<1>) value.inbound.reversed
        ++ ((bit<1>) value.inbound.translates
        ++ (bit<1>) value.inbound.count_tables)))
        ++ (((bit<1>) value.inbound.set_prio
        ++ ((bit<1>) value.inbound.set_tos
        ++ (bit<1>) value.inbound.reassemble_tcp))
        ++ ((bit<1>) value.inbound.random_id
        ++ ((bit<1>) value.inbound.no_df
        ++ (bit<1>) value.inbound.allow_opts))))
        ++ ((((bit<1>) value.inbound.sloppy
        ++ ((bit<1>) value.inbound.bound
        ++ (bit<1>) value.inbound.urgent))
        ++ ((bit<1>) value.inbound.log_all
        ++ ((bit<1>) value.inbound.log
        ++ (bit<1>) value.inbound.reply)))
        ++ (((bit<1>) value.inbound.evaluate
        ++ ((bit<1>) value.inbound.state
        ++ (bit<1>) value.inbound.pass))
        ++ ((bit<20>) value.inbound.rule
        ++ ((bit<20>) value.inbound.matches
        ++ (bit<16>) value.inbound.tag))))))
        ++ ((((((bit<16>) value.inbound.max_mss
        ++ (bit<8>) value.inbound.min_ttl)
        ++ ((bit<8>) value.inbound.tos
        ++ ((bit<4>) value.inbound.prio
        ++ (bit<4>) value.inbound.ack_prio)))
        ++ (((bit<8>) value.inbound.iface
        ++ (1w0
        ++ (bit<1>) value.outbound.timed))
        ++ ((bit<1>) value.outbound.needs_if_tcp_state
        ++ ((bit<1>) value.outbound.needs_if_state
        ++ (bit<1>) value.outbound.needs_always))))
        ++ ((((bit<1>) value.outbound.rated
        ++ ((bit<1>) value.outbound.reversed
        ++ (bit<1>) value.outbound.translates))
        ++ ((bit<1>) value.outbound.count_tables
        ++ ((bit<1>) value.outbound.set_prio
        ++ (bit<1>) value.outbound.set_tos)))
        ++ (((bit<1>) value.outbound.reassemble_tcp
        ++ ((bit<1>) value.outbound.random_id
        ++ (bit<1>) value.outbound.no_df))
        ++ ((bit<1>) value.outbound.allow_opts
        ++ ((bit<1>) value.outbound.sloppy
        ++ (bit<1>) value.outbound.bound)))))
        ++ (((((bit<1>) value.outbound.urgent
        ++ (bit<1>) value.outbound.log_all)
        ++ ((bit<1>) value.outbound.log
        ++ ((bit<1>) value.outbound.reply
        ++ (bit<1>) value.outbound.evaluate)))
        ++ (((bit<1>) value.outbound.state
        ++ ((bit<1>) value.outbound.pass
        ++ (bit<20>) value.outbound.rule))
        ++ ((bit<20>) value.outbound.matches
        ++ ((bit<16>) value.outbound.tag
        ++ (bit<16>) value.outbound.max_mss))))
        ++ ((((bit<8>) value.outbound.min_ttl
        ++ ((bit<8>) value.outbound.tos
        ++ (bit<4>) value.outbound.prio))
        ++ ((bit<4>) value.outbound.ack_prio
        ++ ((bit<8>) value.outbound.iface
        ++ (bit<8>) value.crossing.link)))
        ++ (((bit<16>) value.crossing.port
        ++ ((bit<8>) value.crossing.received
        ++ (bit<16>) value.crossing.tag))
        ++ ((bit<32>) value.crossing.owner
        ++ ((bit<32>) value.next_seq
        ++ (bit<32>) value.next_ack)))))));
}
