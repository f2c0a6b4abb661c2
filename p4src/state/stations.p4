// What the bridges have learned. A live entry is never replaced, so a flood of made-up addresses pushes no host out.

const int LEARNED_BITS = LEARNED_BYTES * 8;
typedef bit<512> stations_t;   // a bucket of four

register<stations_t>(STATION_BUCKETS) stations;

#define ENTRY(bucket, number) ((learned_bits_t) (bucket >> number * LEARNED_BITS))

// The hash is that of state/index.p4, so nobody can aim at a bucket.
action read_stations(in station_bits_t station, out bit<32> index, out stations_t bucket) {
    bit<320> secret;
    index_secret.read(secret, 0);
    index = (bit<32>) ((bit<128>) station * (bit<128>) secret >> 96) & STATION_BUCKETS - 1;
    stations.read(bucket, index);
}

control TryStation(in learned_bits_t entry, in station_bits_t station, in time_t now, inout iface_t member) {
    apply {
        if (learned_station(entry) == station && learned_until(entry) > now) {
            member = learned_member(entry);
        }
    }
}

control FindStation(in station_bits_t station, in time_t now, out iface_t member) {
    apply {
        bit<32> index;
        stations_t bucket;
        read_stations(station, index, bucket);
        member = IFACE_NONE;
        TryStation.apply(ENTRY(bucket, 0), station, now, member);
        TryStation.apply(ENTRY(bucket, 1), station, now, member);
        TryStation.apply(ENTRY(bucket, 2), station, now, member);
        TryStation.apply(ENTRY(bucket, 3), station, now, member);
    }
}

// The search for an entry to write. Each is a mask of one entry, or 0.
struct room_t {
    stations_t own;
    stations_t free;
    bit<8>     fellows;   // the live entries of the same member
}

control TryRoom(in learned_bits_t entry, in learned_bits_t new, in time_t now, inout room_t room)(int number) {
    apply {
        stations_t mask = (stations_t) ~(learned_bits_t) 0 << number * LEARNED_BITS;
        if (learned_station(entry) == learned_station(new)) {
            room.own = mask;
        } else if (learned_until(entry) <= now) {
            room.free = mask;
        } else if (learned_member(entry) == learned_member(new)) {
            room.fellows = room.fellows + 1;
        }
    }
}

// No member fills a bucket alone, so the others' new hosts find room during its flood.
control Learn(in station_t station, in iface_t member, in time_t now) {
    TryRoom(0) first;
    TryRoom(1) second;
    TryRoom(2) third;
    TryRoom(3) fourth;

    apply {
        learned_t learned = { station, member, now + STATION_LIFE };
        learned_bits_t new = pack_learned(learned);
        bit<32> index;
        stations_t bucket;
        read_stations(learned_station(new), index, bucket);
        room_t room = { ... };
        first.apply(ENTRY(bucket, 0), new, now, room);
        second.apply(ENTRY(bucket, 1), new, now, room);
        third.apply(ENTRY(bucket, 2), new, now, room);
        fourth.apply(ENTRY(bucket, 3), new, now, room);
        if (room.own == 0 && room.fellows < 3) {
            room.own = room.free;
        }
        stations.write(index, bucket & ~room.own | (new ++ new ++ new ++ new) & room.own);
    }
}
