// One group of up to 2,048 rules: a lookup per parameter, each striking out the rules that it fails.
// compiler/tables/layout.py mirrors the sizes and codes, and a test compares them with the P4Info.

typedef bit<2048> rules_t;        // a bit per rule; of those that match, the lowest wins
typedef bit<16>   class_t;

// What one pass of the filter works with.
struct walk_t {
    bit<8>   bank;                // which of two compiled rule sets is in force
    bit<8>   copy;                // the bank, then which of two copies of its small tables
    bit<8>   groups;              // how many groups hold rules
    bit<8>   parts;               // PART_*
    bit<8>   group;
    bit<16>  uses;                // USES_*: the parameters that some rule of this group tests
    bit<24>  service;             // protocol, then destination port or ICMP type and code
    bit<16>  shape;               // whether TCP, the kind of packet, SYN, ACK, the other flags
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

control Group(in flow_t flow, in iface_t iface, in iface_t received_on, inout walk_t walk) {
    action open(rules_t rules, bit<8> group, bit<16> uses) {
        walk.possible = rules;
        walk.group = group;
        walk.uses = uses;
    }

    action keep(rules_t rules) {
        walk.possible = walk.possible & rules;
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
            if (walk.possible != 0) {
                NARROW(src, USES_SRC)
                if (walk.possible != 0) {
                    NARROW(service, USES_SERVICE)
                    if (walk.possible != 0) {
                        NARROW(sport, USES_SPORT)
                        if (walk.uses >= USES_SHAPE && walk.possible != 0) {
                            NARROW(shape, USES_SHAPE)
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
