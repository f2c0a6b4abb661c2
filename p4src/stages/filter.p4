// One pass of the rules. docs/rule-compiler.md explains what the tables hold.

#include "filter_group.p4"

#define AS_VERDICT(policy) ((verdict_bits_t) pack_policy(policy))

// Whether a group may still hold the winner.
#define WANTS(walk, group) HAS(walk.groups, 1 << group)

control Filter(in flow_t flow, in version_bits_t version_bits, in iface_t iface, in iface_t received_on, in bit<16> tag,
               out policy_t policy, out setup_t setup) {
    version_t version;
    walk_t walk;

    Group(false) marks;
    Group(true) group0;
    Group(true) group1;
    Group(true) group2;
    Group(true) group3;
    Group(true) group4;
    Group(true) group5;
    Group(true) group6;
    Group(true) group7;
    Group(true) patch;    // rules that were added since the last full load

    action run(bit<8> groups, part_bits_t parts) {
        walk.groups = ~(8w0xff << groups);
        walk.parts = unpack_part(parts);
    }

    action skip() {
        walk.verdict = AS_VERDICT(BARE_PASS);
    }

    action block() {
        walk.verdict = 0;
    }

    table plan {
        key = { walk.copy : exact; iface : lpm; }
        actions = { run; skip; @defaultonly block; }
        const default_action = block;
        size = 1024;
    }

    action among(bit<8> groups, shelves_bits_t shelves) {
        walk.groups = walk.groups & groups;
        walk.shelves = walk.shelves | shelves;
    }

    // Skip steps over whole groups and shelves.
    table by_dst {
        key = { walk.bank : exact; flow.family : exact; flow.dst : lpm; }
        actions = { among; @defaultonly NoAction; } const default_action = NoAction; size = 65536;
    }
    table by_src {
        key = { walk.bank : exact; flow.family : exact; flow.src : lpm; }
        actions = { among; @defaultonly NoAction; } const default_action = NoAction; size = 65536;
    }
    table by_service {
        key = { walk.bank : exact; walk.service : lpm; }
        actions = { among; @defaultonly NoAction; } const default_action = NoAction; size = 65536;
    }

    // An entry holds the class from before and after its last change, so many entries can change at one instant.
    action set_dst_class(bit<64> since, class_t before, class_t after) {
        walk.dst_class = (bit<64>) version.epoch >= since ? after : before;
    }

    @elastic(4200000) table dst_classes {
        key = { flow.family : exact; flow.dst : lpm; }
        actions = { set_dst_class; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 500000;
    }

    action set_src_class(bit<64> since, class_t before, class_t after) {
        walk.src_class = (bit<64>) version.epoch >= since ? after : before;
    }

    @elastic(4200000) table src_classes {
        key = { flow.family : exact; flow.src : lpm; }
        actions = { set_src_class; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 500000;
    }

    action set_context(class_t context) {
        walk.context = context;
    }

    // A combination of marks that the compiler did not foresee is for the controller to judge.
    action no_context() {
        walk.groups = 0;
        walk.verdict = AS_VERDICT(({ evaluate = true, ... }));
    }

    table contexts {
        key = { walk.copy : exact; walk.marks : exact; }
        actions = { set_context; @defaultonly no_context; }
        const default_action = no_context;
        size = 16384;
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

    action inherit(verdict_bits_t sticky) {
        walk.verdict = walk.verdict | sticky & ~walk.replaces;
    }

    action unforeseen() {
        walk.verdict = walk.verdict | pack_verdict({ setup = { needs_always = true, ... }, ... });
    }

    // What a combination of marks adds to the policy of a packet that passes.
    table effects {
        key = { walk.copy : exact; walk.marks : exact; }
        actions = { inherit; @defaultonly unforeseen; }
        const default_action = unforeseen;
        size = 16384;
    }

    apply {
        // Cleared here, it need not be cleared for the packets that have a state.
        walk = { ... };
        version = unpack_version(version_bits);
        walk.bank = (bit<8>) version.bank;
        walk.copy = (bit<8>) (version.bank ++ version.phase);
        plan.apply();
        if (walk.parts.by_dst || walk.parts.by_src || walk.parts.by_service) {
            if (walk.parts.by_dst) { by_dst.apply(); }
            if (walk.parts.by_src) { by_src.apply(); }
            if (walk.parts.by_service) {
                walk.service = SERVICE(flow);
                by_service.apply();
            }
        }
        if (walk.parts.dst_class || walk.parts.src_class || walk.parts.marks) {
            if (walk.parts.dst_class) { dst_classes.apply(); }
            if (walk.parts.src_class) { src_classes.apply(); }
            if (walk.parts.marks) {
                walk.context = tag;
                marks.apply(flow, iface, received_on, walk.copy, walk);
                walk.marks = walk.possible;
                if (walk.parts.context) { contexts.apply(); }
            }
        }
        if (walk.groups != 0) {
            walk.rank = ~32w0;
            if (WANTS(walk, 0)) { group0.apply(flow, iface, received_on, shelves_group0(walk.shelves) | walk.copy, walk); }
            if (HAS(walk.groups, 0x0e)) {
                if (WANTS(walk, 1)) { group1.apply(flow, iface, received_on, shelves_group1(walk.shelves) | walk.copy, walk); }
                if (WANTS(walk, 2)) { group2.apply(flow, iface, received_on, shelves_group2(walk.shelves) | walk.copy, walk); }
                if (WANTS(walk, 3)) { group3.apply(flow, iface, received_on, shelves_group3(walk.shelves) | walk.copy, walk); }
            }
            if (HAS(walk.groups, 0xf0)) {
                if (WANTS(walk, 4)) { group4.apply(flow, iface, received_on, shelves_group4(walk.shelves) | walk.copy, walk); }
                if (WANTS(walk, 5)) { group5.apply(flow, iface, received_on, shelves_group5(walk.shelves) | walk.copy, walk); }
                if (WANTS(walk, 6)) { group6.apply(flow, iface, received_on, shelves_group6(walk.shelves) | walk.copy, walk); }
                if (WANTS(walk, 7)) { group7.apply(flow, iface, received_on, shelves_group7(walk.shelves) | walk.copy, walk); }
            }
            if (walk.parts.patch) { patch.apply(flow, iface, received_on, walk.copy, walk); }
        }
        if (walk.parts.marks && walk.marks != 0 && policy_pass(verdict_policy(walk.verdict))) {
            if (walk.cut != 0) { cuts.apply(); }
            effects.apply();
        }

        verdict_t verdict = unpack_verdict(walk.verdict);
        policy = verdict.policy;
        setup = verdict.setup;
        bool needs = setup.needs_always || setup.needs_if_state || setup.needs_if_tcp_state;
        if ((needs || setup.forces_state || tag != 0 || flow.kind >= FlowKind.ERROR) && policy.pass) {
            if (tag != 0 && policy.tag == 0) {
                policy.tag = tag;
            }
            if (flow.kind >= FlowKind.ERROR) {
                policy.state = false;
            } else if (setup.forces_state && !policy.state) {
                policy.state = true;
                policy.bound = setup.forces_bound;
            }
            if (needs) {
                if (setup.needs_always || (policy.state && (setup.needs_if_state || flow.proto == Proto.TCP))) {
                    policy = { evaluate = true, urgent = policy.urgent, ... };
                }
            }
        }
    }
}
