// Sends the packet on, to the controller, or nowhere.

control Deliver(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Account()    account;
    Admit()      admit_log;
    Admit()      admit_punt;
    Resolve()    resolve;
    Neighborly() neighborly;
    EtherRules() ether_out;
    Classify()   classify;
    Duplicate()  duplicate;

    apply {
        bool settled = meta.punt == Kind.NONE || meta.punt == Kind.REPLY;
        if (GOING(meta)) {
            if (std.egress_spec == CPU_PORT) {
                meta.punt = Kind.LOCAL;
            } else if (EXCEEDS_MTU(meta, std) || meta.injection.fragment_size != 0) {
                meta.punt = Kind.TRANSMIT;
            } else if (!meta.route.relayed) {
                resolve.apply(hdr, meta);
            }
        } else if (hdr.transmit.isValid()) {
            meta.out_iface = hdr.transmit.body.iface;
            meta.crossing.tag = hdr.transmit.body.tag;
            meta.punt = Kind.NONE;
            std.egress_spec = (bit<9>) hdr.transmit.body.port;
            LINUX_PRIORITY(std) = hdr.transmit.body.priority;
            hdr.transmit.setInvalid();
        } else if (meta.punt == Kind.NEIGHBOR) {
            neighborly.apply(hdr, meta, std);
        } else if (meta.injection.flags.decided && (meta.punt == Kind.EVALUATE || meta.punt == Kind.URGENT)) {
            // Never ask twice.
            meta.reason = Reason.STATE_INSERT;
            meta.punt = Kind.NONE;
        }

        if (meta.ruleset.options.ether_out || meta.ruleset.options.queues || meta.ruleset.options.copies) {
            if (meta.ruleset.options.ether_out && GOING(meta)) {
                ether_verdict_t verdict;
                bit<16> tag = meta.outbound.tag != 0 ? meta.outbound.tag : TAG(meta);
                bit<32> prefix = hdr.inject.isValid() ? (bit<32>) INJECTION_BYTES : (bit<32>) TRANSMIT_BYTES;
                ether_out.apply(hdr, meta, meta.out_iface, tag, 1, std.ingress_port == CPU_PORT ? prefix : 0, verdict);
                meta.edits.queues = verdict.queues != 0 ? verdict.queues : meta.edits.queues;
            }
            if (meta.reason == Reason.NONE) {
                classify.apply(meta, std);
                if (settled) {
                    duplicate.apply(hdr, meta, std);
                }
            }
        }

        if (settled) {
            account.apply(meta, std);
        }

        bool admitted = false;
        if (meta.punt != Kind.NONE) {
            admit_punt.apply(meta, hdr.ethernet.src, meta.punt, std, admitted);
            if (admitted) {
                hdr.punt = { pack_punt_header({
                    kind = meta.punt, reason = meta.reason, in_iface = meta.in_iface, out_iface = meta.out_iface,
                    bank = (bit<8>) (bit<1>) meta.ruleset.options.bank, inject_flags = meta.injection.flags,
                    fragment_size = meta.injection.fragment_size, lookup = meta.session.lookup,
                    reverse = (bit<8>) (bit<1>) meta.session.reverse, slot = meta.session.slot,
                    generation = meta.session.info.generation, now = meta.now, next_hop = meta.route.next_hop,
                    inbound = meta.inbound, outbound = meta.outbound, crossing = meta.crossing,
                    next_seq = meta.session.dst.seqlo + meta.edits.ack_offset, next_ack = meta.session.src.seqlo,
                    mtu = meta.route.mtu, priority = LINUX_PRIORITY(std)
                }) };
                std.egress_spec = CPU_PORT;
            } else if (meta.reason == Reason.NONE) {
                meta.reason = Reason.CONGESTION;
            }
        }
        if (meta.reason != Reason.NONE) {
            drops.count((bit<32>) (bit<8>) meta.reason);
            if (!admitted) {
                mark_to_drop(std);
            }
        }
        if (settled && (meta.inbound.log || meta.outbound.log)) {
            admit_log.apply(meta, hdr.ethernet.src, Kind.LOG, std, admitted);
            if (admitted) {
                meta.logged = pack_punt_header({
                    kind = Kind.LOG, reason = meta.reason, in_iface = meta.in_iface, out_iface = meta.out_iface,
                    now = meta.now, inbound = meta.inbound, outbound = meta.outbound, ...
                });
                clone_preserving_field_list(CloneType.I2E, LOG_SESSION, (bit<8>) FieldList.LOG);
            }
        }
        if (hdr.inject.isValid()) {
            hdr.inject.setInvalid();
        }
    }
}
