// One group of up to 2,048 rules: a lookup per parameter, each striking out the rules that it fails.
// compiler/tables/layout.py mirrors the sizes and codes, and a test compares them with the P4Info.

typedef bit<2048> rules_t;        // a bit per rule; of those that match, the lowest wins
typedef bit<16>   class_t;

// What one pass of the filter works with.
struct walk_t {
    bit<8>   bank;                // which of two compiled rule sets is in force
    bit<8>   copy;                // the bank, then which of two copies of its small tables
    bit<8>   groups;              // a bit for each group that may hold a rule for this packet
    bit<136> indexed;             // the parameter that narrows them down
    bit<8>   parts;               // PART_*
    bit<8>   group;
    bit<16>  uses;                // USES_*: the parameters that a rule which is still possible may test
    bit<24>  service;
    bit<16>  shape;
    class_t  src_class;           // stands for the set of pf tables that hold the address
    class_t  dst_class;
    class_t  context;             // stands for the tag tests that hold, and the translations that applied
    rules_t  possible;
    rules_t  marks;               // the rules that matched and that matter even if they lose
    bit<16>  rank;                // the winner's place in winning order
    bit<16>  cut;                 // where the winner ends the walk; 0 for the very end
    policy_t replaces;            // the fields in which the winner overrides match rules
}

const bit<16> USES_DST       = 0x001;
const bit<16> USES_SRC       = 0x002;
const bit<16> USES_SERVICE   = 0x004;
const bit<16> USES_SPORT     = 0x008;
const bit<16> USES_SHAPE     = 0x010;
const bit<16> USES_DST_CLASS = 0x020;
const bit<16> USES_SRC_CLASS = 0x040;
const bit<16> USES_CONTEXT   = 0x080;
const bit<16> USES_TOS       = 0x100;
const bit<16> USES_RECEIVED  = 0x200;

// The protocol, then the destination port, or ICMP's type and code.
#define SERVICE(flow) (flow.proto ++ (flow.proto == PROTO_ICMP || flow.proto == PROTO_ICMP6 ? flow.icmp : flow.dport))

// Whether TCP, the kind of packet, SYN, ACK, the other flags.
#define SHAPE(flow)                                                                                 \
    ((bit<16>) ((bit<1>) (flow.proto == PROTO_TCP)) << 10 | (bit<16>) flow.kind << 8                \
     | (bit<16>) (flow.tcp_flags & 0x02) << 6 | (bit<16>) (flow.tcp_flags & 0x10) << 2              \
     | (bit<16>) (flow.tcp_flags >> 2 & 0x38 | flow.tcp_flags >> 1 & 0x06 | flow.tcp_flags & 0x01))

#define STAGE(name, field, entries)                       \
    table name {                                          \
        key = { walk.bank : exact; field : lpm; }         \
        actions = { keep; @defaultonly none; }            \
        const default_action = none;                      \
        size = entries;                                   \
    }

#define ADDRESS_STAGE(name, field)                                     \
    table name {                                                       \
        key = { walk.bank : exact; flow.family : exact; field : lpm; } \
        actions = { keep; @defaultonly none; }                         \
        const default_action = none;                                   \
        size = 8192;                                                   \
    }

#define NARROW(stage, bit) if (HAS(walk.uses, bit)) { stage.apply(); }
#define GOES_ON_TO(bit) (walk.uses >= bit && walk.possible != 0)

control Group(in flow_t flow, in iface_t iface, in iface_t received_on, inout walk_t walk) {
    action open(rules_t rules, bit<8> group, bit<16> uses) {
        walk.possible = rules;
        walk.group = group;
        walk.uses = uses;
    }

    action keep(rules_t rules, bit<16> uses) {
        walk.possible = walk.possible & rules;
        walk.uses = walk.uses & uses;
    }

    action none() {
        walk.possible = 0;
    }

    // The rules in force for this family and interface. A bit that is clear here may be changed in the
    // other tables without any packet seeing it.
    table scope {
        key = { walk.copy : exact; flow.family : exact; iface : lpm; }
        actions = { open; @defaultonly none; }
        const default_action = none;
        size = 2048;
    }

    ADDRESS_STAGE(dst, flow.dst)
    ADDRESS_STAGE(src, flow.src)
    STAGE(service, walk.service, 16384)
    STAGE(sport, flow.sport, 16384)
    STAGE(shape, walk.shape, 1024)
    STAGE(dst_class, walk.dst_class, 4096)
    STAGE(src_class, walk.src_class, 4096)
    STAGE(context, walk.context, 4096)
    STAGE(tos, flow.tos, 256)
    STAGE(received, received_on, 512)

    // The parameters that tell most rules apart come first, so a group that can't match costs few lookups.
    apply {
        if (scope.apply().hit) {
            NARROW(dst, USES_DST)
            if (GOES_ON_TO(USES_SRC)) {
                NARROW(src, USES_SRC)
                if (GOES_ON_TO(USES_SERVICE)) {
                    if (HAS(walk.uses, USES_SERVICE)) {
                        walk.service = SERVICE(flow);
                        service.apply();
                    }
                    if (GOES_ON_TO(USES_SPORT)) {
                        NARROW(sport, USES_SPORT)
                        if (GOES_ON_TO(USES_SHAPE)) {
                            if (HAS(walk.uses, USES_SHAPE)) {
                                walk.shape = SHAPE(flow);
                                shape.apply();
                            }
                            if (walk.uses >= USES_DST_CLASS) {
                                NARROW(dst_class, USES_DST_CLASS)
                                NARROW(src_class, USES_SRC_CLASS)
                                NARROW(context, USES_CONTEXT)
                                NARROW(tos, USES_TOS)
                                NARROW(received, USES_RECEIVED)
                            }
                        }
                    }
                }
            }
        }
    }
}
