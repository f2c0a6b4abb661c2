// Whether a frame may go to the controller.

// Indexed by kind * 2, plus 1 if refused.
counter(32, CounterType.packets) punts;

// The last of a kind's credit is kept for modest senders: a station on a link or, behind a busy station such as
// a router, a source address. So a flood may use all that is spare, and still can't shut anyone else out.
// Senders share 64 meters of each sort, for each kind of punt and interface id modulo 8.
meter(16 * 8 * 128, MeterType.packets) source_meters;
// Each sort has a rate of its own on each interface, because one station can make up any number of sources.
meter(16 * 256 * 2, MeterType.packets) interface_meters;

control Admit(in metadata_t meta, in mac_t station, in Kind punt, in standard_metadata_t std, out bool admitted) {
    apply {
        bit<8> kind = punt;
        bit<256> credit;
        punt_credit.read(credit, 0);
        bit<16> left = (bit<16>) (credit >> (kind << 4));

        // The sender goes first, so that its excess does not spend what its neighbors share.
        bit<32> sender;
        bit<2> color;
        hash(sender, HashAlgorithm.crc32, (bit<32>) (kind ++ (bit<3>) meta.in_iface ++ 7w0), { station }, 32w64);
        source_meters.execute_meter(sender, color);
        // Even a flood has a few packets within its station's rate. Far fewer are green.
        bit<16> kept = color == V1MODEL_METER_COLOR_GREEN ? 0 : QUIET_CREDIT;
        bool busy = color == V1MODEL_METER_COLOR_RED;
        if (busy) {
            hash(sender, HashAlgorithm.crc32, (bit<32>) (kind ++ (bit<3>) meta.in_iface ++ 7w64), { station, meta.flow.src }, 32w64);
            source_meters.execute_meter(sender, color);
        }
        if (color != V1MODEL_METER_COLOR_RED) {
            interface_meters.execute_meter((bit<32>) (kind ++ meta.in_iface ++ (bit<1>) busy), color);
        } else if (punt == Kind.NEIGHBOR) {
            // Nobody needs so many answers, and on BMv2 their bursts would push others' out of a queue.
            left = 0;
        }
        admitted = left > RESERVED_CREDIT || (left > kept && color != V1MODEL_METER_COLOR_RED);
        if (admitted) {
            bit<16> cost = 1 + (bit<16>) ((std.packet_length - (bit<32>) MORE_PAYLOAD(std) + PUNT_HEADER_BYTES) >> 8);
            // Each segment becomes a punt. Only the first may draw on the reserve, or one super-packet would empty it.
            if (MORE_SEGMENTS(std) != 0 && left > RESERVED_CREDIT + cost) {
                bit<32> whole = (bit<32>) cost * (1 + (bit<32>) MORE_SEGMENTS(std));
                bit<16> spare = left - RESERVED_CREDIT;
                cost = whole < (bit<32>) spare ? (bit<16>) whole : spare;
            }
            punt_credit.write(0, credit - ((bit<256>) (cost < left ? cost : left) << (kind << 4)));
        }
        punts.count((bit<32>) (kind ++ (bit<1>) (!admitted)));
    }
}
