"""Real and large rule sets, on the engine, against the evaluator."""

import random

import pytest
from rules_support import CORPUS, FULL, NO_CORPUS, configure, parse
from rules_support.probes import has_cause_to_punt, journey
from rules_support.samples import aimed_packets, classbench, real_roots, starter_net

from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.network_file import parse_network

pytestmark = pytest.mark.skipif(not CORPUS, reason=NO_CORPUS)


@pytest.mark.parametrize("root", real_roots(), ids=lambda root: root.name)
def test_real_rule_sets(rig, root):
    network = parse_network(starter_net(root))
    configuration = Configuration(network).load(parse(root / "etc" / "pf.conf", network=network, root=root))
    rig.load(configuration)
    decided = [
        rig.check(packet, may_punt=any(map(has_cause_to_punt, journey(configuration, packet).outcomes)))
        for packet in aimed_packets(random.Random(1), configuration, 3000 if FULL else 200)
    ]
    assert any(decided)


@pytest.mark.parametrize(
    "name", ["acl1_1k", "fw1_1k", pytest.param("fw1_10k", marks=pytest.mark.slow)] + ["acl1_10k"] * FULL
)
def test_classbench(rig, name):
    configuration = configure(classbench(name))
    rig.load(configuration)
    for packet in aimed_packets(random.Random(1), configuration, 200):
        assert rig.check(packet)
