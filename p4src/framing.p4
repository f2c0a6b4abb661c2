// A P4 counter adds up whole frames, and pf counts IP packets. The controller takes off the Ethernet headers.
// What else a frame had (a VLAN tag, padding, the controller's own header) is added up here, for it to take off too.

// A place for each cell of the counters `rules`, `addresses` and `traffic`, in that order.
const bit<32> FRAMING_OF_RULES     = 0;
const bit<32> FRAMING_OF_ADDRESSES = 2 * RULE_IDS;
const bit<32> FRAMING_OF_TRAFFIC   = FRAMING_OF_ADDRESSES + 4 * 65536;

// Four places of 64 bits in each, so that one command reads four.
register<bit<256>>((FRAMING_OF_TRAFFIC + 2048) >> 2) framing;

action count_framing(in bit<32> place, in bit<32> bytes) {
    bit<256> four;
    framing.read(four, place >> 2);
    framing.write(place >> 2, four + ((bit<256>) bytes << (place[1:0] ++ 6w0)));
}
