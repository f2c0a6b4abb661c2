// One group of up to 2,048 rules: a lookup per parameter, each striking out the rules that it fails.
// A test checks that each table has room for what compiler/tables/layout.py may give it.
//
// BMv2 allocates a table's `size` at once. A switch whose tables grow takes as many entries as `@elastic` says,
// and there a group can have up to 64 shelves of 2,048 rules, of which an index chooses one for each packet.

typedef bit<2048> rules_t;        // a bit per rule; of those that match, the lowest wins
typedef bit<16>   class_t;

// What one pass of the filter works with.
struct walk_t {
    bit<8>   bank;                // which of two compiled rule sets is in force
    bit<8>   copy;                // the bank, then which of two copies of its small tables
    bit<8>   groups;              // a bit for each group that may hold a rule for this packet
    shelves_bits_t shelves;
    part_t   parts;
    bit<8>   shelf;               // that of the group being searched, then the bank
    bit<16>  uses;                // Uses: the parameters that a rule which is still possible may test
    bit<24>  service;
    bit<16>  shape;
    class_t  src_class;           // stands for the set of pf tables that hold the address
    class_t  dst_class;
    class_t  context;             // stands for the tag tests that hold, and the translations that applied
    rules_t  possible;
    rules_t  marks;               // the rules that matched and that matter even if they lose
    bit<32>  rank;                // the winner's place in winning order
    bit<16>  cut;                 // where the winner ends the walk; 0 for the very end
    verdict_bits_t verdict;
    verdict_bits_t replaces;      // the fields in which the winner overrides match rules
}

// The protocol, then the destination port, or ICMP's type and code.
#define SERVICE(flow) ((bit<8>) flow.proto \
    ++ (flow.proto == Proto.ICMP || flow.proto == Proto.ICMP6 ? (bit<8>) flow.icmp_type ++ flow.icmp_code : flow.dport))

// Whether TCP, the kind of packet, SYN, ACK, then the other flags in their order.
#define SHAPE(flow) ((bit<8>) ((bit<1>) (flow.proto == Proto.TCP) ++ (bit<2>) (bit<8>) flow.kind)       \
    ++ ((flow.tcp_flags & TCP_SYN) << 6 | (flow.tcp_flags & TCP_ACK) << 2 | flow.tcp_flags >> 2 & 0x38 \
        | (flow.tcp_flags & (TCP_RST | TCP_PSH)) >> 1 | flow.tcp_flags & TCP_FIN))

#define TESTS(walk, parameter) HAS(walk.uses, (bit<16>) parameter)
#define GOES_ON_TO(walk, parameter) (walk.uses >= (bit<16>) parameter && walk.possible != 0)

#define LOWEST(rules) (rules & (0 - rules))

// `copy` is that of the walk, below the number of a shelf.
control Group(in flow_t flow, in iface_t iface, in iface_t received_on, in bit<8> copy, inout walk_t walk)
             (bool decides) {
    action open(rules_t rules, bit<8> shelf, bit<16> uses) {
        walk.possible = rules;
        walk.shelf = shelf;
        walk.uses = uses;
    }

    // p4c makes a copy of each action for each table, and would warn of those that need not do it all.
    @noWarn("unused")
    action keep(rules_t rules, bit<16> uses) {
        walk.possible = walk.possible & rules;
        walk.uses = walk.uses & uses;
    }

    action none() {
        walk.possible = 0;
    }

    // The rules in force for this family and interface. A bit that is clear here may be changed in the
    // other tables without any packet seeing it.
    @elastic(131072) table scope {
        key = { copy : exact; flow.family : exact; iface : lpm; }
        actions = { open; @defaultonly none; }
        const default_action = none;
        size = 2048;
    }

    @elastic(524288) table dst {
        key = { walk.shelf : exact; flow.family : exact; flow.dst : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 8192;
    }
    @elastic(524288) table src {
        key = { walk.shelf : exact; flow.family : exact; flow.src : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 8192;
    }
    @elastic(1048576) table service {
        key = { walk.shelf : exact; walk.service : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 16384;
    }
    @elastic(1048576) table sport {
        key = { walk.shelf : exact; flow.sport : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 16384;
    }
    @elastic(65536) table shape {
        key = { walk.shelf : exact; walk.shape : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 1024;
    }
    @elastic(262144) table dst_class {
        key = { walk.shelf : exact; walk.dst_class : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 4096;
    }
    @elastic(262144) table src_class {
        key = { walk.shelf : exact; walk.src_class : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 4096;
    }
    @elastic(262144) table context {
        key = { walk.shelf : exact; walk.context : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 4096;
    }
    @elastic(16384) table tos {
        key = { walk.shelf : exact; flow.tos : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 256;
    }
    @elastic(32768) table received {
        key = { walk.shelf : exact; received_on : lpm; }
        actions = { keep; @defaultonly none; } const default_action = none; size = 512;
    }

    // `rivals` are the later groups that hold a rule which beats this one.
    @noWarn("unused")
    action decide(verdict_bits_t verdict, verdict_bits_t replaces, bit<16> cut, bit<32> rank, bit<8> rivals) {
        if (rank < walk.rank) {
            walk.verdict = verdict;
            walk.replaces = replaces;
            walk.cut = cut;
            walk.rank = rank;
        }
        walk.groups = walk.groups & rivals;
    }

    action block() {
        walk.verdict = 0;
        walk.rank = 0;
    }

    @elastic(262144) table verdicts {
        key = { walk.shelf : exact; walk.possible : exact; }
        actions = { decide; @defaultonly block; }
        const default_action = block;
        size = 4096;
    }

    // The parameters that tell most rules apart come first, so a group that can't match costs few lookups.
    apply {
        if (scope.apply().hit) {
            if (TESTS(walk, Uses.DST)) { dst.apply(); }
            if (GOES_ON_TO(walk, Uses.SRC)) {
                if (TESTS(walk, Uses.SRC)) { src.apply(); }
                if (GOES_ON_TO(walk, Uses.SERVICE)) {
                    if (TESTS(walk, Uses.SERVICE)) {
                        walk.service = SERVICE(flow);
                        service.apply();
                    }
                    if (GOES_ON_TO(walk, Uses.SPORT)) {
                        if (TESTS(walk, Uses.SPORT)) { sport.apply(); }
                        if (GOES_ON_TO(walk, Uses.SHAPE)) {
                            if (TESTS(walk, Uses.SHAPE)) {
                                walk.shape = SHAPE(flow);
                                shape.apply();
                            }
                            if (walk.uses >= (bit<16>) Uses.DST_CLASS) {
                                if (TESTS(walk, Uses.DST_CLASS)) { dst_class.apply(); }
                                if (TESTS(walk, Uses.SRC_CLASS)) { src_class.apply(); }
                                if (TESTS(walk, Uses.CONTEXT)) { context.apply(); }
                                if (TESTS(walk, Uses.TOS)) { tos.apply(); }
                                if (TESTS(walk, Uses.RECEIVED)) { received.apply(); }
                            }
                        }
                    }
                }
            }
            if (decides && walk.possible != 0) {
                walk.possible = LOWEST(walk.possible);
                verdicts.apply();
            }
        }
    }
}
