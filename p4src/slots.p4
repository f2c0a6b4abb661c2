// The state array and its bookkeeping. Only ingress touches these, and ingress is one thread.

register<key_t>(CACHE_SLOTS) slot_keys;
register<info_t>(SLOTS)      slot_infos;
register<live_t>(SLOTS)      slot_lives;

// `reassemble tcp`: the initiator's record, then the responder's. See stamps.p4.
register<bit<384>>(MANAGED_SLOTS) slot_stamps;

// A bit for each slot in use, so that a controller can find every session after a restart.
register<bit<256>>(SLOTS >> 8) slots_used;

// A ring of slots that the controller should read, because they were filled or their timeout class changed.
register<bit<32>>(NOTICES) notices;

register<bit<32>>(7) gauges;
const bit<32> GAUGE_STATES          = 0;
const bit<32> GAUGE_STATE_LIMIT     = 1;
const bit<32> GAUGE_NOTICES_WRITTEN = 2;
const bit<32> GAUGE_NOTICES_READ    = 3;
const bit<32> GAUGE_NOTICES_LOST    = 4;
const bit<32> GAUGE_SYNCOOKIES      = 5;
const bit<32> GAUGE_ORDINARY_LIMIT  = 6;
register<bit<64>>(1) state_inserts;

register<bit<256>>(1) punt_credit;

#define STATES_IN(info) ((bit<32>) (bit<1>) (info >> (128 + 105)) + (bit<32>) (bit<1>) (info >> 105))

// A key may lie in any of four neighboring slots of the cache. This finds the one that has it, or else an
// empty one, or else the one that it hashes to. `stored` is that slot's key.
control Place(in key_t key, out bit<32> slot, out key_t stored) {
    apply {
        bit<32> home;
        hash(home, HashAlgorithm.crc32, 32w0, { key }, CACHE_SLOTS);
        slot = home & (CACHE_SLOTS - 1);
        slot_keys.read(stored, slot);
        if (stored != key) {
            key_t second;
            key_t third;
            key_t fourth;
            slot_keys.read(second, (home ^ 1) & (CACHE_SLOTS - 1));
            slot_keys.read(third, (home ^ 2) & (CACHE_SLOTS - 1));
            slot_keys.read(fourth, (home ^ 3) & (CACHE_SLOTS - 1));
            bool here = second == key || third == key || fourth == key;
            if (here || (stored != 0 && (second == 0 || third == 0 || fourth == 0))) {
                stored = here ? key : 0;
                slot = slot ^ (second == stored ? 32w1 : (third == stored ? 32w2 : 32w3));
            }
        }
    }
}

// Swaps one record for another in the count of states and the map of used slots, unless that passes the limit.
control Recount(in bit<32> slot, in info_t before, in info_t after, out bool fits) {
    apply {
        bit<32> had = STATES_IN(before);
        bit<32> has = STATES_IN(after);
        bit<32> states;
        bit<32> limit;
        gauges.read(states, GAUGE_STATES);
        gauges.read(limit, HAS(INFO_NEAR(after) | INFO_FAR(after), POLICY_URGENT) ? GAUGE_STATE_LIMIT : GAUGE_ORDINARY_LIMIT);
        states = states - had + has;
        fits = has <= had || states <= limit;
        if (fits) {
            gauges.write(GAUGE_STATES, states);
            if (INFO_GENERATION(before) != INFO_GENERATION(after)) {
                had = 0;
            }
            if (has > had) {
                bit<64> inserts;
                state_inserts.read(inserts, 0);
                state_inserts.write(0, inserts + (bit<64>) (has - had));
            }
            bit<256> used;
            slots_used.read(used, slot >> 8);
            used = used & ~(256w1 << slot[7:0]) | (bit<256>) (bit<1>) (has != 0) << slot[7:0];
            slots_used.write(slot >> 8, used);
        }
    }
}
