"""The ports to which FreeBSD gives a name, in the form of the lists in names.py."""

BOTH = """
1 tcpmux  2 compressnet  3 compressnet  5 rje  7 echo  9 discard sink null  11 systat users  13 daytime
17 qotd quote  18 msp  19 chargen ttytst source  20 ftp-data  21 ftp  22 ssh  23 telnet  25 smtp mail
27 nsw-fe  29 msg-icp  31 msg-auth  33 dsp  37 time timserver  38 rap  39 rlp resource  41 graphics
42 nameserver name  43 nicname whois  44 mpm-flags  45 mpm  46 mpm-snd  47 ni-ftp  48 auditd  49 tacacs
50 re-mail-ck  51 la-maint  52 xns-time  53 domain  54 xns-ch  55 isi-gl  56 xns-auth  58 xns-mail  62 acas
63 whoispp whois++  64 covia  65 tacacs-ds  66 sql-net sql*net  67 bootps dhcps  68 bootpc dhcpc  69 tftp
70 gopher  71 netrjs-1  72 netrjs-2  73 netrjs-3  74 netrjs-4  76 deos  78 vettcp  79 finger
80 http www www-http  82 xfer  83 mit-ml-dev  84 ctf  85 mit-ml-dev  86 mfcobol  88 kerberos-sec kerberos
89 su-mit-tg  90 dnsix  91 mit-dov  92 npp  93 dcp  94 objcall  95 supdup  96 dixie  97 swift-rvf  98 tacnews
99 metagram  101 hostname hostnames  102 iso-tsap tsap  103 gppitnp  104 acr-nema  105 csnet-ns cso-ns cso
107 rtelnet  108 snagas  109 pop2 postoffice  110 pop3  111 sunrpc rpcbind  112 mcidas  113 auth ident tap
115 sftp  116 ansanotify  117 uucp-path  118 sqlserv  119 nntp usenet  120 cfdptkt  121 erpc  122 smakynet
123 ntp  124 ansatrader  125 locus-map  126 nxedit  127 locus-con  128 gss-xlicen  129 pwdgen  130 cisco-fna
131 cisco-tna  132 cisco-sys  133 statsrv  134 ingres-net  135 epmap  136 profile  137 netbios-ns
138 netbios-dgm  139 netbios-ssn  140 emfis-data  141 emfis-cntl  142 bl-idm  143 imap imap2 imap4  144 uma
145 uaac  146 iso-tp0  147 iso-ip  148 jargon  149 aed-512  150 sql-net  151 hems  152 bftp  153 sgmp
154 netsc-prod  155 netsc-dev  156 sqlsrv  157 knet-cmp  158 pcmail-srv  159 nss-routing  160 sgmp-traps
161 snmp  162 snmptrap snmp-trap  163 cmip-man  165 xns-courier  166 s-net  167 namp  168 rsvd  169 send
170 print-srv  171 multiplex  173 xyplex-mux  174 mailq  175 vmnet  176 genrad-mux  177 xdmcp  178 nextstep
179 bgp  180 ris  181 unify  182 audit  183 ocbinder  184 ocserver  185 remote-kis  186 kis  187 aci
188 mumps  189 qft  191 prospero  192 osu-nms  193 srmp  194 irc  195 dn6-nlm-aud  196 dn6-smm-red  197 dls
198 dls-mon  199 smux  200 src  201 at-rtmp  202 at-nbp  203 at-3  204 at-echo  205 at-5  206 at-zis  207 at-7
208 at-8  209 qmtp  210 z39-50 z39.50 wais  211 914c-g  212 anet  213 ipx  214 vmpwscs  215 softpc
216 CAIlic atls  217 dbase  218 mpp  219 uarps  220 imap3  221 fln-spx  222 rsh-spx  223 cdc  224 masqdialer
242 direct  243 sur-meas  244 inbusiness  245 link  246 dsp3270  247 subntbcst-tftp subntbcst_tftp  248 bhfhs
256 rap  257 set  259 esro-gen  260 openport  261 nsiiops  262 arcisdms  263 hdap  264 bgmp  265 x-bone-ctl
266 sst  267 td-service  268 td-replica  280 http-mgmt  281 personal-link  282 cableport-ax  283 rescap
284 corerjd  286 fxp  287 k-block  308 novastorbakcup  309 entrusttime  310 bhmds  311 asip-webadmin
312 vslmp  313 magenta-logic  314 opalis-robot  315 dpsi  316 decauth  317 zannet  318 pkix-timestamp
319 ptp-event  320 ptp-general  321 pip  322 rtsps  333 texar  344 pdap  345 pawserv  346 zserv  347 fatserv
348 csi-sgwp  349 mftp  350 matip-type-a  351 matip-type-b bhoetty  352 dtag-ste-sb bhoedap4  353 ndsauth
354 bh611  355 datex-asn  356 cloanto-net-1  357 bhevent  358 shrinkwrap  359 nsrmp  360 scoi2odialog
361 semantix  362 srssend  363 rsvp_tunnel  364 aurora-cmgr  365 dtk  366 odmr  367 mortgageware  368 qbikgdp
369 rpc2portmap  370 codaauth2  371 clearcase  372 ulistserv ulistproc  373 legent-1  374 legent-2  375 hassle
376 nip  377 tnETOS  378 dsETOS  379 is99c  380 is99s  381 hp-collector  382 hp-managed-node  383 hp-alarm-mgr
384 arns  385 ibm-app  386 asa  387 aurp  388 unidata-ldm  389 ldap  390 uis  391 synotics-relay
392 synotics-broker  393 meta5  394 embl-ndt  395 netcp  396 netware-ip  397 mptn  398 kryptolan
399 iso-tsap-c2  400 osb-sd  401 ups  402 genie  403 decap  404 nced  405 ncld  406 imsp  407 timbuktu
408 prm-sm  409 prm-nm  410 decladebug  411 rmt  412 synoptics-trap  413 smsp  414 infoseek  415 bnet
416 silverplatter  417 onmux  418 hyper-g  419 ariel1  420 smpte  421 ariel2  422 ariel3  423 opc-job-start
424 opc-job-track  425 icad-el  426 smartsdp  427 svrloc  428 ocs_cmu  429 ocs_amu  430 utmpsd  431 utmpcd
432 iasd  433 nnsp  434 mobileip-agent  435 mobilip-mn  436 dna-cml  437 comscm  438 dsfgw  439 dasp  440 sgcp
441 decvms-sysmgt  442 cvc_hostd  443 https  444 snpp  445 microsoft-ds  446 ddm-rdb  447 ddm-dfm
448 ddm-ssl ddm-byte  449 as-servermap  450 tserver  451 sfs-smp-net  452 sfs-config  453 creativeserver
454 contentserver  455 creativepartnr  457 scohelp  458 appleqtc  459 ampr-rcmd  460 skronk  461 datasurfsrv
462 datasurfsrvsec  463 alpes  464 kpasswd kpasswd5  466 digital-vrc  467 mylex-mapd  468 photuris  469 rcp
470 scx-proxy  471 mondex  472 ljk-login  473 hybrid-pop  475 tcpnethaspsrv  476 tn-tl-fd1  477 ss7ns
478 spsc  479 iafserver  480 iafdbase  481 ph  482 bgs-nsi  483 ulpnet  484 integra-sme  485 powerburst
486 avian  487 saft  488 gss-http  489 nest-protocol  490 micom-pfs  491 go-login  492 ticf-1  493 ticf-2
494 pov-ray  495 intecourier  496 pim-rp-disc  497 retrospect  498 siam  499 iso-ill  500 isakmp  501 stmf
502 mbap  503 intrinsa  504 citadel  505 mailbox-lm  506 ohimsrv  507 crs  508 xvttp  509 snare  510 fcp
511 passgo  515 printer spooler  516 videotex  517 talk  518 ntalk  519 utime unixtime  521 ripng  522 ulp
523 ibm-db2  524 ncp  525 timed timeserver  526 tempo newdate  527 stx  528 custix  529 irc-serv
530 courier rpc  531 conference chat  532 netnews readnews  533 netwall  534 windream  535 iiop
536 opalis-rdv  537 nmsp  538 gdomap  539 apertus-ldp  540 uucp uucpd  541 uucp-rlogin  542 commerce
543 klogin  544 kshell krcmd  545 appleqtcsrvr  546 dhcpv6-client  547 dhcpv6-server  548 afpovertcp  549 idfp
550 new-rwho new-who  551 cybercash  552 devshr-nts deviceshare  553 pirp  554 rtsp  555 dsf
556 remotefs rfs rfs_server  557 openvms-sysipc  558 sdnskmp  559 teedtap  560 rmonitor rmonitord  561 monitor
562 chshell chcmd  563 nntps snntp  564 9pfs  565 whoami  566 streettalk  567 banyan-rpc  568 ms-shuttle
569 ms-rome  570 meter  571 umeter  572 sonar  573 banyan-vip  574 ftp-agent  575 vemmi  576 ipcd  577 vnas
578 ipdd  579 decbsrv  580 sntp-heartbeat  581 bdp  582 scc-security  583 philips-vc  584 keyserver
586 password-chg  587 submission  588 cal  589 eyelink  590 tns-cml  591 http-alt  592 eudora-set
593 http-rpc-epmap  594 tpip  595 cab-protocol  596 smsd  597 ptcnameservice  598 sco-websrvrmg3  599 acp
600 ipcserver  601 syslog-conn  602 xmlrpc-beep  603 idxp  604 tunnel  605 soap-beep  606 urm  607 nqs
608 sift-uft  609 npmp-trap  610 npmp-local  611 npmp-gui  612 hmmp-ind  613 hmmp-op  614 sshell
615 sco-inetmgr  616 sco-sysmgr  617 sco-dtmgr  618 dei-icda  619 compaq-evm  620 sco-websrvrmgr  621 escp-ip
622 collaborator  623 asf-rmcp  624 cryptoadmin  625 dec-dlm dec_dlm  626 asia  627 passgo-tivoli  628 qmqp
629 3com-amp3  630 rda  631 ipp ipps  632 bmpp  633 servstat  634 ginad  635 rlzdbase  636 ldaps sldap
637 lanserver  638 mcns-sec  639 msdp  640 entrust-sps  641 repcmd  642 esro-emsdp  643 sanity  644 dwr
645 pssc  646 ldp  647 dhcp-failover  648 rrp  649 cadview-3d  650 obex  651 ieee-mms  652 hello-port
653 repscmd  654 aodv  655 tinc  656 spmp  657 rmc  658 tenfold  660 mac-srvr-admin  661 hap  662 pftp
663 purenoise  664 asf-secure-rmcp  665 sun-dr  666 mdqs doom  667 disclose  668 mecomm  669 meregister
670 vacdsm-sws  671 vacdsm-app  672 vpps-qua  673 cimplex  674 acap  675 dctp  676 vpps-via  677 vpp
678 ggf-ncp  679 mrm  680 entrust-aaas  681 entrust-aams  682 xfr  683 corba-iiop  684 corba-iiop-ssl
685 mdc-portmapper  686 hcp-wismar  687 asipregistry  688 realm-rusd  689 nmap  690 vatp  691 msexch-routing
692 hyperwave-isp  693 connendp  694 ha-cluster  695 ieee-mms-ssl  696 rushd  697 uuidgen  698 olsr
699 accessnetwork  700 epp  701 lmp  702 iris-beep  704 elcsd  705 agentx  706 silc  707 borland-dsj
709 entrustmanager  710 entrust-ash  711 cisco-tdp  712 tbrpf  713 iris-xpc  714 iris-xpcs  715 iris-lwz
729 netviewdm1  730 netviewdm2  731 netviewdm3  741 netgw  742 netrcs  744 flexlm  747 fujitsu-dev  748 ris-cm
749 kerberos-adm  751 pump  752 qrh  753 rrh  758 nlogin  759 con  760 ns  761 rxe  762 quotad  763 cycleserv
764 omserv  765 webster  767 phonebook  769 vid  770 cadlock  771 rtip  772 cycleserv2  776 wpages
777 multiling-http  780 wpgs  800 mdbs-daemon mdbs_daemon  801 device  802 mbap-s  810 fcp-udp
828 itm-mcell-s  829 pkix-3-ca-ra  830 netconf-ssh  831 netconf-beep  832 netconfsoaphttp  833 netconfsoapbeep
847 dhcp-failover2  848 gdoi  853 domain-s  860 iscsi  861 owamp-control  862 twamp-control  873 rsync
886 iclcnet-locate  887 iclcnet_svinfo  888 accessbuilder  900 omginitialrefs  902 ideafarm-chat
903 ideafarm-catch  910 kink  911 xact-backup  912 apex-mesh  913 apex-edge  989 ftps-data  990 ftps  991 nas
992 telnets  993 imaps  994 ircs  995 pop3s spop3  996 vsinet  997 maitrd  1000 cadlock2  1010 surf  1021 exp1
1022 exp2  1025 blackjack  1026 cap  1043 boinc-client  1058 nim  1059 nimreg  1067 instl-boots instl_boots
1068 instl-bootc instl_bootc  1080 socks  1085 webobjects  1089 ff-annunc  1090 ff-fms  1091 ff-sm
1096 cnrprotocol  1098 rmiactivation  1099 rmiregistry  1100 mctp  1109 kpop  1153 c1222-acse  1155 nfa
1167 cisco-ipsla  1169 tripwire  1186 mysql-cluster  1194 openvpn  1195 rsf-1  1220 qt-serveradmin
1281 healthd  1293 pkt-krb-ipsec  1300 h323hostcallsc  1309 jtag-server  1329 netdb-export
1335 digital-notary  1344 icap  1433 ms-sql-s  1434 ms-sql-m  1524 ingreslock  1525 orasrv prospero-np
1526 pdap-np  1527 tlisrv  1552 pciarray  1600 issd  1650 nkd  1651 shiva_confsrvr  1652 xnmp  1701 l2f l2tp
1900 ssdp  1986 licensedaemon  1987 tr-rsrb-p1  1988 tr-rsrb-p2  1989 tr-rsrb-p3  1990 stun-p1  1991 stun-p2
1992 stun-p3 ipsendmsg  1993 snmp-tcp-port  1994 stun-port  1995 perf-port  1996 tr-rsrb-port  1997 gdp-port
1998 x25-svc-port  1999 tcp-id-port  2040 lam  2041 interbase  2049 nfsd nfs  2065 dlsrpn  2067 dlswpn
2086 gnunet  2092 descent3  2099 h2250-annex-g  2101 rtcm-sc104  2102 zephyr-srv  2105 minipay eklogin
2106 mzap ekshell  2159 gdbremote  2160 apc-2160  2161 apc-2161  2171 msfw-storage  2172 msfw-s-storage
2173 msfw-replica  2174 msfw-array  2175 airsync  2176 rapi  2179 vmrdp  2205 jps  2206 hpocbus  2207 hpssd
2208 hpiod  2209 rimf-ps  2273 mysql-im  2345 dbm  2390 rsmtp  2401 cvspserver  2430 venus  2431 venus-se
2432 codasrv  2433 codasrv-se  2439 sybasedbsynch  2512 citrixima  2513 citrixadmin  2600 hpstgmgr
2601 discp-client  2602 discp-server  2603 servicemeter  2604 nsc-ccs  2605 nsc-posa  2606 netmon
2607 connection  2608 wag-service  2628 dict  2775 smpp  2784 www-dev  2897 citrix-rtmp  2904 m2ua
2944 megaco-h248  2945 h248-binary  2983 netplan  3020 cifs  3031 eppc  3050 gds_db  3136 grubd
3260 iscsi-target  3306 mysql  3392 efi-lm  3476 nppmp  3493 nut  3503 lsp-ping  3517 802-11-iapp
3528 jboss-iiop  3529 jboss-iiop-ssl  3653 tsp  3689 daap  3690 svn  3784 bfd-control  3785 bfd-echo
3984 mapper-nodemgr  3985 mapper-mapethd  3986 mapper-ws_ethd  3998 dnx  4045 lockd  4132 nuts_dem
4133 nuts_bootp  4159 nss  4190 sieve  4321 rwhois  4369 epmd  4444 krb524 nv-video  4500 ipsec-nat-t
4559 hylafax  4739 ipfix  4740 ipfixs  4851 derby-repli  5002 rfe  5050 mmcc  5060 sip  5061 sip-tls
5222 xmpp-client  5269 xmpp-server  5298 presence  5308 cfengine  5353 mdns  5354 mdnsresponder
5432 postgresql  5480 vami  5671 amqps  5672 amqp  5675 v5ua  5900 vnc-server  5984 couchdb  6000 x11
6010 x11-ssh  6444 sge_qmaster  6445 sge_execd  6566 sane-port  6620 kftp-data  6621 kftp  6623 ktelnet
6665 ircu  7000 afs3-fileserver  7001 afs3-callback  7002 afs3-prserver  7003 afs3-vlserver
7004 afs3-kaserver  7005 afs3-volser  7006 afs3-errors  7007 afs3-bos  7008 afs3-update  7009 afs3-rmtsys
7010 afs3-resserver ups-onlinet  7011 afs3-remio  7100 font-service  8080 http-alt  8118 privoxy  8600 asterix
9084 aurora  9101 bacula-dir  9102 bacula-fd  9103 bacula-sd  9418 git  9628 odbcpathway  9800 davsrc
9802 davsrcs  9876 sd  9900 iua  10050 zabbix-agent  10051 zabbix-trapper  10080 amanda  13782 bpcd
16992 amt-soap-http  16993 amt-soap-https  16994 amt-redir-tcp  16995 amt-redir-tls  17007 isode-dua
18000 biimenu  20049 nfsrdma  26208 wnn6-ds  47557 dbbrowse
"""

TCP = """
100 newacct  106 pop3pw 3com-tsmux  164 cmip-agent  190 gacp  269 manet  271 pt-tls  323 rpki-rtr
324 rpki-rtr-tls  456 macon-tcp  465 smtps urd submissions  474 tn-tl-w1  512 exec  513 login  514 shell cmd
520 efs  750 rfile  754 krb_prop krb5_prop tell  773 submit  774 rpasswd  775 entomb  871 supfilesrv
901 swat smpnameres  953 rndc  998 busboy  999 garcon puprouter  1001 webpush  1110 nfsd-status
1127 supfiledbg  1178 skkserv  1318 hkrb5gatekeeper  1723 pptp  2003 cfingerd  2004 mailbox  2011 raid-cc
2905 m3ua  3389 ms-wbt-server rdp  3455 prsvp  3565 m2pa  3863 asap-tcp  3864 asap-tcp-tls  3868 diameter
5555 personal-agent  5680 canna  5999 cvsup  6667 ircd  6697 ircs-u  7626 simco  8021 ftp-proxy  8140 puppet
8471 pim  8953 ub-dns-control  9100 jetdirect pdl-datastream  9124 prom-sysctl  9572 prom-ctl  10082 amandaidx
10083 amidxtape  14001 sua  22273 wnn6 wnn4  22289 wnn6_Cn wnn4_Cn  22305 wnn6_Kr wnn4_Kr
22321 wnn6_Tw wnn4_Tw
"""

UDP = """
106 3com-tsmux  164 smip-agent  190 gacp cacp  456 macon-udp  465 smtps igmpv3lite  474 tn-tl-w2
512 biff comsat  513 who whod  514 syslog  520 router route routed  716 pana  750 loadav kerberos-iv kdc
754 tell  773 notify  774 acmaint-dbd acmaint_dbd  775 acmaint-transd acmaint_transd  901 smpnameres
998 puparp  999 applix puprouter  1027 6a44  1110 nfsd-keepalive  1318 krb5gatekeeper  1812 radius
1813 radacct  2005 oracle  2006 raid-cc  2007 raid-am  2103 zephyr-clt  2104 zephyr-hm  3389 ms-wbt-server
3455 prsvp rsvp-encap  3863 asap-udp  4789 vxlan  5555 rplay  5680 auriga-router  6628 afesc-mc
8021 intu-ec-client  9100 pdl-datastream  9901 enrp
"""
