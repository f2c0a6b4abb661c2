"""Two small rule sets that between them fill every kind of table."""

MODERN = """\
table <bad> counters { 192.0.2.0/24 !192.0.2.9 }
set skip on dmz
block all
block in quick from <bad>
match in on lan scrub (no-df)
pass in on lan proto tcp to port { 22 80 } tag WEB
anchor "dns" in on lan {
  pass quick proto udp from port 5353 to 203.0.113.53 port 53
}
match out on wan inet nat-to { 198.51.100.5 198.51.100.6 } round-robin
pass out on wan tagged WEB received-on lan
pass in on wan inet proto tcp from 203.0.113.0/24 to (wan) port 443 tos 0x10 rdr-to 10.0.0.80
match in proto udp set prio 5
"""
CLASSIC = """\
table <good> counters { 203.0.113.7 }
set skip on dmz
scrub in on wan proto tcp max-mss 1400
scrub out on lan no-df
nat on wan inet from 10.0.0.0/24 -> 198.51.100.1
rdr on wan inet proto tcp to port 80 -> 10.0.0.80
block all
pass out on wan to <good>
"""
