// Made from p4src/layout.p4 by `make p4`. Do not edit.

// The controller looks for this name in the compiled program.
register<bit<8>>(1) layout_01fa46ca1b176cfc;

const int POLICY_BYTES = 16;
typedef bit<128> policy_bits_t;
const int VERSION_BYTES = 2;
typedef bit<16> version_bits_t;
const int RULESET_OPTION_BYTES = 1;
typedef bit<8> ruleset_option_bits_t;
const int PART_BYTES = 1;
typedef bit<8> part_bits_t;
const int RULE_CELL_BYTES = 3;
typedef bit<24> rule_cell_bits_t;
const int ADDRESS_CELL_BYTES = 3;
typedef bit<24> address_cell_bits_t;
const int TRAFFIC_CELL_BYTES = 2;
typedef bit<16> traffic_cell_bits_t;
const int KEY_BYTES = 39;
typedef bit<312> key_bits_t;
const int ONWARD_BYTES = 18;
typedef bit<144> onward_bits_t;
const int PEER_BYTES = 24;
typedef bit<192> peer_bits_t;
const int ENDS_BYTES = 114;
typedef bit<912> ends_bits_t;
const int INFO_BYTES = 60;
typedef bit<480> info_bits_t;
const int LIVE_BYTES = 56;
typedef bit<448> live_bits_t;
const int RECORD_BYTES = 230;
const int STAMPS_BYTES = 20;
typedef bit<160> stamps_bits_t;
const int TOTALS_BYTES = 32;
typedef bit<256> totals_bits_t;
const int SETTINGS_BYTES = 23;
typedef bit<184> settings_bits_t;
const int COMMAND_BYTES = 20;
typedef bit<160> command_bits_t;
const int POLL_BYTES = 128;
const int TRANSMIT_BYTES = 3;
typedef bit<24> transmit_bits_t;
const int INJECT_BYTES = 1;
typedef bit<8> inject_bits_t;
const int INJECTION_BYTES = 55;
typedef bit<440> injection_bits_t;
const int PUNT_HEADER_BYTES = 72;
typedef bit<576> punt_header_bits_t;

const bit<9>  CPU_PORT    = 255;
const bit<32> LOG_SESSION = 1;
const bit<32> RULE_IDS    = 131072;
const bit<32> TALLIED_ADDRESSES = 65536;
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
struct version_t {
    bit<1>  bank;
    bit<1>  phase;
    bit<14> epoch;
}
struct ruleset_option_t {
    bool loaded;
    bool enabled;
    bool reassemble;
    bool scrub;
    bool stateless;
    bool no_df_fragments;
    bool bank;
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
const slot_t  SLOTS       = 786432;
const bit<32> NOTICES     = 65536;
const bit<32> NEW_NOTICES = 57344;
const time_t NEVER_SEEN = 1 << 46;
struct key_t {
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
    key_t    reply_key;
    onward_t forward_onward;
    onward_t reply_onward;
}
struct info_t {
    bit<32>  generation;
    bool     by_controller;
    bool     proxy;
    bool     watch;
    bool     modulate;
    bool     stamps;
    bit<8>   profile;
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
    bit<8>  noticed;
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
enum bit<8> Lookup {
    NONE  = 0,
    FREE  = 1,
    OVER  = 2,
    DEAD  = 3,
    ALIEN = 4,
    FOUND = 5
}
struct totals_t {
    bit<32> states;
    bit<64> inserts;
    bit<32> last_generation;
    slot_t  last_slot;
    slot_t  free_slot;
    bit<32> notices_written;
    bit<32> notices_lost;
}
struct settings_t {
    bit<32> state_limit;
    bit<32> ordinary_limit;
    bit<32> notices_read;
    bit<32> early_accept;
    time_t  early_until;
    bit<8>  syncookies;
}
enum bit<8> Op {
    NONE     = 0,
    TRANSMIT = 1,
    RECEIVE  = 2,
    POLL     = 3,
    READ     = 4,
    NOTICE   = 5,
    WRITE    = 6,
    UPDATE   = 7,
    EXPIRE   = 8,
    KILL     = 9,
    SCAN     = 10,
    FRAMING  = 11,
    ANSWER   = 15
}
enum bit<8> Status {
    DONE     = 0,
    LIMIT    = 1,
    CONFLICT = 2,
    GONE     = 3,
    ALIVE    = 4,
    OVERRUN  = 5
}
struct command_t {
    Op      op;
    Status  status;
    bit<32> serial;
    slot_t  slot;
    bit<32> generation;
    time_t  now;
}
const bit<32> BUNDLE = 8;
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
}
struct injection_t {
    Op        op;
    inject_t  flags;
    bit<8>    bank;
    iface_t   iface;
    bit<16>   fragment_size;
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
    bit<32>   generation;
    time_t    now;
    address_t next_hop;
    policy_t  inbound;
    policy_t  outbound;
}

policy_t unpack_policy(in policy_bits_t bits) {
    return {
        needs_if_tcp_state = bits[125:125] == 1,
        needs_if_state = bits[124:124] == 1,
        needs_always = bits[123:123] == 1,
        rated = bits[122:122] == 1,
        reversed = bits[121:121] == 1,
        translates = bits[120:120] == 1,
        count_tables = bits[119:119] == 1,
        set_prio = bits[118:118] == 1,
        set_tos = bits[117:117] == 1,
        reassemble_tcp = bits[116:116] == 1,
        random_id = bits[115:115] == 1,
        no_df = bits[114:114] == 1,
        allow_opts = bits[113:113] == 1,
        sloppy = bits[112:112] == 1,
        bound = bits[111:111] == 1,
        urgent = bits[110:110] == 1,
        log_all = bits[109:109] == 1,
        log = bits[108:108] == 1,
        reply = bits[107:107] == 1,
        evaluate = bits[106:106] == 1,
        state = bits[105:105] == 1,
        pass = bits[104:104] == 1,
        rule = bits[103:84],
        matches = bits[83:64],
        tag = bits[63:48],
        max_mss = bits[47:32],
        min_ttl = bits[31:24],
        tos = bits[23:16],
        prio = bits[15:12],
        ack_prio = bits[11:8],
        iface = (iface_t) bits[7:0]
    };
}

policy_bits_t pack_policy(in policy_t value) {
    return (((((2w0
        ++ (bit<1>) value.needs_if_tcp_state)
        ++ ((bit<1>) value.needs_if_state
        ++ (bit<1>) value.needs_always))
        ++ (((bit<1>) value.rated
        ++ (bit<1>) value.reversed)
        ++ ((bit<1>) value.translates
        ++ (bit<1>) value.count_tables)))
        ++ ((((bit<1>) value.set_prio
        ++ (bit<1>) value.set_tos)
        ++ ((bit<1>) value.reassemble_tcp
        ++ (bit<1>) value.random_id))
        ++ (((bit<1>) value.no_df
        ++ (bit<1>) value.allow_opts)
        ++ ((bit<1>) value.sloppy
        ++ (bit<1>) value.bound))))
        ++ (((((bit<1>) value.urgent
        ++ (bit<1>) value.log_all)
        ++ ((bit<1>) value.log
        ++ (bit<1>) value.reply))
        ++ (((bit<1>) value.evaluate
        ++ (bit<1>) value.state)
        ++ ((bit<1>) value.pass
        ++ (bit<20>) value.rule)))
        ++ ((((bit<20>) value.matches
        ++ (bit<16>) value.tag)
        ++ ((bit<16>) value.max_mss
        ++ (bit<8>) value.min_ttl))
        ++ (((bit<8>) value.tos
        ++ (bit<4>) value.prio)
        ++ ((bit<4>) value.ack_prio
        ++ (bit<8>) value.iface)))));
}

version_t unpack_version(in version_bits_t bits) {
    return {
        bank = bits[15:15],
        phase = bits[14:14],
        epoch = bits[13:0]
    };
}

version_bits_t pack_version(in version_t value) {
    return ((bit<1>) value.bank
        ++ ((bit<1>) value.phase
        ++ (bit<14>) value.epoch));
}

ruleset_option_t unpack_ruleset_option(in ruleset_option_bits_t bits) {
    return {
        bank = bits[6:6] == 1,
        no_df_fragments = bits[5:5] == 1,
        stateless = bits[4:4] == 1,
        scrub = bits[3:3] == 1,
        reassemble = bits[2:2] == 1,
        enabled = bits[1:1] == 1,
        loaded = bits[0:0] == 1
    };
}

ruleset_option_bits_t pack_ruleset_option(in ruleset_option_t value) {
    return (((1w0
        ++ (bit<1>) value.bank)
        ++ ((bit<1>) value.no_df_fragments
        ++ (bit<1>) value.stateless))
        ++ (((bit<1>) value.scrub
        ++ (bit<1>) value.reassemble)
        ++ ((bit<1>) value.enabled
        ++ (bit<1>) value.loaded)));
}

part_t unpack_part(in part_bits_t bits) {
    return {
        by_service = bits[7:7] == 1,
        by_src = bits[6:6] == 1,
        by_dst = bits[5:5] == 1,
        patch = bits[4:4] == 1,
        context = bits[3:3] == 1,
        marks = bits[2:2] == 1,
        src_class = bits[1:1] == 1,
        dst_class = bits[0:0] == 1
    };
}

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

rule_cell_t unpack_rule_cell(in rule_cell_bits_t bits) {
    return {
        id = bits[20:1],
        outbound = bits[0:0]
    };
}

rule_cell_bits_t pack_rule_cell(in rule_cell_t value) {
    return (3w0
        ++ ((bit<20>) value.id
        ++ (bit<1>) value.outbound));
}

address_cell_t unpack_address_cell(in address_cell_bits_t bits) {
    return {
        slot = bits[17:2],
        outbound = bits[1:1],
        passed = bits[0:0]
    };
}

address_cell_bits_t pack_address_cell(in address_cell_t value) {
    return ((6w0
        ++ (bit<16>) value.slot)
        ++ ((bit<1>) value.outbound
        ++ (bit<1>) value.passed));
}

traffic_cell_t unpack_traffic_cell(in traffic_cell_bits_t bits) {
    return {
        iface = (iface_t) bits[10:3],
        outbound = bits[2:2],
        ipv6 = bits[1:1],
        blocked = bits[0:0]
    };
}

traffic_cell_bits_t pack_traffic_cell(in traffic_cell_t value) {
    return ((5w0
        ++ (bit<8>) value.iface)
        ++ ((bit<1>) value.outbound
        ++ ((bit<1>) value.ipv6
        ++ (bit<1>) value.blocked)));
}

key_t unpack_key(in key_bits_t bits) {
    return {
        family = (Family) bits[311:304],
        proto = (Proto) bits[303:296],
        kind = (FlowKind) bits[295:288],
        src = (address_t) bits[287:160],
        sport = bits[159:144],
        dst = (address_t) bits[143:16],
        dport = bits[15:0]
    };
}

key_bits_t pack_key(in key_t value) {
    return (((bit<8>) value.family
        ++ ((bit<8>) value.proto
        ++ (bit<8>) value.kind))
        ++ (((bit<128>) value.src
        ++ (bit<16>) value.sport)
        ++ ((bit<128>) value.dst
        ++ (bit<16>) value.dport)));
}

onward_t unpack_onward(in onward_bits_t bits) {
    return {
        translated = bits[136:136] == 1,
        via = (iface_t) bits[135:128],
        route = (address_t) bits[127:0]
    };
}

onward_bits_t pack_onward(in onward_t value) {
    return ((7w0
        ++ (bit<1>) value.translated)
        ++ ((bit<8>) value.via
        ++ (bit<128>) value.route));
}

peer_t unpack_peer(in peer_bits_t bits) {
    return {
        packets = bits[191:144],
        octets = bits[143:96],
        seqlo = bits[95:64],
        seqhi = bits[63:32],
        max_win = bits[31:16],
        seen = bits[15:15] == 1,
        scales = bits[14:14] == 1,
        stale = bits[13:13] == 1,
        copied = bits[12:12] == 1,
        shift = bits[11:8],
        phase = (PeerPhase) bits[7:0]
    };
}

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

ends_t unpack_ends(in ends_bits_t bits) {
    return {
        forward_key = {
            family = (Family) bits[911:904],
            proto = (Proto) bits[903:896],
            kind = (FlowKind) bits[895:888],
            src = (address_t) bits[887:760],
            sport = bits[759:744],
            dst = (address_t) bits[743:616],
            dport = bits[615:600]
        },
        reply_key = {
            family = (Family) bits[599:592],
            proto = (Proto) bits[591:584],
            kind = (FlowKind) bits[583:576],
            src = (address_t) bits[575:448],
            sport = bits[447:432],
            dst = (address_t) bits[431:304],
            dport = bits[303:288]
        },
        forward_onward = {
            translated = bits[280:280] == 1,
            via = (iface_t) bits[279:272],
            route = (address_t) bits[271:144]
        },
        reply_onward = {
            translated = bits[136:136] == 1,
            via = (iface_t) bits[135:128],
            route = (address_t) bits[127:0]
        }
    };
}

ends_bits_t pack_ends(in ends_t value) {
    return (((((bit<8>) value.forward_key.family
        ++ (bit<8>) value.forward_key.proto)
        ++ ((bit<8>) value.forward_key.kind
        ++ ((bit<128>) value.forward_key.src
        ++ (bit<16>) value.forward_key.sport)))
        ++ (((bit<128>) value.forward_key.dst
        ++ ((bit<16>) value.forward_key.dport
        ++ (bit<8>) value.reply_key.family))
        ++ ((bit<8>) value.reply_key.proto
        ++ ((bit<8>) value.reply_key.kind
        ++ (bit<128>) value.reply_key.src))))
        ++ ((((bit<16>) value.reply_key.sport
        ++ (bit<128>) value.reply_key.dst)
        ++ ((bit<16>) value.reply_key.dport
        ++ (7w0
        ++ (bit<1>) value.forward_onward.translated)))
        ++ (((bit<8>) value.forward_onward.via
        ++ ((bit<128>) value.forward_onward.route
        ++ 7w0))
        ++ ((bit<1>) value.reply_onward.translated
        ++ ((bit<8>) value.reply_onward.via
        ++ (bit<128>) value.reply_onward.route)))));
}

info_t unpack_info(in info_bits_t bits) {
    return {
        generation = bits[476:445],
        stamps = bits[444:444] == 1,
        modulate = bits[443:443] == 1,
        watch = bits[442:442] == 1,
        proxy = bits[441:441] == 1,
        by_controller = bits[440:440] == 1,
        profile = bits[439:432],
        created = (time_t) bits[431:384],
        initiator_offset = bits[383:352],
        responder_offset = bits[351:320],
        initiator_stamp_offset = bits[319:288],
        responder_stamp_offset = bits[287:256],
        near = {
            needs_if_tcp_state = bits[253:253] == 1,
            needs_if_state = bits[252:252] == 1,
            needs_always = bits[251:251] == 1,
            rated = bits[250:250] == 1,
            reversed = bits[249:249] == 1,
            translates = bits[248:248] == 1,
            count_tables = bits[247:247] == 1,
            set_prio = bits[246:246] == 1,
            set_tos = bits[245:245] == 1,
            reassemble_tcp = bits[244:244] == 1,
            random_id = bits[243:243] == 1,
            no_df = bits[242:242] == 1,
            allow_opts = bits[241:241] == 1,
            sloppy = bits[240:240] == 1,
            bound = bits[239:239] == 1,
            urgent = bits[238:238] == 1,
            log_all = bits[237:237] == 1,
            log = bits[236:236] == 1,
            reply = bits[235:235] == 1,
            evaluate = bits[234:234] == 1,
            state = bits[233:233] == 1,
            pass = bits[232:232] == 1,
            rule = bits[231:212],
            matches = bits[211:192],
            tag = bits[191:176],
            max_mss = bits[175:160],
            min_ttl = bits[159:152],
            tos = bits[151:144],
            prio = bits[143:140],
            ack_prio = bits[139:136],
            iface = (iface_t) bits[135:128]
        },
        far = {
            needs_if_tcp_state = bits[125:125] == 1,
            needs_if_state = bits[124:124] == 1,
            needs_always = bits[123:123] == 1,
            rated = bits[122:122] == 1,
            reversed = bits[121:121] == 1,
            translates = bits[120:120] == 1,
            count_tables = bits[119:119] == 1,
            set_prio = bits[118:118] == 1,
            set_tos = bits[117:117] == 1,
            reassemble_tcp = bits[116:116] == 1,
            random_id = bits[115:115] == 1,
            no_df = bits[114:114] == 1,
            allow_opts = bits[113:113] == 1,
            sloppy = bits[112:112] == 1,
            bound = bits[111:111] == 1,
            urgent = bits[110:110] == 1,
            log_all = bits[109:109] == 1,
            log = bits[108:108] == 1,
            reply = bits[107:107] == 1,
            evaluate = bits[106:106] == 1,
            state = bits[105:105] == 1,
            pass = bits[104:104] == 1,
            rule = bits[103:84],
            matches = bits[83:64],
            tag = bits[63:48],
            max_mss = bits[47:32],
            min_ttl = bits[31:24],
            tos = bits[23:16],
            prio = bits[15:12],
            ack_prio = bits[11:8],
            iface = (iface_t) bits[7:0]
        }
    };
}

info_bits_t pack_info(in info_t value) {
    return ((((((3w0
        ++ (bit<32>) value.generation)
        ++ ((bit<1>) value.stamps
        ++ (bit<1>) value.modulate))
        ++ (((bit<1>) value.watch
        ++ (bit<1>) value.proxy)
        ++ ((bit<1>) value.by_controller
        ++ ((bit<8>) value.profile
        ++ (bit<48>) value.created))))
        ++ ((((bit<32>) value.initiator_offset
        ++ (bit<32>) value.responder_offset)
        ++ ((bit<32>) value.initiator_stamp_offset
        ++ ((bit<32>) value.responder_stamp_offset
        ++ 2w0)))
        ++ (((bit<1>) value.near.needs_if_tcp_state
        ++ (bit<1>) value.near.needs_if_state)
        ++ ((bit<1>) value.near.needs_always
        ++ ((bit<1>) value.near.rated
        ++ (bit<1>) value.near.reversed)))))
        ++ (((((bit<1>) value.near.translates
        ++ (bit<1>) value.near.count_tables)
        ++ ((bit<1>) value.near.set_prio
        ++ (bit<1>) value.near.set_tos))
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
        ++ (bit<8>) value.near.tos))
        ++ (((bit<4>) value.near.prio
        ++ (bit<4>) value.near.ack_prio)
        ++ ((bit<8>) value.near.iface
        ++ (2w0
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

live_t unpack_live(in live_bits_t bits) {
    return {
        last_seen = (time_t) bits[447:400],
        timeout = (Timeout) bits[399:392],
        noticed = bits[391:384],
        initiator = {
            packets = bits[383:336],
            octets = bits[335:288],
            seqlo = bits[287:256],
            seqhi = bits[255:224],
            max_win = bits[223:208],
            seen = bits[207:207] == 1,
            scales = bits[206:206] == 1,
            stale = bits[205:205] == 1,
            copied = bits[204:204] == 1,
            shift = bits[203:200],
            phase = (PeerPhase) bits[199:192]
        },
        responder = {
            packets = bits[191:144],
            octets = bits[143:96],
            seqlo = bits[95:64],
            seqhi = bits[63:32],
            max_win = bits[31:16],
            seen = bits[15:15] == 1,
            scales = bits[14:14] == 1,
            stale = bits[13:13] == 1,
            copied = bits[12:12] == 1,
            shift = bits[11:8],
            phase = (PeerPhase) bits[7:0]
        }
    };
}

live_bits_t pack_live(in live_t value) {
    return (((((bit<48>) value.last_seen
        ++ ((bit<8>) value.timeout
        ++ (bit<8>) value.noticed))
        ++ ((bit<48>) value.initiator.packets
        ++ ((bit<48>) value.initiator.octets
        ++ (bit<32>) value.initiator.seqlo)))
        ++ (((bit<32>) value.initiator.seqhi
        ++ ((bit<16>) value.initiator.max_win
        ++ (bit<1>) value.initiator.seen))
        ++ ((bit<1>) value.initiator.scales
        ++ ((bit<1>) value.initiator.stale
        ++ (bit<1>) value.initiator.copied))))
        ++ ((((bit<4>) value.initiator.shift
        ++ ((bit<8>) value.initiator.phase
        ++ (bit<48>) value.responder.packets))
        ++ ((bit<48>) value.responder.octets
        ++ ((bit<32>) value.responder.seqlo
        ++ (bit<32>) value.responder.seqhi)))
        ++ (((bit<16>) value.responder.max_win
        ++ ((bit<1>) value.responder.seen
        ++ (bit<1>) value.responder.scales))
        ++ (((bit<1>) value.responder.stale
        ++ (bit<1>) value.responder.copied)
        ++ ((bit<4>) value.responder.shift
        ++ (bit<8>) value.responder.phase)))));
}

stamps_t unpack_stamps(in stamps_bits_t bits) {
    return {
        first = bits[154:123],
        highest = bits[122:91],
        echoed = bits[90:59],
        when = (time_t) bits[58:11],
        ttl = bits[10:3],
        on_data = bits[2:2] == 1,
        echoes = bits[1:1] == 1,
        sent = bits[0:0] == 1
    };
}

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

totals_t unpack_totals(in totals_bits_t bits) {
    return {
        states = bits[255:224],
        inserts = bits[223:160],
        last_generation = bits[159:128],
        last_slot = (slot_t) bits[127:96],
        free_slot = (slot_t) bits[95:64],
        notices_written = bits[63:32],
        notices_lost = bits[31:0]
    };
}

totals_bits_t pack_totals(in totals_t value) {
    return (((bit<32>) value.states
        ++ ((bit<64>) value.inserts
        ++ (bit<32>) value.last_generation))
        ++ (((bit<32>) value.last_slot
        ++ (bit<32>) value.free_slot)
        ++ ((bit<32>) value.notices_written
        ++ (bit<32>) value.notices_lost)));
}

settings_t unpack_settings(in settings_bits_t bits) {
    return {
        state_limit = bits[183:152],
        ordinary_limit = bits[151:120],
        notices_read = bits[119:88],
        early_accept = bits[87:56],
        early_until = (time_t) bits[55:8],
        syncookies = bits[7:0]
    };
}

settings_bits_t pack_settings(in settings_t value) {
    return (((bit<32>) value.state_limit
        ++ ((bit<32>) value.ordinary_limit
        ++ (bit<32>) value.notices_read))
        ++ ((bit<32>) value.early_accept
        ++ ((bit<48>) value.early_until
        ++ (bit<8>) value.syncookies)));
}

command_t unpack_command(in command_bits_t bits) {
    return {
        op = (Op) bits[159:152],
        status = (Status) bits[151:144],
        serial = bits[143:112],
        slot = (slot_t) bits[111:80],
        generation = bits[79:48],
        now = (time_t) bits[47:0]
    };
}

command_bits_t pack_command(in command_t value) {
    return (((bit<8>) value.op
        ++ ((bit<8>) value.status
        ++ (bit<32>) value.serial))
        ++ ((bit<32>) value.slot
        ++ ((bit<32>) value.generation
        ++ (bit<48>) value.now)));
}

transmit_t unpack_transmit(in transmit_bits_t bits) {
    return {
        op = (Op) bits[23:16],
        port = bits[15:0]
    };
}

transmit_bits_t pack_transmit(in transmit_t value) {
    return ((bit<8>) value.op
        ++ (bit<16>) value.port);
}

inject_t unpack_inject(in inject_bits_t bits) {
    return {
        approved = bits[3:3] == 1,
        as_is = bits[2:2] == 1,
        over_rate = bits[1:1] == 1,
        decided = bits[0:0] == 1
    };
}

inject_bits_t pack_inject(in inject_t value) {
    return ((4w0
        ++ (bit<1>) value.approved)
        ++ ((bit<1>) value.as_is
        ++ ((bit<1>) value.over_rate
        ++ (bit<1>) value.decided)));
}

injection_t unpack_injection(in injection_bits_t bits) {
    return {
        op = (Op) bits[439:432],
        flags = {
            approved = bits[427:427] == 1,
            as_is = bits[426:426] == 1,
            over_rate = bits[425:425] == 1,
            decided = bits[424:424] == 1
        },
        bank = bits[423:416],
        iface = (iface_t) bits[415:408],
        fragment_size = bits[407:392],
        inbound = {
            needs_if_tcp_state = bits[389:389] == 1,
            needs_if_state = bits[388:388] == 1,
            needs_always = bits[387:387] == 1,
            rated = bits[386:386] == 1,
            reversed = bits[385:385] == 1,
            translates = bits[384:384] == 1,
            count_tables = bits[383:383] == 1,
            set_prio = bits[382:382] == 1,
            set_tos = bits[381:381] == 1,
            reassemble_tcp = bits[380:380] == 1,
            random_id = bits[379:379] == 1,
            no_df = bits[378:378] == 1,
            allow_opts = bits[377:377] == 1,
            sloppy = bits[376:376] == 1,
            bound = bits[375:375] == 1,
            urgent = bits[374:374] == 1,
            log_all = bits[373:373] == 1,
            log = bits[372:372] == 1,
            reply = bits[371:371] == 1,
            evaluate = bits[370:370] == 1,
            state = bits[369:369] == 1,
            pass = bits[368:368] == 1,
            rule = bits[367:348],
            matches = bits[347:328],
            tag = bits[327:312],
            max_mss = bits[311:296],
            min_ttl = bits[295:288],
            tos = bits[287:280],
            prio = bits[279:276],
            ack_prio = bits[275:272],
            iface = (iface_t) bits[271:264]
        },
        outbound = {
            needs_if_tcp_state = bits[261:261] == 1,
            needs_if_state = bits[260:260] == 1,
            needs_always = bits[259:259] == 1,
            rated = bits[258:258] == 1,
            reversed = bits[257:257] == 1,
            translates = bits[256:256] == 1,
            count_tables = bits[255:255] == 1,
            set_prio = bits[254:254] == 1,
            set_tos = bits[253:253] == 1,
            reassemble_tcp = bits[252:252] == 1,
            random_id = bits[251:251] == 1,
            no_df = bits[250:250] == 1,
            allow_opts = bits[249:249] == 1,
            sloppy = bits[248:248] == 1,
            bound = bits[247:247] == 1,
            urgent = bits[246:246] == 1,
            log_all = bits[245:245] == 1,
            log = bits[244:244] == 1,
            reply = bits[243:243] == 1,
            evaluate = bits[242:242] == 1,
            state = bits[241:241] == 1,
            pass = bits[240:240] == 1,
            rule = bits[239:220],
            matches = bits[219:200],
            tag = bits[199:184],
            max_mss = bits[183:168],
            min_ttl = bits[167:160],
            tos = bits[159:152],
            prio = bits[151:148],
            ack_prio = bits[147:144],
            iface = (iface_t) bits[143:136]
        },
        via = (iface_t) bits[135:128],
        gateway = (address_t) bits[127:0]
    };
}

injection_bits_t pack_injection(in injection_t value) {
    return (((((((bit<8>) value.op
        ++ 4w0)
        ++ ((bit<1>) value.flags.approved
        ++ (bit<1>) value.flags.as_is))
        ++ (((bit<1>) value.flags.over_rate
        ++ (bit<1>) value.flags.decided)
        ++ ((bit<8>) value.bank
        ++ ((bit<8>) value.iface
        ++ (bit<16>) value.fragment_size))))
        ++ (((2w0
        ++ (bit<1>) value.inbound.needs_if_tcp_state)
        ++ ((bit<1>) value.inbound.needs_if_state
        ++ (bit<1>) value.inbound.needs_always))
        ++ (((bit<1>) value.inbound.rated
        ++ (bit<1>) value.inbound.reversed)
        ++ ((bit<1>) value.inbound.translates
        ++ ((bit<1>) value.inbound.count_tables
        ++ (bit<1>) value.inbound.set_prio)))))
        ++ (((((bit<1>) value.inbound.set_tos
        ++ (bit<1>) value.inbound.reassemble_tcp)
        ++ ((bit<1>) value.inbound.random_id
        ++ (bit<1>) value.inbound.no_df))
        ++ (((bit<1>) value.inbound.allow_opts
        ++ (bit<1>) value.inbound.sloppy)
        ++ ((bit<1>) value.inbound.bound
        ++ ((bit<1>) value.inbound.urgent
        ++ (bit<1>) value.inbound.log_all))))
        ++ ((((bit<1>) value.inbound.log
        ++ (bit<1>) value.inbound.reply)
        ++ ((bit<1>) value.inbound.evaluate
        ++ ((bit<1>) value.inbound.state
        ++ (bit<1>) value.inbound.pass)))
        ++ (((bit<20>) value.inbound.rule
        ++ (bit<20>) value.inbound.matches)
        ++ ((bit<16>) value.inbound.tag
        ++ ((bit<16>) value.inbound.max_mss
        ++ (bit<8>) value.inbound.min_ttl))))))
        ++ ((((((bit<8>) value.inbound.tos
        ++ (bit<4>) value.inbound.prio)
        ++ ((bit<4>) value.inbound.ack_prio
        ++ (bit<8>) value.inbound.iface))
        ++ ((2w0
        ++ (bit<1>) value.outbound.needs_if_tcp_state)
        ++ ((bit<1>) value.outbound.needs_if_state
        ++ ((bit<1>) value.outbound.needs_always
        ++ (bit<1>) value.outbound.rated))))
        ++ ((((bit<1>) value.outbound.reversed
        ++ (bit<1>) value.outbound.translates)
        ++ ((bit<1>) value.outbound.count_tables
        ++ ((bit<1>) value.outbound.set_prio
        ++ (bit<1>) value.outbound.set_tos)))
        ++ (((bit<1>) value.outbound.reassemble_tcp
        ++ (bit<1>) value.outbound.random_id)
        ++ ((bit<1>) value.outbound.no_df
        ++ ((bit<1>) value.outbound.allow_opts
        ++ (bit<1>) value.outbound.sloppy)))))
        ++ (((((bit<1>) value.outbound.bound
        ++ (bit<1>) value.outbound.urgent)
        ++ ((bit<1>) value.outbound.log_all
        ++ (bit<1>) value.outbound.log))
        ++ (((bit<1>) value.outbound.reply
        ++ (bit<1>) value.outbound.evaluate)
        ++ ((bit<1>) value.outbound.state
        ++ ((bit<1>) value.outbound.pass
        ++ (bit<20>) value.outbound.rule))))
        ++ ((((bit<20>) value.outbound.matches
        ++ (bit<16>) value.outbound.tag)
        ++ ((bit<16>) value.outbound.max_mss
        ++ ((bit<8>) value.outbound.min_ttl
        ++ (bit<8>) value.outbound.tos)))
        ++ (((bit<4>) value.outbound.prio
        ++ (bit<4>) value.outbound.ack_prio)
        ++ ((bit<8>) value.outbound.iface
        ++ ((bit<8>) value.via
        ++ (bit<128>) value.gateway)))))));
}

punt_header_t unpack_punt_header(in punt_header_bits_t bits) {
    return {
        kind = (Kind) bits[575:568],
        reason = (Reason) bits[567:560],
        in_iface = (iface_t) bits[559:552],
        out_iface = (iface_t) bits[551:544],
        bank = bits[543:536],
        inject_flags = {
            approved = bits[531:531] == 1,
            as_is = bits[530:530] == 1,
            over_rate = bits[529:529] == 1,
            decided = bits[528:528] == 1
        },
        fragment_size = bits[527:512],
        lookup = (Lookup) bits[511:504],
        reverse = bits[503:496],
        slot = (slot_t) bits[495:464],
        generation = bits[463:432],
        now = (time_t) bits[431:384],
        next_hop = (address_t) bits[383:256],
        inbound = {
            needs_if_tcp_state = bits[253:253] == 1,
            needs_if_state = bits[252:252] == 1,
            needs_always = bits[251:251] == 1,
            rated = bits[250:250] == 1,
            reversed = bits[249:249] == 1,
            translates = bits[248:248] == 1,
            count_tables = bits[247:247] == 1,
            set_prio = bits[246:246] == 1,
            set_tos = bits[245:245] == 1,
            reassemble_tcp = bits[244:244] == 1,
            random_id = bits[243:243] == 1,
            no_df = bits[242:242] == 1,
            allow_opts = bits[241:241] == 1,
            sloppy = bits[240:240] == 1,
            bound = bits[239:239] == 1,
            urgent = bits[238:238] == 1,
            log_all = bits[237:237] == 1,
            log = bits[236:236] == 1,
            reply = bits[235:235] == 1,
            evaluate = bits[234:234] == 1,
            state = bits[233:233] == 1,
            pass = bits[232:232] == 1,
            rule = bits[231:212],
            matches = bits[211:192],
            tag = bits[191:176],
            max_mss = bits[175:160],
            min_ttl = bits[159:152],
            tos = bits[151:144],
            prio = bits[143:140],
            ack_prio = bits[139:136],
            iface = (iface_t) bits[135:128]
        },
        outbound = {
            needs_if_tcp_state = bits[125:125] == 1,
            needs_if_state = bits[124:124] == 1,
            needs_always = bits[123:123] == 1,
            rated = bits[122:122] == 1,
            reversed = bits[121:121] == 1,
            translates = bits[120:120] == 1,
            count_tables = bits[119:119] == 1,
            set_prio = bits[118:118] == 1,
            set_tos = bits[117:117] == 1,
            reassemble_tcp = bits[116:116] == 1,
            random_id = bits[115:115] == 1,
            no_df = bits[114:114] == 1,
            allow_opts = bits[113:113] == 1,
            sloppy = bits[112:112] == 1,
            bound = bits[111:111] == 1,
            urgent = bits[110:110] == 1,
            log_all = bits[109:109] == 1,
            log = bits[108:108] == 1,
            reply = bits[107:107] == 1,
            evaluate = bits[106:106] == 1,
            state = bits[105:105] == 1,
            pass = bits[104:104] == 1,
            rule = bits[103:84],
            matches = bits[83:64],
            tag = bits[63:48],
            max_mss = bits[47:32],
            min_ttl = bits[31:24],
            tos = bits[23:16],
            prio = bits[15:12],
            ack_prio = bits[11:8],
            iface = (iface_t) bits[7:0]
        }
    };
}

punt_header_bits_t pack_punt_header(in punt_header_t value) {
    return (((((((bit<8>) value.kind
        ++ (bit<8>) value.reason)
        ++ ((bit<8>) value.in_iface
        ++ ((bit<8>) value.out_iface
        ++ (bit<8>) value.bank)))
        ++ ((4w0
        ++ (bit<1>) value.inject_flags.approved)
        ++ ((bit<1>) value.inject_flags.as_is
        ++ ((bit<1>) value.inject_flags.over_rate
        ++ (bit<1>) value.inject_flags.decided))))
        ++ ((((bit<16>) value.fragment_size
        ++ (bit<8>) value.lookup)
        ++ ((bit<8>) value.reverse
        ++ ((bit<32>) value.slot
        ++ (bit<32>) value.generation)))
        ++ (((bit<48>) value.now
        ++ (bit<128>) value.next_hop)
        ++ (2w0
        ++ ((bit<1>) value.inbound.needs_if_tcp_state
        ++ (bit<1>) value.inbound.needs_if_state)))))
        ++ (((((bit<1>) value.inbound.needs_always
        ++ (bit<1>) value.inbound.rated)
        ++ ((bit<1>) value.inbound.reversed
        ++ ((bit<1>) value.inbound.translates
        ++ (bit<1>) value.inbound.count_tables)))
        ++ (((bit<1>) value.inbound.set_prio
        ++ (bit<1>) value.inbound.set_tos)
        ++ ((bit<1>) value.inbound.reassemble_tcp
        ++ ((bit<1>) value.inbound.random_id
        ++ (bit<1>) value.inbound.no_df))))
        ++ ((((bit<1>) value.inbound.allow_opts
        ++ (bit<1>) value.inbound.sloppy)
        ++ ((bit<1>) value.inbound.bound
        ++ ((bit<1>) value.inbound.urgent
        ++ (bit<1>) value.inbound.log_all)))
        ++ (((bit<1>) value.inbound.log
        ++ (bit<1>) value.inbound.reply)
        ++ ((bit<1>) value.inbound.evaluate
        ++ ((bit<1>) value.inbound.state
        ++ (bit<1>) value.inbound.pass))))))
        ++ ((((((bit<20>) value.inbound.rule
        ++ (bit<20>) value.inbound.matches)
        ++ ((bit<16>) value.inbound.tag
        ++ ((bit<16>) value.inbound.max_mss
        ++ (bit<8>) value.inbound.min_ttl)))
        ++ (((bit<8>) value.inbound.tos
        ++ (bit<4>) value.inbound.prio)
        ++ ((bit<4>) value.inbound.ack_prio
        ++ ((bit<8>) value.inbound.iface
        ++ 2w0))))
        ++ ((((bit<1>) value.outbound.needs_if_tcp_state
        ++ (bit<1>) value.outbound.needs_if_state)
        ++ ((bit<1>) value.outbound.needs_always
        ++ ((bit<1>) value.outbound.rated
        ++ (bit<1>) value.outbound.reversed)))
        ++ (((bit<1>) value.outbound.translates
        ++ (bit<1>) value.outbound.count_tables)
        ++ ((bit<1>) value.outbound.set_prio
        ++ ((bit<1>) value.outbound.set_tos
        ++ (bit<1>) value.outbound.reassemble_tcp)))))
        ++ (((((bit<1>) value.outbound.random_id
        ++ (bit<1>) value.outbound.no_df)
        ++ ((bit<1>) value.outbound.allow_opts
        ++ ((bit<1>) value.outbound.sloppy
        ++ (bit<1>) value.outbound.bound)))
        ++ (((bit<1>) value.outbound.urgent
        ++ (bit<1>) value.outbound.log_all)
        ++ ((bit<1>) value.outbound.log
        ++ ((bit<1>) value.outbound.reply
        ++ (bit<1>) value.outbound.evaluate))))
        ++ ((((bit<1>) value.outbound.state
        ++ (bit<1>) value.outbound.pass)
        ++ ((bit<20>) value.outbound.rule
        ++ ((bit<20>) value.outbound.matches
        ++ (bit<16>) value.outbound.tag)))
        ++ (((bit<16>) value.outbound.max_mss
        ++ ((bit<8>) value.outbound.min_ttl
        ++ (bit<8>) value.outbound.tos))
        ++ ((bit<4>) value.outbound.prio
        ++ ((bit<4>) value.outbound.ack_prio
        ++ (bit<8>) value.outbound.iface)))))));
}
