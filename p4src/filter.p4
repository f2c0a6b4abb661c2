// One pass of the rules. docs/rule-compiler.md explains what the tables hold.

#include "filter_group.p4"

// A rule set's version is its bank, the copy of the small tables, and the epoch of the address classes.
#define VERSION_COPY(v)  (bit<8>) (v >> 14)
#define VERSION_EPOCH(v) (v & 0x3fff)

const bit<8> PART_DST_CLASS  = 0x01;
const bit<8> PART_SRC_CLASS  = 0x02;
const bit<8> PART_MARKS      = 0x04;
const bit<8> PART_CONTEXT    = 0x08;
const bit<8> PART_PATCH      = 0x10;
const bit<8> PART_BY_DST     = 0x20;   // at most one of these three: what `index` is keyed on
const bit<8> PART_BY_SRC     = 0x40;
const bit<8> PART_BY_SERVICE = 0x80;

// Within the filter, a policy's interface byte says when the controller is needed.
const policy_t NEEDS_ALWAYS       = 0x01;
const policy_t NEEDS_IF_STATE     = 0x02;
const policy_t NEEDS_IF_TCP_STATE = 0x04;

// An entry holds the class from before and after its last change, so many entries can change at one instant.
#define CLASS_TABLE(name, address, setter, field)                       \
    action setter(bit<16> since, class_t before, class_t after) {       \
        if (VERSION_EPOCH(version) >= since) {                          \
            field = after;                                              \
        } else {                                                        \
            field = before;                                             \
        }                                                               \
    }                                                                   \
    table name {                                                        \
        key = { flow.family : exact; address : lpm; }                   \
        actions = { setter; @defaultonly NoAction; }                    \
        const default_action = NoAction;                                \
        size = 500000;                                                  \
    }

#define SEARCH(group) group.apply(flow, iface, received_on, walk);
#define TRY(number) if (HAS(walk.groups, 1 << number) && walk.possible == 0) { SEARCH(group##number) }
#define LOWEST(rules) rules = rules & (0 - rules)

control Filter(in flow_t flow, in bit<16> version, in iface_t iface, in iface_t received_on, in bit<16> tag,
               out policy_t policy) {
    walk_t walk;

    Group() marks;
    Group() group0;
    Group() group1;
    Group() group2;
    Group() group3;
    Group() group4;
    Group() group5;
    Group() group6;
    Group() group7;
    Group() patch;    // rules that were added since the last full load

    action run(bit<8> groups, bit<8> parts) {
        walk.groups = ~(8w0xff << groups);
        walk.parts = parts;
        walk.bank = walk.copy >> 1;
    }

    action skip() {
        policy = POLICY_PASS | (policy_t) tag << 48;
    }

    action block() {
        policy = 0;
    }

    table plan {
        key = { walk.copy : exact; iface : lpm; }
        actions = { run; skip; @defaultonly block; }
        const default_action = block;
        size = 1024;
    }

    action among(bit<8> groups) {
        walk.groups = groups;
    }

    // Skip steps over whole groups. A miss skips none.
    table index {
        key = { walk.bank : exact; walk.indexed : lpm; }
        actions = { among; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 65536;
    }

    CLASS_TABLE(dst_classes, flow.dst, set_dst_class, walk.dst_class)
    CLASS_TABLE(src_classes, flow.src, set_src_class, walk.src_class)

    action set_context(class_t context) {
        walk.context = context;
    }

    // A combination of marks that the compiler did not foresee is for the controller to judge.
    action no_context() {
        walk.groups = 0;
        policy = POLICY_EVALUATE;
    }

    table contexts {
        key = { walk.copy : exact; walk.marks : exact; }
        actions = { set_context; @defaultonly no_context; }
        const default_action = no_context;
        size = 16384;
    }

    action decide(policy_t verdict, policy_t replaces, bit<16> cut, bit<16> rank) {
        policy = verdict;
        walk.replaces = replaces;
        walk.cut = cut;
        walk.rank = rank;
    }

    table verdicts {
        key = { walk.bank : exact; walk.group : exact; walk.possible : exact; }
        actions = { decide; @defaultonly block; }
        const default_action = block;
        size = 32768;
    }

    // `rank` is that of the first rule in the groups that this one beats.
    action overrule(policy_t verdict, policy_t replaces, bit<16> cut, bit<16> rank) {
        if (rank <= walk.rank) {
            policy = verdict;
            walk.replaces = replaces;
            walk.cut = cut;
        }
    }

    table patch_verdicts {
        key = { walk.bank : exact; walk.possible : exact; }
        actions = { overrule; @defaultonly block; }
        const default_action = block;
        size = 4096;
    }

    action reach(rules_t reached) {
        walk.marks = walk.marks & reached;
    }

    // The marks that come before a quick winner. There is no entry if all do.
    table cuts {
        key = { walk.copy : exact; walk.cut : exact; }
        actions = { reach; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    action inherit(policy_t sticky) {
        policy = policy | sticky & ~walk.replaces;
    }

    // What a combination of marks adds to the policy of a packet that passes.
    table effects {
        key = { walk.copy : exact; walk.marks : exact; }
        actions = { inherit; }
        const default_action = inherit(NEEDS_ALWAYS);
        size = 16384;
    }

    apply {
        // Cleared here, it need not be cleared for the packets that have a state.
        walk = { ... };
        walk.copy = VERSION_COPY(version);
        switch (plan.apply().action_run) {
            run: {
                if (walk.parts >= PART_BY_DST) {
                    if (walk.parts >= PART_BY_SERVICE) {
                        walk.indexed = SERVICE(flow) ++ 112w0;
                    } else {
                        walk.indexed = flow.family ++ (walk.parts >= PART_BY_SRC ? flow.src : flow.dst);
                    }
                    index.apply();
                }
                if (HAS(walk.parts, PART_DST_CLASS | PART_SRC_CLASS | PART_MARKS)) {
                    if (HAS(walk.parts, PART_DST_CLASS)) { dst_classes.apply(); }
                    if (HAS(walk.parts, PART_SRC_CLASS)) { src_classes.apply(); }
                    if (HAS(walk.parts, PART_MARKS)) {
                        walk.context = tag;
                        SEARCH(marks)
                        walk.marks = walk.possible;
                        if (HAS(walk.parts, PART_CONTEXT)) { contexts.apply(); }
                    }
                }
                if (walk.groups != 0) {
                    walk.possible = 0;
                    if (HAS(walk.groups, 0x0f)) {
                        if (HAS(walk.groups, 1)) { SEARCH(group0) }
                        if (HAS(walk.groups, 0x0e)) { TRY(1) TRY(2) TRY(3) }
                    }
                    if (HAS(walk.groups, 0xf0)) { TRY(4) TRY(5) TRY(6) TRY(7) }
                    LOWEST(walk.possible);
                    verdicts.apply();
                    if (HAS(walk.parts, PART_PATCH)) {
                        SEARCH(patch)
                        if (walk.possible != 0) {
                            LOWEST(walk.possible);
                            patch_verdicts.apply();
                        }
                    }
                }
                if (HAS(policy, POLICY_PASS)) {
                    if (HAS(walk.parts, PART_MARKS) && walk.marks != 0) {
                        if (walk.cut != 0) { cuts.apply(); }
                        effects.apply();
                    }
                    if (tag != 0 && POLICY_TAG(policy) == 0) {
                        POLICY_TAG(policy) = tag;
                    }
                    if (flow.kind >= FLOW_ERROR) {
                        policy = policy & ~POLICY_STATE;
                    }
                    if (POLICY_IFACE(policy) != 0) {
                        if (HAS(policy, NEEDS_ALWAYS) || (HAS(policy, POLICY_STATE) && (HAS(policy, NEEDS_IF_STATE)
                            || (HAS(policy, NEEDS_IF_TCP_STATE) && flow.proto == PROTO_TCP)))) {
                            policy = POLICY_EVALUATE | policy & POLICY_URGENT;
                        } else {
                            POLICY_IFACE(policy) = 0;
                        }
                    }
                }
            }
        }
    }
}
