"""The addresses of net.toml, by name."""

from pathlib import Path

NET = Path(__file__).with_name("net.toml").read_text()

# The firewall.
LAN, LAN6 = "10.0.0.1", "2001:db8:1::1"
WAN, WAN6 = "198.51.100.1", "2001:db8:2::1"
DMZ, DMZ6 = "10.0.2.1", "2001:db8:3::1"

# Two clients and a server on lan, a host on dmz, and one on vlan10.
C, C6 = "10.0.0.2", "2001:db8:1::2"
C2, C2_6 = "10.0.0.3", "2001:db8:1::3"
S, S6 = "10.0.0.80", "2001:db8:1::80"
D, D6 = "10.0.2.2", "2001:db8:3::2"
V, V6 = "10.0.10.2", "2001:db8:10::2"

# The default gateway, and two remote hosts behind it.
GATEWAY, GATEWAY6 = "198.51.100.254", "2001:db8:2::fe"
R, R6 = "203.0.113.7", "2001:db8:ff::7"
R2, R2_6 = "203.0.113.8", "2001:db8:ff::8"
