"""Reserved words. Unquoted, none of them can be a name."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHARED = _words("""
    all allow-opts anchor antispoof any bandwidth bitmask block block-policy code debug divert-reply
    divert-to drop dup-to file fingerprints flags floating flush for fragment from global group hostid
    icmp-type icmp6-type if-bound in include inet inet6 keep label limit load log loginterface max max-mss
    max-src-conn max-src-conn-rate max-src-nodes max-src-states min-ttl modulate no no-df no-route no-sync
    on optimization os out overload pass port probability proto qlimit queue quick random random-id
    reassemble reply-to return return-icmp return-icmp6 return-rst round-robin route route-to rtable rule
    ruleset-optimization scrub set skip sloppy source-hash source-track state state-policy static-port
    sticky-address synproxy table tag tagged timeout to tos ttl urpf-failed user
""")

MODERN = _SHARED | _words("""
    af-to binat-to burst default delay divert-packet flows least-states match matches max-pkt-rate min
    nat-to once parent pflow prio quantum rdomain rdr-to received-on state-defaults syncookies weight
""")

CLASSIC = _SHARED | _words("""
    altq binat binat-anchor cbq crop drop-ovl fastroute hfsc linkshare nat nat-anchor priority priq rdr
    rdr-anchor realtime require-order set-tos tbrsize upperlimit
""")

LATER_OPTIONS = _words("""
    af-to binat-to divert-packet dnpipe dnqueue endpoint-independent map-e-portset max-pkt-rate max-pkt-size
    nat-to once prefer-ipv6-nexthop prio rdr-to received-on ridentifier
""")
"""Not reserved in the classic dialect, but they end a name that may be left out or run to several words."""

ALL = MODERN | CLASSIC | LATER_OPTIONS
