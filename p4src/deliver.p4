// Sends the packet on, to the controller, or nowhere.

// Indexed by kind * 2, plus 1 if refused.
counter(32, CounterType.packets) punts;

// The last of a kind's credit is kept for modest senders: a station on a link or, behind a busy station such as
// a router, a source address. So a flood may use all that is spare, and still can't shut anyone else out.
// Senders share 64 meters of each sort, for each kind of punt and interface id modulo 8.
meter(16 * 8 * 128, MeterType.packets) source_meters;
// Each sort has a rate of its own on each interface, because one station can make up any number of sources.
meter(16 * 256 * 2, MeterType.packets) interface_meters;

control Admit(in metadata_t meta, in mac_t station, in punt_kind_t kind, in bit<32> length, out bool admitted) {
    apply {
        bit<256> credit;
        punt_credit.read(credit, 0);
        bit<16> left = (bit<16>) (credit >> (kind << 4));

        // The sender goes first, so that its excess does not spend what its neighbors share.
        bit<32> sender;
        bit<2> color;
        hash(sender, HashAlgorithm.crc32, (bit<32>) (kind ++ meta.in_iface[2:0] ++ 7w0), { station }, 32w64);
        source_meters.execute_meter(sender, color);
        // Even a flood has a few packets within its station's rate. Far fewer are green.
        bit<16> kept = color == V1MODEL_METER_COLOR_GREEN ? 0 : QUIET_CREDIT;
        bool busy = color == V1MODEL_METER_COLOR_RED;
        if (busy) {
            hash(sender, HashAlgorithm.crc32, (bit<32>) (kind ++ meta.in_iface[2:0] ++ 7w64), { station, meta.flow.src }, 32w64);
            source_meters.execute_meter(sender, color);
        }
        if (color != V1MODEL_METER_COLOR_RED) {
            interface_meters.execute_meter((bit<32>) (kind ++ meta.in_iface ++ (bit<1>) busy), color);
        } else if (kind == PUNT_NEIGHBOR) {
            // Nobody needs so many answers, and on BMv2 their bursts would push others' out of a queue.
            left = 0;
        }
        admitted = left > RESERVED_CREDIT || (left > kept && color != V1MODEL_METER_COLOR_RED);
        if (admitted) {
            bit<16> cost = 1 + (bit<16>) ((length + PUNT_BYTES) >> 8);
            punt_credit.write(0, credit - ((bit<256>) (cost < left ? cost : left) << (kind << 4)));
        }
        punts.count((bit<32>) (kind ++ (bit<1>) (!admitted)));
    }
}

control Deliver(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Account() account;
    Admit()   admit_log;
    Admit()   admit_punt;
    Resolve() resolve;

    apply {
        bool settled = meta.punt == PUNT_NONE || meta.punt == PUNT_REPLY;
        if (GOING) {
            if (std.egress_spec == CPU_PORT) {
                meta.punt = PUNT_LOCAL;
            } else if (meta.ip_length > meta.route.mtu || FRAGMENT_SIZE != 0) {
                meta.punt = PUNT_TRANSMIT;
            } else {
                resolve.apply(hdr, meta);
            }
        } else if (DECIDED && (meta.punt == PUNT_EVALUATE || meta.punt == PUNT_URGENT)) {
            // Never ask twice.
            meta.reason = REASON_STATE_INSERT;
            meta.punt = PUNT_NONE;
        }

        if (settled) {
            account.apply(meta, std.packet_length);
        }

        bool admitted = false;
        if (meta.punt != PUNT_NONE) {
            admit_punt.apply(meta, hdr.ethernet.src, meta.punt, std.packet_length, admitted);
            if (admitted) {
                hdr.punt = {
                    meta.punt, meta.reason, meta.in_iface, meta.out_iface, meta.inject_flags | meta.ruleset.bank,
                    (bit<8>) meta.session.reverse, FRAGMENT_SIZE, meta.session.status, meta.session.slot,
                    meta.session.generation, meta.now, meta.route.next_hop, meta.inbound, meta.outbound
                };
                std.egress_spec = CPU_PORT;
            } else if (meta.reason == REASON_NONE) {
                meta.reason = REASON_CONGESTION;
            }
        }
        if (meta.reason != REASON_NONE) {
            drops.count((bit<32>) meta.reason);
            if (!admitted) {
                mark_to_drop(std);
            }
        }
        if (settled && HAS(meta.inbound | meta.outbound, POLICY_LOG)) {
            admit_log.apply(meta, hdr.ethernet.src, PUNT_LOG, std.packet_length, admitted);
            if (admitted) {
                meta.logged = meta.reason ++ meta.in_iface ++ meta.out_iface ++ meta.now ++ meta.inbound ++ meta.outbound;
                clone_preserving_field_list(CloneType.I2E, LOG_SESSION, 1);
            }
        }
        if (hdr.inject.isValid()) {
            hdr.inject.setInvalid();
        }
    }
}

// The only copies are for the log. A copy is the packet as it arrived, with `meta.logged`.
control LabelCopies(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.instance_type != 0) {
            hdr.inject.setInvalid();
            hdr.punt = {
                PUNT_LOG, meta.logged[327:320], meta.logged[319:312], meta.logged[311:304], 0, 0, 0, SLOT_NONE, 0, 0,
                meta.logged[303:256], 0, meta.logged[255:128], meta.logged[127:0]
            };
        }
    }
}
