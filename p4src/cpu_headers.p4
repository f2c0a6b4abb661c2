// What passes between the switch and the controller. These are the first bytes of the payload, not
// P4Runtime metadata, which costs a protobuf message per field. controller/wire.py has the same layouts.

// family, protocol, "is an ICMP answer", source, source port, destination, destination port
typedef bit<312> key_t;

// What changes seldom in a slot.
typedef bit<400> info_t;
#define INFO_GENERATION(i) (i)[399:384]
#define INFO_FLAGS(i)      (i)[383:376]
#define INFO_PROFILE(i)    (i)[375:368]   // which set of timeouts
#define INFO_CREATED(i)    (i)[367:320]
#define INFO_OFFSETS(i)    (i)[319:256]   // added to the initiator's, then the responder's, sequence numbers
#define INFO_NEAR(i)       (i)[255:128]   // the state on the initiator's side
#define INFO_FAR(i)        (i)[127:0]     // the state on the responder's side

// One end of a flow.
typedef bit<192> peer_t;
#define PEER_COUNTS(p)  (p)[191:96]       // 48 bits of packets, then 48 of bytes
#define PEER_SEQLO(p)   (p)[95:64]        // the highest sequence number it has sent, plus one
#define PEER_SEQHI(p)   (p)[63:32]        // the highest that the other end will take from it
#define PEER_MAX_WIN(p) (p)[31:16]        // its largest window, unscaled
#define PEER_FLAGS(p)   (p)[15:8]
#define PEER_PHASE(p)   (p)[7:0]

// What every packet changes.
typedef bit<448> live_t;
#define LIVE_LAST_SEEN(l) (l)[447:400]
#define LIVE_TIMEOUT(l)   (l)[399:392]
#define LIVE_NOTICED(l)   (l)[391:384]    // 1 while a notice of this slot waits in the ring
#define LIVE_INITIATOR(l) (l)[383:192]
#define LIVE_RESPONDER(l) (l)[191:0]

header transmit_h {
    bit<8>  op;
    bit<16> port;
}

header inject_h {
    bit<8>    op;
    bit<8>    flags;
    iface_t   iface;           // where the frame is to have arrived
    bit<16>   fragment_size;   // for a reassembled datagram, its largest fragment; else 0
    iface_t   via;             // a stateless route-to; IFACE_NONE routes as usual
    address_t gateway;
    policy_t  inbound;
    policy_t  outbound;
}

// A command comes back as its own answer.
struct command_t {
    bit<8>  op;
    bit<8>  status;
    bit<32> serial;
    bit<32> slot;
    bit<16> generation;
    time_t  now;               // of the answer. In OP_EXPIRE: how long ago its record expired
}

struct record_t {
    key_t  key;
    info_t info;
    live_t live;
    bit<64> stamp_offsets;     // `reassemble tcp`: added to each peer's timestamps
}

struct poll_t {
    bit<256> credit;           // 16 bits for each kind of punt
    bit<8>   settled;          // 1 if the next five are to be taken
    bit<32>  state_limit;
    bit<32>  ordinary_limit;   // the same, less what is kept for urgent sessions
    bit<32>  early_accept;     // a probability, out of 65,536
    bit<8>   syncookies;
    bit<32>  notices_read;
    bit<32>  notices_written;  // from here on, the switch fills in
    bit<32>  notices_lost;
    bit<32>  states;
    bit<64>  inserts;
}

header poll_h {
    command_t command;
    poll_t    body;
}

struct order_t {
    command_t command;
    record_t  record;
}

header order_h {
    order_t first;
}

// A message costs gRPC more than a command costs us, so one may hold eight. Spare places are zero.
const bit<32> BUNDLE_BYTES = 1368;

header bundle_h {
    order_t second;
    order_t third;
    order_t fourth;
    order_t fifth;
    order_t sixth;
    order_t seventh;
    order_t eighth;
}

const bit<32> PUNT_BYTES = 69;

header punt_h {
    punt_kind_t kind;
    reason_t    reason;
    iface_t     in_iface;
    iface_t     out_iface;
    bit<8>      inject_flags;
    bit<8>      reverse;         // 1 if it travels from responder to initiator
    bit<16>     fragment_size;
    bit<8>      slot_status;
    bit<32>     slot;
    bit<16>     generation;
    time_t      now;
    address_t   next_hop;
    policy_t    inbound;
    policy_t    outbound;
}
