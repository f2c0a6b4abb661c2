// Clones: for the log, for a bridge's other members, and for dup-to.

// Where the copy goes that a pass asks for. controller/net/copies.py fills the table.
control FindCopy(in headers_t hdr, in metadata_t meta, in standard_metadata_t std, in policy_t policy, out hop_t hop) {
    hop_bits_t found = 0;

    action copy_to(hop_bits_t bits) {
        found = bits;
    }

    table hops {
        key = { policy.rule: exact; meta.flow.family: exact; }
        actions = { copy_to; NoAction; }
        const default_action = NoAction;
        size = 16384;
    }

    apply {
        if (policy.dup) {
            hops.apply();
        }
        hop = unpack_hop(found);
        if (meta.injection.fragment_size != 0) {
            hop.port = (bit<16>) CPU_PORT;
        } else if ((bit<32>) meta.ip_length > (bit<32>) hop.mtu + (bit<32>) MORE_PAYLOAD(std)) {
            hop.port = (bit<16>) CPU_PORT;
            hop.iface = hdr.ipv4.isValid() && !HAS(hdr.ipv4.fragment, IPV4_DF) ? hop.iface : IFACE_NONE;
        }
    }
}

#define BY_CONTROLLER(hop) (hop.iface != IFACE_NONE && hop.port == (bit<16>) CPU_PORT)

// Tells egress what to copy.
control Duplicate(in headers_t hdr, inout metadata_t meta, in standard_metadata_t std) {
    FindCopy() dup_in;
    FindCopy() dup_out;

    apply {
        if (!meta.inbound.dup && !meta.outbound.dup) {
            return;
        }
        copies_t copies = { bank = (bit<8>) (bit<1>) meta.ruleset.options.bank, fragment_size = meta.injection.fragment_size, ... };
        dup_in.apply(hdr, meta, std, meta.inbound, copies.inbound);
        dup_out.apply(hdr, meta, std, meta.outbound, copies.outbound);
        if (BY_CONTROLLER(copies.inbound) || BY_CONTROLLER(copies.outbound)) {
            bool admitted;
            Admit.apply(meta, hdr.ethernet.src, Kind.TRANSMIT, std, admitted);
            if (!admitted) {
                copies.inbound.iface = BY_CONTROLLER(copies.inbound) ? IFACE_NONE : copies.inbound.iface;
                copies.outbound.iface = BY_CONTROLLER(copies.outbound) ? IFACE_NONE : copies.outbound.iface;
            }
        }
        if (meta.translated && meta.inbound.dup) {
            ends_bits_t ends;
            slot_ends.read(ends, meta.session.slot);
            key_bits_t middle = ends_middle_key(ends);
            copies.leaving = meta.translation;
            copies.middle = unpack_key(middle);
            if (meta.session.reverse) {
                copies.middle = reversed(copies.middle);
            }
        }
        meta.copied = true;
        meta.copies = pack_copies(copies);
    }
}

// Takes back what the outbound pass has translated.
control Untranslate(inout headers_t hdr, in key_t from, in key_t to) {
    apply {
        RewriteTransport.apply(hdr, from, to);
        if (hdr.ipv6.isValid()) {
            hdr.ipv6.src = to.src;
            hdr.ipv6.dst = to.dst;
        } else {
            hdr.ipv4.src = (bit<32>) (to.src >> 96);
            hdr.ipv4.dst = (bit<32>) (to.dst >> 96);
            hash(hdr.ipv4.checksum, HashAlgorithm.csum16, 16w0, PATCHED(hdr.ipv4.checksum, ADDRESSES(from), ADDRESSES(to)), 32w65536);
        }
    }
}

const bit<32> CLONE_FROM_INGRESS = 1;   // BMv2's instance types
const bit<32> CLONE_FROM_EGRESS  = 2;

// A clone from ingress is the frame as it arrived. One from egress is the packet as it leaves: the outbound pass's copy
// is made of the packet, and the inbound pass's of that copy.
control Copies(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    apply {
        if (std.instance_type == 0 && !meta.copied) {
            return;
        }
        if (std.instance_type == CLONE_FROM_INGRESS) {
            if (std.egress_port == CPU_PORT) {
                hdr.inject.setInvalid();
                hdr.punt = { meta.logged };
            }
            return;
        }
        copies_t copies = unpack_copies(meta.copies);
        if (std.instance_type == CLONE_FROM_EGRESS) {
            hop_t hop = copies.outbound;
            copies.outbound.iface = IFACE_NONE;
            if (hop.iface == IFACE_NONE) {
                hop = copies.inbound;
                copies.inbound.iface = IFACE_NONE;
                if (copies.leaving.family != Family.NONE) {
                    Untranslate.apply(hdr, copies.leaving, copies.middle);
                }
            }
            hdr.ethernet.src = hop.src_mac;
            hdr.ethernet.dst = hop.dst_mac;
            Retag.apply(hdr, (bit<12>) hop.vlan, 0);
            if (std.egress_port == CPU_PORT) {
                hdr.punt = { pack_punt_header({
                    kind = Kind.TRANSMIT, out_iface = hop.iface, next_hop = hop.next_hop, bank = copies.bank,
                    fragment_size = copies.fragment_size, ...
                }) };
            } else {
                hdr.punt.setInvalid();
            }
        }
        if (copies.outbound.iface != IFACE_NONE || copies.inbound.iface != IFACE_NONE) {
            bit<16> port = copies.outbound.iface != IFACE_NONE ? copies.outbound.port : copies.inbound.port;
            meta.copies = pack_copies(copies);
            clone_preserving_field_list(CloneType.E2E, COPY_SESSIONS + (bit<32>) port, (bit<8>) FieldList.DUP);
        }
    }
}
