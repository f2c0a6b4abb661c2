// While the host routes a packet, its tag, its queues and the interface that it came in on wait here for the outbound pass.
// A packet with no note is the host's own.

const bit<32> NOTES     = 131072;
const time_t  NOTE_LIFE = 4000000;   // longer than Linux holds a packet for a neighbor

register<note_bits_t>(NOTES) notes;

control FindNote(in flow_t flow, out bit<32> place, out bit<32> mark, out note_t note) {
    apply {
        key_t key = { 0, flow.family, flow.proto, FlowKind.PLAIN, flow.src, flow.sport, flow.dst, flow.dport };
        bit<64> product;
        multiply(pack_key(key), product);
        product = MIXED(product);
        place = (bit<32>) (product >> 40) & NOTES - 1;
        mark = (bit<32>) product | 1;
        note_bits_t bits;
        notes.read(bits, place);
        note = unpack_note(bits);
    }
}

control WriteNote(in metadata_t meta) {
    apply {
        if (!meta.route.noted || !GOING(meta)) {
            return;
        }
        bit<32> place;
        bit<32> mark;
        note_t note;
        FindNote.apply(meta.flow, place, mark, note);
        if (note.good_until <= meta.now || note.unread == 0) {
            note.unread = 0;
        } else if (note.mark != mark || note.received != meta.in_iface || note.tag != TAG(meta)) {
            note.doubt_until = note.good_until;
            note.unread = 0;
            // Two packets with one tuple can't be told apart, so neither finds a note.
            mark = note.mark == mark ? 0 : mark;
        }
        bit<8> unread = note.unread + (bit<8>) (bit<1>) (note.unread != 255);
        note_t new = {
            mark, meta.in_iface, TAG(meta), QUEUES(meta), PRIO_UP(meta), unread, meta.now + NOTE_LIFE, note.doubt_until
        };
        notes.write(place, pack_note(new));
    }
}

control ReadNote(inout metadata_t meta) {
    apply {
        if (!meta.ruleset.options.notes || !FROM_HOST(meta) || !GOING(meta) || meta.injection.flags.decided) {
            return;
        }
        bit<32> place;
        bit<32> mark;
        note_t note;
        FindNote.apply(meta.flow, place, mark, note);
        if (note.mark == mark && note.good_until > meta.now) {
            meta.crossing.received = note.received;
            meta.crossing.tag = note.tag;
            meta.crossing.queues = note.queues;
            meta.crossing.prio = note.prio;
            note.unread = note.unread - (bit<8>) (bit<1>) (note.unread != 0);
            notes.write(place, pack_note(note));
        } else if (note.doubt_until > meta.now && meta.ruleset.options.strict_notes) {
            // The lost note may have been this packet's.
            meta.reason = Reason.CONGESTION;
        }
    }
}
