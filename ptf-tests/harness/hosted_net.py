"""The standard network with a host port, and one link that is narrower than the host's."""

from harness.standard_net import NET

HOSTED = NET.replace("vlan = 10\n", "vlan = 10\nmtu = 1400\n") + "\n[self]\nport = 9\n"
