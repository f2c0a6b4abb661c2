"""Which fragments are reassembled, and that `p4pf trace` says the same."""

import pytest
from analysis_support import NETWORK, subject
from scapy.layers.inet import IP

from p4pf.compiler.analysis.journey import follow
from p4pf.compiler.analysis.probes import parse_probe
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.evaluator.reassembly import Hold, reassembly
from p4pf.compiler.rules import Direction
from p4pf.controller.net.packet import Packet

OUTSIDE, DMZ, OWN = "203.0.113.7", "10.0.2.2", "198.51.100.1"


def treated(rules, dst, flags="MF"):
    config = subject(rules.replace("; ", "\n")).configuration
    packet = Packet(bytes(IP(src="10.0.0.2", dst=dst, proto=17, frag=1, flags=flags) / bytes(8)))
    return config, reassembly(config, packet.descriptor(NETWORK.interface("lan").id), packet.fragment_proto)


@pytest.mark.parametrize(
    ("rules", "dst", "whole"),
    [
        ("block", OUTSIDE, True),
        ("set reassemble no", OUTSIDE, False),
        ("set skip on lan", OUTSIDE, True),
        ("set skip on { lan wan }", OUTSIDE, False),
        ("scrub in on lan all; block", OUTSIDE, True),
        ("scrub in on wan all", OUTSIDE, False),
        ("scrub on wan all", OUTSIDE, True),
        ("scrub on wan all", DMZ, False),
        ("scrub on wan all", OWN, False),
        ("no scrub in all; scrub out all", DMZ, True),
        ("set skip on wan; scrub out all", OUTSIDE, False),
        ("scrub out all; block in fragment", OUTSIDE, False),
        ("scrub out all; block; pass in proto udp to port 53", OUTSIDE, False),
    ],
)
def test_either_side_may_ask_for_reassembly(rules, dst, whole):
    config, found = treated(rules, dst)
    assert (found is not None) == whole
    probe = parse_probe(f"on lan udp from 10.0.0.2 to {dst} fragment", NETWORK)
    assert (follow(config, probe).treatment[Aspect.VERDICT] == Fate.REASSEMBLED) == whole


@pytest.mark.parametrize("rules", ["block in probability 10%", "block in; pass in probability 10%"])
def test_no_fragment_gets_past_the_way_out_by_chance(rules):
    assert treated(f"scrub out all; {rules}", OUTSIDE)[1] == Hold(Direction.OUT, no_df=False)


def test_the_way_out_drops_dont_fragment_unless_it_clears_it():
    assert treated("scrub out all", OUTSIDE, "MF+DF")[1] == Hold(Direction.OUT, no_df=False)
    assert treated("scrub out all no-df", OUTSIDE, "MF+DF")[1] == Hold(Direction.OUT, no_df=True)
