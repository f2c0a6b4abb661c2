// ARP and neighbor discovery. They are the host's where it has a side of the link, and otherwise the controller's.
// While that is away, the switch answers for the firewall's addresses, so that its neighbors go on sending to it.

const bit<48> ARP_FOR_IPV4 = 0x000108000604;
const bit<16> ARP_REQUEST  = 1;
const bit<16> ARP_REPLY    = 2;
const bit<16> ROUTER_SOLICITED_OVERRIDE = 0xe000;
const bit<16> TARGET_MAC_OPTION         = 0x0201;

#define DISCOVERY_MUTABLE(hdr) (hdr.ipv6.src ++ hdr.ipv6.dst ++ (bit<8>) hdr.icmp.type ++ 8w0 ++ hdr.icmp.id)

// Whether the frame asks for a MAC address, and whether for one of the firewall's.
control Solicited(in headers_t hdr, in metadata_t meta, out bool asks, out bool ours) {
    Family    family;
    address_t target;

    // A bridge's addresses are listed under each of its members.
    table own_addresses {
        key = { meta.ruleset.options.bank: exact; meta.in_iface: exact; family: exact; target: exact; }
        actions = { NoAction; }
        size = 2 * 4096;
    }

    apply {
        family = Family.NONE;
        if (hdr.arp.isValid() && hdr.arp.kinds == ARP_FOR_IPV4 && hdr.arp.op == ARP_REQUEST) {
            family = Family.INET;
            target = hdr.arp.target ++ 96w0;
        } else if (hdr.solicited.isValid() && hdr.icmp.code == 0) {
            family = Family.INET6;
            target = hdr.solicited.target;
        }
        asks = family != Family.NONE;
        ours = false;
        if (asks && !HAS(hdr.ethernet.src, MAC_GROUP)) {
            ours = own_addresses.apply().hit;
        }
    }
}

control AnswerForUs(inout headers_t hdr, in mac_t mac) {
    apply {
        hdr.ethernet.dst = hdr.ethernet.src;
        hdr.ethernet.src = mac;
        if (hdr.arp.isValid()) {
            bit<32> target = hdr.arp.target;
            hdr.arp.op = ARP_REPLY;
            hdr.arp.target_mac = hdr.arp.sender_mac;
            hdr.arp.target = hdr.arp.sender;
            hdr.arp.sender_mac = mac;
            hdr.arp.sender = target;
        } else {
            bit<288> before = DISCOVERY_MUTABLE(hdr);
            bit<64> old_option = 0;
            bit<64> option = 0;
            if (hdr.link_option.isValid()) {
                old_option = hdr.link_option.type_and_size ++ hdr.link_option.mac;
                option = TARGET_MAC_OPTION ++ mac;
                hdr.link_option.type_and_size = TARGET_MAC_OPTION;
                hdr.link_option.mac = mac;
            }
            hdr.ipv6.dst = hdr.ipv6.src;
            hdr.ipv6.src = hdr.solicited.target;
            hdr.icmp.type = Icmp.NEIGHBOR_ADVERT;
            hdr.icmp.id = ROUTER_SOLICITED_OVERRIDE;
            hash(hdr.icmp.checksum, HashAlgorithm.csum16, 16w0,
                 PATCHED(hdr.icmp.checksum, before ++ old_option, DISCOVERY_MUTABLE(hdr) ++ option), 32w65536);
        }
    }
}

// Passes a frame on to the other members. The controller has those that tell it something about the bridge's link.
control Spread(in headers_t hdr, inout metadata_t meta, in bool asks) {
    apply {
        bool announces = hdr.arp.isValid() ? !asks || hdr.arp.sender == hdr.arp.target
                         : hdr.icmp.isValid() && (hdr.icmp.type == Icmp.NEIGHBOR_ADVERT || hdr.icmp.type == Icmp.LISTENER_QUERY);
        bool heard = announces && HAS(hdr.ethernet.dst, MAC_GROUP) && !hdr.vlan.isValid() && meta.route.src_mac != 0;
        if (meta.crossing.way != IFACE_NONE && !heard) {
            meta.punt = Kind.NONE;
        } else if (meta.ruleset.options.ether_out) {
            // Each member's rules must see it.
            meta.out_iface = meta.crossing.bridge;
        } else {
            clone(CloneType.I2E, FLOOD_SESSIONS + (bit<32>) meta.in_iface);
            meta.out_iface = IFACE_NONE;
            meta.punt = heard ? Kind.NEIGHBOR : Kind.NONE;
        }
    }
}

control Neighborly(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    Solicited() solicited;

    apply {
        if (PER_LINK(meta)) {
            meta.out_iface = meta.in_iface == IFACE_SELF ? meta.crossing.link : IFACE_SELF;
            std.egress_spec = OTHER_SIDE(meta);
            meta.punt = Kind.NONE;
            return;
        }
        bool asks;
        bool ours;
        solicited.apply(hdr, meta, asks, ours);
        if (meta.crossing.bridged != 0 && !(ours && HAS(hdr.ethernet.dst, MAC_GROUP) && !hdr.vlan.isValid())) {
            Spread.apply(hdr, meta, asks);
        } else {
            settings_bits_t setting;
            settings.read(setting, 0);
            meta.out_iface = IFACE_NONE;
            if (ours && settings_lease(setting) <= meta.now && (hdr.arp.isValid() || hdr.ipv6.src != 0)) {
                AnswerForUs.apply(hdr, meta.route.src_mac);
                meta.out_iface = meta.in_iface;
                std.egress_spec = std.ingress_port;
                meta.punt = Kind.NONE;
            }
        }
    }
}
