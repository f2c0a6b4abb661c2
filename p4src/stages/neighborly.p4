// ARP and neighbor discovery. They are the host's where it has a side of the link, and otherwise the controller's.
// While that is away, the switch answers for the firewall's addresses, so that its neighbors go on sending to it.

const bit<48> ARP_FOR_IPV4 = 0x000108000604;
const bit<16> ARP_REQUEST  = 1;
const bit<16> ARP_REPLY    = 2;
const bit<16> ROUTER_SOLICITED_OVERRIDE = 0xe000;
const bit<16> TARGET_MAC_OPTION         = 0x0201;

#define DISCOVERY_MUTABLE(hdr) (hdr.ipv6.src ++ hdr.ipv6.dst ++ (bit<8>) hdr.icmp.type ++ 8w0 ++ hdr.icmp.id)

control AnswerForUs(inout headers_t hdr, in metadata_t meta, out bool answered) {
    Family    family;
    address_t target;

    table own_addresses {
        key = { meta.ruleset.options.bank: exact; meta.in_iface: exact; family: exact; target: exact; }
        actions = { NoAction; }
        size = 2 * 4096;
    }

    apply {
        answered = false;
        family = Family.NONE;
        if (hdr.arp.isValid() && hdr.arp.kinds == ARP_FOR_IPV4 && hdr.arp.op == ARP_REQUEST) {
            family = Family.INET;
            target = hdr.arp.target ++ 96w0;
        } else if (hdr.solicited.isValid() && hdr.icmp.code == 0 && hdr.ipv6.src != 0) {
            family = Family.INET6;
            target = hdr.solicited.target;
        }
        if (family != Family.NONE && !HAS(hdr.ethernet.src, MAC_GROUP)) {
            answered = own_addresses.apply().hit;
        }
        if (answered) {
            mac_t mac = meta.route.src_mac;
            hdr.ethernet.dst = hdr.ethernet.src;
            hdr.ethernet.src = mac;
            if (family == Family.INET) {
                hdr.arp.op = ARP_REPLY;
                hdr.arp.target_mac = hdr.arp.sender_mac;
                hdr.arp.target = hdr.arp.sender;
                hdr.arp.sender_mac = mac;
                hdr.arp.sender = (bit<32>) (target >> 96);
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
                hdr.ipv6.src = target;
                hdr.icmp.type = Icmp.NEIGHBOR_ADVERT;
                hdr.icmp.id = ROUTER_SOLICITED_OVERRIDE;
                hash(hdr.icmp.checksum, HashAlgorithm.csum16, 16w0,
                     PATCHED(hdr.icmp.checksum, before ++ old_option, DISCOVERY_MUTABLE(hdr) ++ option), 32w65536);
            }
        }
    }
}

control Neighborly(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    AnswerForUs() answer;

    apply {
        settings_bits_t setting;
        settings.read(setting, 0);
        if (PER_LINK(meta)) {
            std.egress_spec = OTHER_SIDE(meta);
            meta.punt = Kind.NONE;
        } else if (settings_lease(setting) <= meta.now) {
            bool answered;
            answer.apply(hdr, meta, answered);
            if (answered) {
                std.egress_spec = std.ingress_port;
                meta.punt = Kind.NONE;
            }
        }
    }
}
