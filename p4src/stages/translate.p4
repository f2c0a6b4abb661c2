// Picks a new flow's addresses and ports, from the pools that the controller has allocated.
// compiler/tables/pools.py fills the tables. A pool that is not there is the controller's to choose from.

// For round-robin: the next place in each rule's nat pool, and in its rdr pool.
register<bit<64>>(2 * RULE_IDS) turns;

// A share of a length, out of 2**64.
#define PART_OF(length, share) ((bit<64>) ((bit<136>) (share) * (bit<136>) (length) >> 64))

const address_t UPPER_HALF = ~64w0 ++ 64w0;

// An IPv4 address where an IPv6 one embeds it, or the other way. RFC 6052 skips the first byte of the lower half.
address_t converted(in address_t address, in Family family, in bit<8> embedding) {
    if (family == Family.INET) {
        return (address & UPPER_HALF | address << 8 & ~UPPER_HALF) << embedding & (~32w0 ++ 96w0);
    }
    return address >> embedding & UPPER_HALF | (address >> embedding & ~UPPER_HALF) >> 8;
}

control ChooseAddress(in metadata_t meta, in rule_t rule, in bit<1> rdr, inout address_t address, out pool_t pool) {
    bit<8>  copy;
    bit<64> place;

    action allocated(pool_bits_t bits) {
        pool = unpack_pool(bits);
    }

    table pools {
        key = { copy : exact; rule : exact; meta.flow.family : exact; }
        actions = { allocated; @defaultonly NoAction; }
        const default_action = NoAction;
        size = 4 * 16384;
    }

    // One address with a weight has many places, and no bits in `varying`.
    action member(address_t first, bit<64> first_place, bit<64> varying) {
        address_t offset = (address_t) (place - first_place & varying);
        address = first + ((pool.family != Family.NONE ? pool.family : meta.flow.family) == Family.INET ? offset << 96 : offset);
    }

    action stray() {
        pool.choice = Choice.ASK;
    }

    table members {
        key = { copy : exact; rule : exact; meta.flow.family : exact; place : lpm; }
        actions = { member; @defaultonly stray; }
        const default_action = stray;
        size = 4 * 16384;
    }

    apply {
        pool = { ... };
        settings_bits_t setting;
        settings.read(setting, 0);
        // A session that is to gain a translation must be started anew, which the controller does.
        if (meta.session.lookup != Lookup.FOUND && settings_ask(setting) == 0) {
            copy = (bit<8>) (version_bank(meta.ruleset.version) ++ version_phase(meta.ruleset.version));
            pools.apply();
        }
        if (rdr == 1 && pool.family != Family.NONE) {
            address = converted(address, pool.family, pool.embedding);
        }
        if (pool.choice == Choice.FIXED) {
            address = pool.address | address & pool.kept;
        } else if (pool.choice > Choice.FIXED) {
            if (pool.choice == Choice.TURN) {
                turns.read(place, (bit<32>) (rule ++ rdr));
                place = (bit<72>) place < pool.length ? place : 0;
                turns.write((bit<32>) (rule ++ rdr), place + 1);
            } else if (pool.choice == Choice.RANDOM) {
                Draw.apply(place);
                place = PART_OF(pool.length, place);
            } else {
                place = (bit<64>) ((bit<192>) meta.flow.src * (pool.key == 0 ? settings_hash_key(setting) : pool.key) >> 128);
                place = PART_OF(pool.length, MIXED(place));
            }
            members.apply();
        }
    }
}

// A walk through a range of ports.
struct ports_t {
    bit<32> count;
    bit<32> step;
    bit<32> offset;
    bool    taken;
}

// `reply` is the replies' key with the range's first port, and that port is the end of a key.
control NextIfTaken(in key_bits_t reply, inout ports_t ports) {
    apply {
        if (ports.taken) {
            Taken.apply(reply + (key_bits_t) ports.offset, ports.taken);
            if (ports.taken) {
                ports.offset = ports.offset + ports.step;
                ports.offset = ports.offset < ports.count ? ports.offset : ports.offset - ports.count;
            }
        }
    }
}

// A port need only be free towards the one remote address and port. Start tests the last of these tries.
const bit<32> PORT_TRIES = 8;

control ChoosePort(in bit<16> first, in bit<32> count, in bool to_host, inout key_t key) {
    bit<64> drawn;
    ports_t ports;
    key_bits_t reply;

    action begin() {
        bit<32> step = 1 + (bit<32>) ((drawn & 0xffffffff) * (bit<64>) (count - 1) >> 32);
        ports = { count, count > PORT_TRIES ? step : 1, (bit<32>) ((drawn >> 32) * (bit<64>) count >> 32), true };
        key.sport = first;
        key_t answer = reversed(key);
        answer.hosted = (bit<8>) (bit<1>) to_host;
        reply = pack_key(answer);
    }

    apply {
        Draw.apply(drawn);
        begin();
        NextIfTaken.apply(reply, ports);
        if (ports.taken) {
            NextIfTaken.apply(reply, ports);
            NextIfTaken.apply(reply, ports);
            NextIfTaken.apply(reply, ports);
            NextIfTaken.apply(reply, ports);
            NextIfTaken.apply(reply, ports);
            NextIfTaken.apply(reply, ports);
        }
        key.sport = first + (bit<16>) ports.offset;
    }
}

#define IS_QUERY(flow) (flow.proto == Proto.ICMP6 ? flow.icmp_type == Icmp.ECHO6 : flow.proto == Proto.ICMP \
    && (flow.icmp_type == Icmp.ECHO || flow.icmp_type == Icmp.TIMESTAMP || flow.icmp_type == Icmp.INFO || flow.icmp_type == Icmp.MASK))

// Rewrite is to give the packet this tuple, if its pool had one.
control Adopt(inout metadata_t meta, in Choice choice, in key_t key, inout bool translates) {
    apply {
        key_t before = LEAVING(meta);
        if (choice == Choice.ASK) {
            meta.punt = ASK(meta);
        } else if (choice == Choice.EMPTY) {
            meta.reason = Reason.TRANSLATE;
        } else if (key != before) {
            translates = true;
            meta.opening.middle = before;
            meta.translated = true;
            meta.translation = key;
        }
    }
}

#define HAS_PORTS(flow) (flow.proto == Proto.TCP || flow.proto == Proto.UDP)

control Redirect(inout metadata_t meta, in rule_t rule, inout bool translates) {
    ChooseAddress() address;

    apply {
        key_t key = LEAVING(meta);
        pool_t pool;
        address.apply(meta, rule, 1, key.dst, pool);
        if (pool.ports != 0 && HAS_PORTS(meta.flow)) {
            bit<32> shifted = (bit<32>) key.dport + (bit<32>) pool.port_shift;
            hash(key.dport, HashAlgorithm.identity, pool.first_port, { shifted }, pool.ports);
        }
        if (pool.family != Family.NONE) {
            key.family = pool.family;
            meta.route.family = pool.family;
            // In IPv6 all but IGMP would be headers, with a protocol behind them that no rule has seen.
            if (key.proto == Proto.HOPOPTS || key.proto == Proto.IGMP || key.proto == Proto.ROUTING
                || key.proto == Proto.FRAGMENT || key.proto == Proto.DSTOPTS) {
                pool.choice = Choice.EMPTY;
            }
            if (key.proto == Proto.ICMP || key.proto == Proto.ICMP6) {
                bool inet = pool.family == Family.INET;
                // Of all that starts a state, only an echo request has a counterpart.
                pool.choice = meta.flow.icmp_type == (inet ? Icmp.ECHO6 : Icmp.ECHO) ? pool.choice : Choice.EMPTY;
                key.proto = inet ? Proto.ICMP : Proto.ICMP6;
                key.dport = inet ? PORT(Icmp.ECHO) : PORT(Icmp.ECHO6);
            }
        }
        Adopt.apply(meta, pool.choice, key, translates);
    }
}

control Nat(inout metadata_t meta, in rule_t rule, in bool to_host, inout bool translates) {
    ChooseAddress() address;

    apply {
        key_t key = LEAVING(meta);
        pool_t pool;
        address.apply(meta, rule, 0, key.src, pool);
        if (pool.asks_for_udp != 0 && meta.flow.proto == Proto.UDP) {
            pool.choice = Choice.ASK;
        } else if ((pool.ports != 0 && HAS_PORTS(meta.flow)) || (pool.new_ids != 0 && IS_QUERY(meta.flow))) {
            ChoosePort.apply(HAS_PORTS(meta.flow) ? pool.first_port : 1, HAS_PORTS(meta.flow) ? pool.ports : 65535, to_host, key);
            meta.opening.drew_port = true;
        }
        Adopt.apply(meta, pool.choice, key, translates);
    }
}
