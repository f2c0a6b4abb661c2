"""BSD's names for protocols, services, ICMP messages and accounts, so that no rule depends on this host.

In each list a number is followed by its names; the first name is the one that is printed.
"""

from collections.abc import Iterator

from p4pf.compiler import freebsd_services
from p4pf.compiler.addresses import Family
from p4pf.compiler.rules import Dialect

_PROTOCOLS = """
0 ip hopopt  1 icmp  2 igmp  3 ggp  4 ipencap ip-encap  5 st2 st  6 tcp  7 cbt ucl  8 egp  9 igp
10 bbn-rcc bbn-rcc-mon  11 nvp nvp-ii  12 pup  13 argus  14 emcon  15 xnet  16 chaos  17 udp  18 mux
19 dcn dcn-meas  20 hmp  21 prm  22 xns-idp  23 trunk-1  24 trunk-2  25 leaf-1  26 leaf-2  27 rdp  28 irtp
29 iso-tp4  30 netblt  31 mfe-nsp  32 merit-inp  33 dccp sep  34 3pc  35 idpr  36 xtp  37 ddp  38 idpr-cmtp
39 tp++  40 il  41 ipv6  42 sdrp  43 ipv6-route  44 ipv6-frag  45 idrp  46 rsvp  47 gre  48 dsr mhrp  49 bna
50 esp ipsec-esp  51 ah ipsec-ah  52 i-nlsp  53 swipe  54 narp nhrp  55 mobile mobileip  56 tlsp  57 skip
58 ipv6-icmp icmp6  59 ipv6-nonxt  60 ipv6-opts  62 cftp  64 sat-expak  65 kryptolan  66 rvd  67 ippc
69 sat-mon  70 visa  71 ipcv  72 cpnx  73 cphb  74 wsn  75 pvp  76 br-sat-mon  77 sun-nd  78 wb-mon
79 wb-expak  80 iso-ip  81 vmtp  82 secure-vmtp  83 vines  84 ttp  85 nsfnet-igp  86 dgp  87 tcf
88 igrp eigrp  89 ospf ospfigp  90 sprite-rpc  91 larp  92 mtp  93 ax.25  94 ipip  95 micp  96 scc-sp
97 etherip  98 encap  100 gmtp  101 ifmp  102 pnni  103 pim  104 aris  105 scps  106 qnx  107 a/n
108 ipcomp  109 snp  110 compaq-peer  111 ipx-in-ip  112 carp vrrp  113 pgm  115 l2tp  116 ddx  117 iatp
118 stp  119 srp  120 uti  121 smp  122 sm  123 ptp  124 isis  125 fire  126 crtp  127 crudp  128 sscopmce
129 iplt  130 sps  131 pipe  132 sctp  133 fc  134 rsvp-e2e-ignore  135 mobility-header  136 udplite
137 mpls-in-ip mpls  138 manet  139 hip  140 shim6  141 wesp  142 rohc  240 pfsync  255 reserved
"""

_SERVICES_BOTH = """
7 echo  9 discard sink null  13 daytime  18 msp  19 chargen ttytst source  22 ssh  37 time timserver
53 domain  67 bootps  68 bootpc  70 gopher  80 www http  88 kerberos kerberos-sec  105 csnet-ns cso-ns
107 rtelnet  109 pop2 postoffice  110 pop3  111 sunrpc portmap rpcbind  123 ntp  129 pwdgen  135 epmap
137 netbios-ns  138 netbios-dgm  139 netbios-ssn  143 imap imap2  163 cmip-man  164 cmip-agent  177 xdmcp
178 nextstep  179 bgp  191 prospero  194 irc  199 smux  201 at-rtmp  202 at-nbp  204 at-echo  206 at-zis
210 z3950 wais  213 ipx  220 imap3  372 ulistserv  389 ldap  427 svrloc  445 microsoft-ds  464 kpasswd
468 photuris  548 afpovertcp  554 rtsp  587 submission msa  631 ipp  636 ldaps  706 silc  749 kerberos-adm
750 kerberos-iv kdc  751 kerberos_master  993 imaps  995 pop3s spop3  1433 ms-sql-s  1434 ms-sql-m
1524 ingreslock  1525 prospero-np  1723 pptp  1900 ssdp  2049 nfsd nfs  2627 webster  3031 eppc  3517 iapp
3689 daap  4444 krb524  4500 ipsec-nat-t ipsec-msft  5002 rfe  5060 sip
"""

_SERVICES_TCP = """
1 tcpmux  11 systat users  15 netstat  17 qotd quote  20 ftp-data  21 ftp  23 telnet  25 smtp mail
42 nameserver name  43 whois nicname  57 mtp  77 rje netrjs  79 finger  87 link ttylink  95 supdup
101 hostnames hostname  102 iso-tsap tsap  103 x400  104 x400-snd  113 auth authentication tap ident
115 sftp  117 uucp-path  119 nntp readnews untp  152 bftp  433 nnsp usenet  443 https  465 smtps submissions
512 exec  513 login  514 shell cmd  515 printer spooler  521 efs  526 tempo newdate  530 courier rpc
531 conference chat  532 netnews  540 uucp uucpd  543 klogin  544 kshell krcmd  545 ekshell
556 remotefs rfs_server rfs  754 krb_prop hprop  760 krbupdate kreg  871 supfilesrv  873 rsync
888 cddb cddbp  1080 socks  1109 kpop  1127 supfiledbg  2105 eklogin  2106 ekshell2  2108 rkinit  2110 kf
2111 kx  2112 kip  2120 kauth  2121 iprop  2401 cvspserver  2983 netplan  3109 conserver  3306 mysql
5432 postgresql postgres  5680 canna  7326 icb  8025 spamd  8026 spamd-cfg
"""

_SERVICES_UDP = """
39 rlp resource  69 tftp  161 snmp  162 snmp-trap snmptrap  500 isakmp  512 biff comsat  513 who whod
514 syslog  517 talk  518 ntalk  520 router route routed  525 timed timeserver  533 netwall  623 asf-rmcp
1645 datametrics  1646 sa-msg-port  1812 radius  1813 radacct radius-acct  7000 afs3-fileserver
7001 afs3-callback  7002 afs3-prserver  7003 afs3-vlserver  7004 afs3-kaserver  7005 afs3-volser
7006 afs3-errors  7007 afs3-bos  7008 afs3-update  7009 afs3-rmtsys  8025 spamd-sync  8067 dhcpd-sync
26740 hunt
"""

# Names of later OpenBSD and of macOS. They are read, but never printed.
_SERVICES_LATER = """
49 tacacs tacas+  67 dhcps  68 dhcpc  80 www-http  88 kerberos5 krb5  106 pop3pw poppassd  135 loc-srv
143 imap4  178 NeXTStep NextStep  264 bgmp  319 ptp-event  320 ptp-general  322 rtsps  323 rpki-rtr
324 rpki-rtr-tls  444 snpp  464 kpasswd5  500 ike  546 dhcpv6-client  547 dhcpv6-server  563 nntps snntp
601 syslog-conn  631 ipps  636 sldap  646 ldp  647 dhcp-failover  655 tinc  698 olsr  705 agentx
830 netconf-ssh  853 domain-s  901 swat  953 rndc  989 ftps-data  990 ftps  992 telnets  994 ircs
1194 openvpn  1293 ipsec  1344 icap  1433 Microsoft-SQL-Server  1434 Microsoft-SQL-Monitor  1512 wins
1640 cert-responder  1701 l2tp l2f  1719 h323gatestat  1720 h323hostcall  1755 ms-streaming  1863 msnp
1883 mqtt  1935 macromedia-fcs rtmp  1985 hsrp  2000 cisco-sccp  2170 eyetv  2375 docker  2376 docker-s
2379 etcd-client  2380 etcd-server  2427 mgcp-gateway  2583 mon  2600 zebrasrv  2601 zebra  2602 ripd
2603 ripng  2604 ospfd  2605 bgpd  2606 ospf6d  2607 ospfapi  2608 isisd  2628 dict  2727 mgcp-callagent
3020 cifs  3074 xbox  3128 ndl-aas squid squid-http  3130 icpv2  3260 iscsi-target iscsi  3268 msft-gc
3269 msft-gc-ssl  3283 net-assistant  3389 rdp ms-wbt-server  3478 stun nat-stun-port turn  3493 nut
3517 802-11-iapp  3544 teredo  3632 distcc  3690 svn subversion  3702 ws-discovery  3784 bfd-control
3785 bfd-echo  3868 diameter  4045 lockd  4190 sieve  4321 rwhois  4369 epmd  4500 sae-urn  4559 hylafax
4569 iax  4739 ipfix  4754 gre-in-udp  4755 gre-udp-dtls  4789 vxlan  4949 munin  5000 commplex-main
5001 commplex-link  5061 sip-tls sips  5190 aol  5201 iperf3  5222 xmpp-client jabber-client
5269 xmpp-server jabber-server  5280 xmpp-bosh  5298 presence  5349 stuns turns  5350 pcp-multicast
5351 nat-pmp pcp  5353 mdns  5354 mdnsresponder  5355 llmnr  5540 matter  5666 nrpe  5667 nsca  5671 amqps
5672 amqp  5683 coap  5684 coaps  5900 rfb vnc vnc-server  5984 couchdb  5999 cvsup  6000 x11  6010 x11-ssh
6081 geneve  6343 sflow  6379 redis  6514 syslog-tls  6566 sane-port  6653 openflow  6665 ircu  6667 ircd
6696 babel  6697 ircs-u  7100 font-service xfs  8021 ftp-proxy  8080 http-alt webcache  8118 privoxy
8140 puppet  8443 pcsync-https  8448 matrix-fed  8883 secure-mqtt  8953 ub-dns-control
9100 jetdirect pdl-datastream hp-pdl-datastr  9101 bacula-dir  9102 bacula-fd  9103 bacula-sd  9418 git
10000 webmin ndmp  10050 zabbix-agent  10051 zabbix-trapper  10080 amanda  10809 nbd  11211 memcache
11371 hkp  16992 amt-soap-http  16993 amt-soap-https  16994 amt-redir-tcp  16995 amt-redir-tls
20005 openwebnet xcept  27017 mongodb  33434 traceroute
"""

# The names to which FreeBSD gives another port than OpenBSD, or than the list above.
_SERVICES_CLASSIC = """
5 rje  119 usenet  245 link  520 efs  521 ripng  591 http-alt  765 webster  860 iscsi  2106 ekshell
"""

_ICMP_TYPES = {
    Family.INET: """
        0 echorep  3 unreach  4 squench  5 redir  6 althost  8 echoreq  9 routeradv  10 routersol  11 timex
        12 paramprob  13 timereq  14 timerep  15 inforeq  16 inforep  17 maskreq  18 maskrep  30 trace
        31 dataconv  32 mobredir  33 ipv6-where  34 ipv6-here  35 mobregreq  36 mobregrep  39 skip
        40 photuris""",
    Family.INET6: """
        1 unreach  2 toobig  3 timex  4 paramprob  128 echoreq  129 echorep  130 groupqry listqry
        131 grouprep listenrep  132 groupterm listendone  133 routersol  134 routeradv  135 neighbrsol
        136 neighbradv  137 redir  138 routrrenum  139 wrureq fqdnreq niqry  140 wrurep fqdnrep nirep
        143 listenrepv2  200 mtraceresp  201 mtrace""",
}

_ICMP_CODES = {
    (Family.INET, 3): """
        0 net-unr  1 host-unr  2 proto-unr  3 port-unr  4 needfrag  5 srcfail  6 net-unk  7 host-unk
        8 isolate  9 net-prohib  10 host-prohib  11 net-tos  12 host-tos  13 filter-prohib  14 host-preced
        15 cutoff-preced""",
    (Family.INET, 5): "0 redir-net  1 redir-host  2 redir-tos-net  3 redir-tos-host",
    (Family.INET, 9): "0 normal-adv  16 common-adv",
    (Family.INET, 11): "0 transit  1 reassemb",
    (Family.INET, 12): "0 badhead  1 optmiss  2 badlen",
    (Family.INET, 40): "1 unknown-ind  2 auth-fail  3 decrypt-fail",
    (Family.INET6, 1): "0 noroute-unr  1 admin-unr  2 beyond-unr notnbr-unr  3 addr-unr  4 port-unr",
    (Family.INET6, 3): "0 transit  1 reassemb",
    (Family.INET6, 4): "0 badhead  1 nxthdr",
    (Family.INET6, 137): "0 redironlink  1 redirrouter",
}


def _pairs(text: str) -> Iterator[tuple[str, int]]:
    number = 0
    for word in text.split():
        if word.isdigit():
            number = int(word)
        else:
            yield word, number


def _numbers(text: str) -> dict[str, int]:
    return dict(_pairs(text))


def _names(text: str) -> dict[int, str]:
    return {number: name for name, number in reversed(list(_pairs(text)))}


PROTOCOLS = _numbers(_PROTOCOLS)
_SERVICES = _SERVICES_LATER + _SERVICES_UDP + _SERVICES_BOTH + _SERVICES_TCP
# A name that FreeBSD gives to several ports means the lowest of TCP's, or else of UDP's.
_FREEBSD = {
    name: port
    for text in (freebsd_services.UDP, freebsd_services.BOTH + freebsd_services.TCP)
    for name, port in sorted(_pairs(text), reverse=True)
}
SERVICES = {
    Dialect.MODERN: _FREEBSD | _numbers(_SERVICES),
    Dialect.CLASSIC: _FREEBSD | _numbers(_SERVICES + _SERVICES_CLASSIC),
}
ICMP_TYPES = {family: _numbers(text) for family, text in _ICMP_TYPES.items()}
ICMP_CODES = {key: _numbers(text) for key, text in _ICMP_CODES.items()}
TOS = (
    _numbers(
        "4 reliability  8 throughput  16 lowdelay  160 critical  184 ef  192 inetcontrol  224 netcontrol"
    )
    | {f"cs{level}": level << 5 for level in range(8)}
    | {f"af{level}{drop}": level << 5 | drop << 3 for level in range(1, 5) for drop in range(1, 4)}
    | {"va": 176}
)
USERS = _numbers("0 root  1 daemon  2 operator  3 bin  27 sshd  67 www  71 proxy  32767 nobody")
GROUPS = _numbers(
    "0 wheel  1 daemon  2 kmem  3 sys  4 tty  5 operator  7 bin  9 wsrc  10 users  11 auth  13 games"
    " 20 staff  27 sshd  31 guest  67 www  71 proxy  32766 nogroup  32767 nobody"
)
FREEBSD_USERS = USERS | _numbers("22 sshd  62 proxy  80 www  65534 nobody")
FREEBSD_GROUPS = GROUPS | _numbers("22 sshd  62 proxy  80 www  65533 nogroup  65534 nobody")
TCP_FLAGS = "FSRPAUEW"
"""Letter i stands for bit i."""

_PROTOCOL_NAMES = _names(_PROTOCOLS)
_TCP_NAMES = _names(_SERVICES_BOTH + _SERVICES_TCP)
_UDP_NAMES = _names(_SERVICES_BOTH + _SERVICES_UDP)
_FREEBSD_TCP_NAMES = _names(freebsd_services.BOTH + freebsd_services.TCP)
_FREEBSD_UDP_NAMES = _names(freebsd_services.BOTH + freebsd_services.UDP)
_ICMP_TYPE_NAMES = {family: _names(text) for family, text in _ICMP_TYPES.items()}
_ICMP_CODE_NAMES = {key: _names(text) for key, text in _ICMP_CODES.items()}


def protocol_number(name: str) -> int | None:
    return PROTOCOLS.get(name.lower())


def flag_letters(bits: int) -> str:
    return "".join(letter for index, letter in enumerate(TCP_FLAGS) if bits >> index & 1)


def protocol_name(number: int) -> str:
    """The name, or the number as text. So for the other `_name` functions."""
    return _PROTOCOL_NAMES.get(number, str(number))


def service_name(port: int, protocol: int | None) -> str:
    """Only a name that means this port in both dialects."""
    name = (_TCP_NAMES if protocol == 6 else _UDP_NAMES).get(port, "")
    return name if SERVICES[Dialect.CLASSIC].get(name) == port else str(port)


def freebsd_service_name(port: int, protocol: int | None) -> str:
    """Likewise. FreeBSD calls three ports `http-alt`, and reads that as the first."""
    name = (_FREEBSD_TCP_NAMES if protocol == 6 else _FREEBSD_UDP_NAMES).get(port, "")
    return name if all(each.get(name) == port for each in SERVICES.values()) else str(port)


def icmp_type_name(family: Family, number: int) -> str:
    return _ICMP_TYPE_NAMES[family].get(number, str(number))


def icmp_code_name(family: Family, icmp_type: int, code: int) -> str:
    return _ICMP_CODE_NAMES.get((family, icmp_type), {}).get(code, str(code))
