// Sizes, widths and codes. compiler/policy.py and controller/wire.py mirror them, and a test compares the two.

const bit<9>  CPU_PORT    = 255;
const bit<32> LOG_SESSION = 1;         // the clone session that copies logged packets to the CPU port

// The state array: slots below CACHE_SLOTS are hashed and filled here, the rest belong to the controller.
const bit<32> CACHE_SLOTS   = 262144;
const bit<32> MANAGED_SLOTS = 524288;
const bit<32> SLOTS         = CACHE_SLOTS + MANAGED_SLOTS;
const bit<32> NOTICES       = 65536;   // a power of two
const bit<32> NEW_NOTICES   = 57344;   // the most for new flows, so that a flood leaves room for changes
const bit<16> RESERVED_CREDIT = 96;
const bit<16> QUIET_CREDIT  = 24;      // the part of it that only quiet stations may use
const bit<32> RULE_IDS      = 131072;

// IPv4 addresses fill the top 32 bits, so that prefix lengths mean the same in both families.
typedef bit<128> address_t;
typedef bit<48>  mac_t;
typedef bit<48>  time_t;               // microseconds since the switch started

// The last-seen time of a session that was copied from another firewall, until a packet comes.
const time_t NEVER_SEEN = 48w1 << 46;

typedef bit<8> iface_t;
const iface_t IFACE_NONE = 0;
const iface_t IFACE_SELF = 255;        // the firewall's own stack: no rules run on this side

const bit<8> INET  = 4;
const bit<8> INET6 = 6;

const bit<16> ETHER_IPV4 = 0x0800;
const bit<16> ETHER_ARP  = 0x0806;
const bit<16> ETHER_VLAN = 0x8100;
const bit<16> ETHER_IPV6 = 0x86dd;

const bit<8> PROTO_HOPOPTS  = 0;
const bit<8> PROTO_ICMP     = 1;
const bit<8> PROTO_TCP      = 6;
const bit<8> PROTO_UDP      = 17;
const bit<8> PROTO_ROUTING  = 43;
const bit<8> PROTO_FRAGMENT = 44;
const bit<8> PROTO_AH       = 51;
const bit<8> PROTO_ICMP6    = 58;
const bit<8> PROTO_DSTOPTS  = 60;

const bit<8> TCP_FIN = 0x01;
const bit<8> TCP_SYN = 0x02;
const bit<8> TCP_RST = 0x04;
const bit<8> TCP_PSH = 0x08;
const bit<8> TCP_ACK = 0x10;
const bit<8> TCP_URG = 0x20;

// A policy is all that one pass of the rules decided. A state keeps the policy that created it.
// Zero blocks, so a missed lookup fails closed.
typedef bit<128> policy_t;
#define POLICY_RULE(p)     (p)[103:84]   // id of the deciding rule
#define POLICY_MATCHES(p)  (p)[83:64]    // id of the set of match rules that applied; 0 for none
#define POLICY_TAG(p)      (p)[63:48]
#define POLICY_MAX_MSS(p)  (p)[47:32]    // 0 leaves the MSS alone
#define POLICY_MIN_TTL(p)  (p)[31:24]
#define POLICY_TOS(p)      (p)[23:16]
#define POLICY_PRIO(p)     (p)[14:12]
#define POLICY_ACK_PRIO(p) (p)[10:8]     // for empty ACKs and low-delay packets
#define POLICY_IFACE(p)    (p)[7:0]      // where the state was created; the filter leaves it 0
const policy_t POLICY_PASS           = 128w1 << 104;
const policy_t POLICY_STATE          = 128w1 << 105;   // from the filter: wants state. In a slot: exists
const policy_t POLICY_EVALUATE       = 128w1 << 106;   // only the controller can decide
const policy_t POLICY_REPLY          = 128w1 << 107;   // block return
const policy_t POLICY_LOG            = 128w1 << 108;   // log this packet
const policy_t POLICY_LOG_ALL        = 128w1 << 109;   // log every packet of the state
const policy_t POLICY_URGENT         = 128w1 << 110;   // high `set prio`: punts go first
const policy_t POLICY_BOUND          = 128w1 << 111;   // if-bound
const policy_t POLICY_SLOPPY         = 128w1 << 112;
const policy_t POLICY_ALLOW_OPTS     = 128w1 << 113;
const policy_t POLICY_NO_DF          = 128w1 << 114;
const policy_t POLICY_RANDOM_ID      = 128w1 << 115;
const policy_t POLICY_REASSEMBLE_TCP = 128w1 << 116;
const policy_t POLICY_SET_TOS        = 128w1 << 117;
const policy_t POLICY_SET_PRIO       = 128w1 << 118;
const policy_t POLICY_COUNT_TABLES   = 128w1 << 119;   // the rule names a table that has `counters`
const policy_t POLICY_TRANSLATES     = 128w1 << 120;   // in a slot: the session dies with this state
const policy_t POLICY_REVERSED       = 128w1 << 121;   // in a slot: a reply created this state
const policy_t POLICY_RATED          = 128w1 << 122;   // in a slot: the controller counts it for max-pkt-rate
#define HAS(word, bits) (((word) & (bits)) != 0)

// Options of the rule set in force.
const bit<8> RULESET_LOADED     = 0x01;
const bit<8> RULESET_ENABLED    = 0x02;   // clear after `p4pfctl -d`: route without rules or states
const bit<8> RULESET_REASSEMBLE = 0x04;   // fragments go to the controller
const bit<8> RULESET_SCRUB      = 0x08;   // there are classic scrub rules, which apply packet by packet
const bit<8> RULESET_STATELESS  = 0x10;   // no rule keeps state or asks the controller, so only older states matter
const bit<8> RULESET_NO_DF_FRAGMENTS = 0x20;   // a fragment with don't-fragment is dropped even without reassembly
const bit<8> RULESET_BANK       = 0x40;   // the second bank of `interfaces` and `routes` is in force

// Why a packet was dropped. Up to NO_ROUTE these are pf's own reasons, one higher than in pflog.
typedef bit<8> reason_t;
const reason_t REASON_NONE           = 0;
const reason_t REASON_MATCH          = 1;
const reason_t REASON_BAD_OFFSET     = 2;
const reason_t REASON_FRAGMENT       = 3;
const reason_t REASON_SHORT          = 4;
const reason_t REASON_NORMALIZE      = 5;
const reason_t REASON_MEMORY         = 6;
const reason_t REASON_BAD_TIMESTAMP  = 7;
const reason_t REASON_CONGESTION     = 8;
const reason_t REASON_IP_OPTION      = 9;
const reason_t REASON_PROTO_CKSUM    = 10;
const reason_t REASON_STATE_MISMATCH = 11;
const reason_t REASON_STATE_INSERT   = 12;
const reason_t REASON_STATE_LIMIT    = 13;
const reason_t REASON_SRC_LIMIT      = 14;
const reason_t REASON_SYNPROXY       = 15;
const reason_t REASON_TRANSLATE      = 16;
const reason_t REASON_NO_ROUTE       = 17;
const reason_t REASON_NO_RULES       = 18;
const reason_t REASON_NO_INTERFACE   = 19;
const reason_t REASON_NOT_FOR_US     = 20;
const reason_t REASON_NOT_IP         = 21;
const reason_t REASON_IP_CKSUM       = 22;
const reason_t REASON_BAD_ADDRESS    = 23;
const reason_t REASON_TTL            = 24;
const reason_t REASON_TOO_BIG        = 25;
const reason_t REASON_NO_NEIGHBOR    = 26;
const reason_t REASON_NO_HOST        = 27;
const bit<32>  REASONS               = 32;

// Why a packet goes to the controller. Each kind has its own credit and meters.
typedef bit<8> punt_kind_t;
const punt_kind_t PUNT_NONE      = 0;
const punt_kind_t PUNT_URGENT    = 1;    // as EVALUATE, for a rule with a high `set prio`
const punt_kind_t PUNT_NEIGHBOR  = 2;    // ARP, or a neighbor solicitation or advertisement
const punt_kind_t PUNT_HANDSHAKE = 3;    // of a session under synproxy or a connection limit
const punt_kind_t PUNT_TRANSMIT  = 4;    // passed and rewritten, but needs a neighbor or fragmenting
const punt_kind_t PUNT_RELATED   = 5;    // an ICMP error that quotes a session
const punt_kind_t PUNT_EVALUATE  = 6;    // needs the evaluator, or a slot in the controller's region
const punt_kind_t PUNT_LOCAL     = 7;    // passed and rewritten, for the firewall itself
const punt_kind_t PUNT_FRAGMENT  = 8;
const punt_kind_t PUNT_REPLY     = 9;    // dropped, and its sender is to be told
const punt_kind_t PUNT_COOKIE    = 10;   // a SYN or ACK with no state, while syncookies are on
const punt_kind_t PUNT_LOG       = 11;   // a copy, as it arrived
const punt_kind_t PUNT_ANSWER    = 15;   // not a packet: the answer to a command

// The first byte of a packet-out.
const bit<8> OP_TRANSMIT = 1;   // put the frame on a port
const bit<8> OP_RECEIVE  = 2;   // run the frame through the pipeline
const bit<8> OP_POLL     = 3;   // grant punt credit, set limits, report on notices; also the fence
const bit<8> OP_READ     = 4;
const bit<8> OP_NOTICE   = 5;   // read the slot that a notice names
const bit<8> OP_WRITE    = 6;   // start a session in a slot
const bit<8> OP_UPDATE   = 7;   // replace the record of a session
const bit<8> OP_EXPIRE   = 8;   // free the slot if it has been idle for its timeout
const bit<8> OP_KILL     = 9;
const bit<8> OP_SCAN     = 10;  // read 256 bits of the map of used slots
const bit<8> OP_FRAMING  = 11;  // read four counts of framing bytes, and clear those that the key masks

const bit<8> INJECT_DECIDED     = 0x01;   // use the header's policies instead of the rules, and never ask again
const bit<8> INJECT_OVER_RATE   = 0x02;   // max-pkt-rate has denied this packet its session
const bit<8> INJECT_AS_IS       = 0x04;   // filter this fragment without reassembly
const bit<8> INJECT_APPROVED    = 0x08;   // this packet may complete a watched handshake
const bit<8> INJECT_BANK        = 0x40;   // RULESET_BANK, as it was when the packet was punted

const bit<8> STATUS_DONE     = 0;
const bit<8> STATUS_LIMIT    = 1;   // `set limit states` is reached
const bit<8> STATUS_CONFLICT = 2;   // a cached flow already has the reply's tuple
const bit<8> STATUS_GONE     = 3;   // the slot is empty, or holds another generation
const bit<8> STATUS_ALIVE    = 4;

// Timeout classes, named as in `set timeout`.
typedef bit<8> timeout_t;
const timeout_t TIMEOUT_TCP_FIRST       = 0;
const timeout_t TIMEOUT_TCP_OPENING     = 1;
const timeout_t TIMEOUT_TCP_ESTABLISHED = 2;
const timeout_t TIMEOUT_TCP_CLOSING     = 3;
const timeout_t TIMEOUT_TCP_FINWAIT     = 4;
const timeout_t TIMEOUT_TCP_CLOSED      = 5;
const timeout_t TIMEOUT_UDP_FIRST       = 6;
const timeout_t TIMEOUT_UDP_SINGLE      = 7;
const timeout_t TIMEOUT_UDP_MULTIPLE    = 8;
const timeout_t TIMEOUT_ICMP_FIRST      = 9;
const timeout_t TIMEOUT_ICMP_ERROR      = 10;
const timeout_t TIMEOUT_OTHER_FIRST     = 11;
const timeout_t TIMEOUT_OTHER_SINGLE    = 12;
const timeout_t TIMEOUT_OTHER_MULTIPLE  = 13;

// A peer's phase. Other protocols use the first three, as NO_TRAFFIC, SINGLE and MULTIPLE.
const bit<8> PHASE_CLOSED      = 0;
const bit<8> PHASE_SYN_SENT    = 1;
const bit<8> PHASE_ESTABLISHED = 2;
const bit<8> PHASE_CLOSING     = 3;
const bit<8> PHASE_FIN_WAIT_2  = 4;
const bit<8> PHASE_TIME_WAIT   = 5;

const bit<8> PEER_SEEN   = 0x80;   // its window has been learned from a packet
const bit<8> PEER_SCALES = 0x40;   // it offered window scaling; the low four bits are the shift
const bit<8> PEER_STALE  = 0x20;   // copied from another firewall: learn the window again
const bit<8> PEER_COPIED = 0x10;   // so it may have sent data that this switch never saw

const bit<8> SESSION_SWAPPED  = 0x01;   // the initiator is the second endpoint of the cache key
const bit<8> SESSION_PROXY    = 0x02;   // the controller is still shaking hands for it
const bit<8> SESSION_WATCH    = 0x04;   // ask the controller before the handshake completes
const bit<8> SESSION_MODULATE = 0x08;   // it has sequence offsets
const bit<8> SESSION_STAMPS   = 0x10;   // `reassemble tcp`: it has a record of TTLs and timestamps
