// The sessions' records, one in each slot. Only ingress touches registers, and it takes one packet at a time.

register<ends_bits_t>(SLOTS) slot_ends;
register<info_bits_t>(SLOTS) slot_infos;
register<live_bits_t>(SLOTS) slot_lives;

// `reassemble tcp`: the initiator's stamps_t, then the responder's.
const bit<8> STAMPS_BITS = STAMPS_BYTES * 8;
register<bit<(2 * STAMPS_BYTES * 8)>>(SLOTS) slot_stamps;

register<settings_bits_t>(1) settings;
register<bit<256>>(1) punt_credit;

control Read(in slot_t slot, inout record_t record) {
    apply {
        slot_ends.read(record.ends, slot);
        slot_infos.read(record.info, slot);
        slot_lives.read(record.live, slot);
    }
}

// The key that the replies to a packet have, if they come by a link.
key_t reversed(in key_t key) {
    bool asks = (key.proto == Proto.ICMP || key.proto == Proto.ICMP6) && key.kind == FlowKind.PLAIN;
    return { 0, key.family, key.proto, asks ? FlowKind.ANSWER : FlowKind.PLAIN, key.dst, key.dport, key.src, key.sport };
}
