// Gives a frame the class of Linux's qdisc that stands for its queue, or else for its `set prio`. Linux does the shaping.
// controller/queues.py fills the tables. Without an entry, a frame takes its device's default queue.

control Classify(in metadata_t meta, inout standard_metadata_t std) {
    queues_t queues;
    bit<7>   prio;

    action enqueue(bit<32> usual, bit<32> quick) {
        LINUX_PRIORITY(std) = IS_QUICK(meta) ? quick : usual;
    }

    table queue_classes {
        key = { meta.out_iface: exact; queues: exact; }
        actions = { enqueue; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    action rank(bit<32> priority) {
        LINUX_PRIORITY(std) = priority;
    }

    // The key is one higher than the priority, and 0 for a packet that no rule has given one.
    table prio_classes {
        key = { meta.out_iface: exact; prio: exact; }
        actions = { rank; NoAction; }
        const default_action = NoAction;
        size = 4096;
    }

    apply {
        if (LINUX_PRIORITY(std) == 0) {
            queues = QUEUES(meta);
            if (queue_classes.apply().miss) {
                prio = PRIO_UP(meta);
                prio_classes.apply();
            }
        }
    }
}
