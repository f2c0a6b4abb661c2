// A P4 counter adds up whole frames, and pf counts IP packets. The controller takes off the Ethernet headers.
// What else a frame had (a VLAN tag, padding, the controller's own header) is added up here, for it to take off too.

// A place for each cell of the counters `rules`, `addresses` and `traffic`.
// Four places of 64 bits lie in one register cell.
const bit<32> FRAMING_CELLS = (FRAMING_OF_TRAFFIC + 2048) >> 2;
register<bit<256>>(FRAMING_CELLS) framing;

control CountFraming(in bit<32> place, in bit<32> bytes) {
    apply {
        if (bytes != 0) {
            bit<256> four;
            framing.read(four, place >> 2);
            framing.write(place >> 2, four + ((bit<256>) bytes << (bit<8>) (place << 6)));
        }
    }
}
