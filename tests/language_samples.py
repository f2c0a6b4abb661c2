"""Statements of each dialect, with what `p4pfctl -nv` prints for them. `=` means the statement itself."""

MODERN = [
    ("pass", "pass all flags S/SA"),
    ("block", "block drop all"),
    ("pass in quick log (user, all) on ! lan", "pass in log (all, user) quick on ! lan all flags S/SA"),
    ("match log (matches, to pflog3) on any all", "="),
    ("block return-rst(ttl 9) proto tcp all", "="),
    ("block return-icmp(13 1)", "block return-icmp(filter-prohib, admin-unr) all"),
    ("block drop on ! rdomain 2 all", "="),
    ("block from 10.1/16 to 10.0.0.9/24", "block drop inet from 10.1.0.0/16 to 10.0.0.0/24"),
    ("block from 2001:DB8::A to ::ffff:1.2.3.4", "block drop inet6 from 2001:db8::a to ::ffff:1.2.3.4"),
    ("block from dc0:network:0 to dc0:broadcast", "block drop inet from 198.51.100.0/24 to 198.51.100.255"),
    ("block inet from lan:0 to egress/16", "block drop inet from 10.0.0.1 to 198.51.0.0/16"),
    ("block from (lan:0:network)/20 to !<t>", "block drop from (lan:network:0)/20 to ! <t>"),
    ("block from { 10.0.0.1 { any } }", "block drop all"),
    ("block from !0/0", "block drop inet from ! any to any"),
    ("block drop inet from 10.0.0.5 - 10.0.0.9 to no-route", "="),
    ('block drop from urpf-failed to route "far"', "="),
    ('block drop proto tcp from any os "Linux" to any', "="),
    ("block drop proto udp from any port 1 <> 9 to any port 5 >< 7", "="),
    (
        "block proto tcp from { <a> <b> } port { 1 2 } to port https:444",
        "block drop proto tcp from <a> port = 1 to any port 443:444\n"
        "block drop proto tcp from <a> port = 2 to any port 443:444\n"
        "block drop proto tcp from <b> port = 1 to any port 443:444\n"
        "block drop proto tcp from <b> port = 2 to any port 443:444",
    ),
    ("block proto tcp user _ntp group > 99", "block drop proto tcp all user = _ntp group > 99"),
    ("block drop proto udp all user != unknown group 5 >< 9", "="),
    ("block ! received-on lan tos af11 prio 0", "block drop all !received-on lan tos 0x28 prio 0"),
    ("block drop inet6 proto ipv6-icmp all icmp6-type unreach code beyond-unr max-pkt-rate 5/2", "="),
    ("block probability 0.25 once", "block drop all probability 25% once"),
    ("block drop all probability 100% fragment", "="),
    ('block tag "two words" ! tagged "on"', 'block drop all tag two words ! tagged "on"'),
    (
        'block on lan proto 6 to port 1 label "$if $proto $dstport $nr"',
        'block drop on lan proto tcp from any to any port = 1 label "lan tcp 1 0"',
    ),
    ("match set tos ef set (delay 5 prio (1, 2))", "match all set (prio(1, 2), tos 0xb8, delay 5)"),
    ("match all scrub (no-df random-id min-ttl 3 reassemble tcp max-mss 1400)", "="),
    (
        "pass keep state (tcp.tsdiff 9, max 100, sloppy, no-sync, if-bound, max-src-states 3, udp.first 2)",
        "pass all flags S/SA keep state (max 100, no-sync, source-track global, max-src-states 3, if-bound,"
        " sloppy, udp.first 2, adaptive.start 60, adaptive.end 120, tcp.tsdiff 9)",
    ),
    (
        "pass in proto tcp all flags any synproxy state (source-track rule, max-src-conn-rate 2/7,"
        " overload <bad> flush global, src.track 7) allow-opts",
        "=",
    ),
    (
        "set state-defaults pflow\npass proto udp\npass proto udp keep state",
        "pass proto udp all keep state (pflow)\npass proto udp all",
    ),
    (
        "match out nat-to (egress:0) port 1024:2048",
        "match out all nat-to (egress:0) port 1024:2048 round-robin",
    ),
    ("match out all nat-to (lan:0)", "="),
    ("match out nat-to 0/0", "match out inet all nat-to 0.0.0.0/0"),
    ("match out inet all nat-to 192.0.2.0/24 bitmask static-port", "="),
    ("match in inet all rdr-to 10.0.0.0/30 source-hash sticky-address", "="),
    (
        "match in proto tcp to port 80:82 rdr-to { 10.0.0.2 weight 3, 10.0.0.3 } port 90:* least-states",
        "table <__automatic_0> const { 10.0.0.2 10.0.0.3 }\n"
        "match in inet proto tcp from any to any port 80:82 rdr-to <__automatic_0> port 90:92 least-states",
    ),
    (
        "pass proto udp from 10.0.0.2 to any port 5 binat-to 192.0.2.2",
        "pass out inet proto udp from 10.0.0.2 to any port = 5 nat-to 192.0.2.2 static-port\n"
        "pass in inet proto udp from any port = 5 to 192.0.2.2 rdr-to 10.0.0.2",
    ),
    ("pass in inet all flags S/SA af-to inet6 from 2001:db8::1 to 64:ff9b::/96", "="),
    ("pass in all route-to (dc0 198.51.100.9)", "pass in inet all flags S/SA route-to 198.51.100.9@dc0"),
    ("pass in divert-to localhost port 8021", "pass in inet all flags S/SA divert-to 127.0.0.1 port 8021"),
    (
        "pass in proto udp divert-to 8000",
        "pass in inet proto udp all divert-to 127.0.0.1 port 8000\n"
        "pass in inet6 proto udp all divert-to ::1 port 8000",
    ),
    ("pass in proto icmp divert-to www", "pass in inet proto icmp all divert-to 127.0.0.1 port 80"),
    ("pass proto udp all keep state (max 50, adaptive.start 0, adaptive.end 0)", "="),
    ("table <t> { 192.0.2.1 \\ # a\n 192.0.2.2\\# b\n ::1 }", "table <t> { 192.0.2.1 192.0.2.2 ::1 }"),
    ("pass all flags S/SA scrub (reassemble tcp) divert-packet port 7", "="),
    (
        "antispoof quick for dc0 label x",
        'block drop in quick on ! dc0 inet from 198.51.100.0/24 to any label "x"\n'
        'block drop in quick inet from 198.51.100.1 to any label "x"',
    ),
    ('anchor "a/*" in quick all\nanchor "b" all {\n  anchor out all {\n    block drop all\n  }\n}', "="),
    (
        "table <t> counters { 10/8\n !10.1/16 } persist { ::1 }",
        "table <t> persist counters { 10.0.0.0/8 !10.1.0.0/16 ::1 }",
    ),
    ("table <t> { }", "="),
    ('a = 1 2\nb = "{" $a "}"\nn = 10.0.0.0/8', 'a = "1 2"\nb = "{ 1 2 }"\nn = "10.0.0.0/8"'),
    ("set skip on lo\nset hostid 255", "set skip on { lo }\nset hostid 0x000000ff"),
    ("set syncookies adaptive (start 30%, end 10%)\nset debug info\nset limit tables 9", "="),
    (
        "queue r on dc0 bandwidth 1500K max 2M\n"
        "queue d parent r bandwidth 1M burst 2M for 5ms default qlimit 9",
        "queue r on dc0 bandwidth 1500K, max 2M\n"
        "queue d parent r bandwidth 1M burst 2M for 5ms default qlimit 9",
    ),
]

CLASSIC = [
    ("pass proto tcp to port 22", "pass proto tcp from any to any port = ssh flags S/SA keep state"),
    ("scrub in max-mss 1400 no-df", "scrub in all no-df max-mss 1400 fragment reassemble"),
    ("scrub all set-tos 0x10 reassemble tcp fragment no reassemble", "="),
    ('no scrub on lan all\nscrub-anchor "x/*" all', "="),
    ("nat on dc0 -> (dc0)", "nat on dc0 all -> (dc0) round-robin"),
    ("nat pass log on dc0 inet from any port = isakmp to any tag T -> 192.0.2.1 static-port", "="),
    ("nat inet all -> { 192.0.2.1, 192.0.2.2 } port 1:9 round-robin sticky-address", "="),
    ("nat inet all -> 192.0.2.1 map-e-portset 6/8/52", "="),
    (
        "rdr proto tcp to port 1:3 -> lan:0 port 7:*",
        "rdr inet proto tcp from any to any port 1:3 -> 10.0.0.1 port 7:9",
    ),
    ("no rdr inet from 10.0.0.2 to any", "="),
    ("binat inet from 10.0.0.0/24 to any -> 192.0.2.0/24", "="),
    (
        "binat-anchor b\nrdr-anchor r\nnat-anchor n",
        'nat-anchor "n" all\nrdr-anchor "r" all\nbinat-anchor "b" all',
    ),
    ("pass in route-to { (dc0 192.0.2.1), (lan 10.0.0.9) } round-robin inet proto udp all keep state", "="),
    ("pass in fastroute all no state queue(a, b)", "="),
    ('match all scrub (max-mss 1400) label "a" label "b" ridentifier 7 dnpipe(1, 2)', "="),
    ("pass dnqueue 3 ridentifier 7 no state", "pass all no state ridentifier 7 dnqueue 3"),
    ("match scrub (set-tos 16) set prio 2", "match all set ( prio 2, tos 0x10 )"),
    ("scrub no-df, random-id", "scrub all no-df random-id fragment reassemble"),
    ("nat -> 192.0.2.1 map-e-portset 6/8/0x34", "nat inet all -> 192.0.2.1 map-e-portset 6/8/52"),
    ("rdr inet all -> { 10.0.0.2, <t> } source-hash", "="),
    ("binat inet6 from any to 2001:db8:7::/64 -> 2001:db8:8::/64", "="),
    (
        "scrub in\npass out tag T nat-to { 192.0.2.1 (dc0) }",
        "scrub in all fragment reassemble\n"
        "pass out inet all flags S/SA keep state tag T nat-to { 192.0.2.1, (dc0) } round-robin",
    ),
    ("pass in reply-to (dc0 198.51.100.9) inet proto udp all keep state rdr-to 10.0.0.2 port 53", "="),
    (
        "match from 10.0.0.2 binat-to 192.0.2.2",
        "match out inet from 10.0.0.2 to any nat-to 192.0.2.2 static-port\n"
        "match in inet from any to 192.0.2.2 rdr-to 10.0.0.2",
    ),
    ("altq on dc0 cbq( codel default ) bandwidth 1Mb tbrsize 9 queue { a }\nqueue a priority 2 ", "="),
    (
        "altq on dc0 cbq bandwidth 2Mb queue { a, b }\n"
        "queue a bandwidth 1.5Mb cbq(default ecn)\nqueue b bandwidth 9%",
        "altq on dc0 cbq bandwidth 2Mb tbrsize 5600 queue { a b }\n"
        "queue a bandwidth 1.50Mb cbq( red ecn default ) \nqueue b bandwidth 9% ",
    ),
    (
        "altq on dc0 hfsc bandwidth 1Mb tbrsize 9 queue { a }\n"
        "queue a on dc0 bandwidth 50% hfsc( default realtime(40% 10 20%) upperlimit 900Kb ) ",
        "=",
    ),
]
