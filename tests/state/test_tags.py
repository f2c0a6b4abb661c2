"""A state may carry the tag of a rule that it does not name."""

import asyncio

from replay_support import NET
from scapy.layers.inet import IP, UDP

from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
from p4pf.controller.rulesets.files import Startup
from p4pf.replay.rig import Rig


def test_a_tag_is_freed_with_the_last_state_that_carries_it(tmp_path):
    (tmp_path / "pf.conf").write_text("pass in tag INSIDE no state\npass out\n")
    (tmp_path / "net.toml").write_text(NET)
    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
        rig.advance(0)
        rules, packet = rig.firewall.manager, IP(src="10.0.0.2", dst="203.0.113.7") / UDP(sport=9, dport=9)
        tag = rules.active.config.registry.tag_id("INSIDE")
        assert rig.arrive(parse_network(NET).interface("lan"), 4, bytes(packet)).sent

        async def tags_after(change):
            await change
            await rules.ids.collect()
            left.append(rules.active.config.registry.tag_name(tag))

        left = []
        rig.do(lambda: asyncio.create_task(tags_after(rules.flush("", False, ["rules"]))))
        rig.do(lambda: asyncio.create_task(tags_after(rig.firewall.states.kill())))
        assert left == ["INSIDE", None]


def test_the_switch_is_not_asked_about_a_load_that_is_on_its_way(tmp_path):
    (tmp_path / "pf.conf").write_text("pass\n")
    (tmp_path / "net.toml").write_text(NET)
    with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
        config, states, asked = rig.firewall.manager.active.config, rig.firewall.states, []
        config.load(load_ruleset("block\n", config.network), config.registry.draft())

        async def rule_states(ids, zero):
            asked.append(set(ids))
            return {}

        states.rule_states = rule_states
        rig.advance(0)
        rig.do(lambda: asyncio.create_task(states.rule_ids()))
        assert asked == [set()]
