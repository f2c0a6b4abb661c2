"""What an overloaded firewall keeps back: punt credit for modest senders, and states for urgent traffic."""

from __future__ import annotations

from finsy.proto import p4r

from p4pf.compiler.entries import Change
from p4pf.compiler.evaluator.effects import URGENT_PRIO
from p4pf.controller.rulesets import RuleManager
from p4pf.controller.switch import Switch

# Packets a second, and burst, up to which a sender may use the reserved credit of each kind of punt.
METERS = {"source_meters": (50, 48), "interface_meters": (200, 64)}
URGENT_SHARE = 100  # one state in this many


async def start(switch: Switch, rules: RuleManager) -> None:
    meters = []
    for name, (rate, burst) in METERS.items():
        config = p4r.MeterConfig(cir=rate, cburst=burst, pir=rate, pburst=burst)
        meters.append(
            p4r.Entity(
                meter_entry=p4r.MeterEntry(meter_id=switch.link.pipeline.meter_id(name), config=config)
            )
        )
    await switch.link.write_entities(Change.MODIFY, meters)

    async def reserve_states() -> None:
        priorities = (ref.rule.set_prio for ref in rules.config.refs())
        urgent = any(prio and prio[0] >= URGENT_PRIO for prio in priorities)
        reserve = rules.options.limits["states"] // URGENT_SHARE if urgent else 0
        if reserve != switch.urgent_reserve:
            switch.urgent_reserve = reserve
            await switch.fence()

    await reserve_states()
    rules.listeners.append(reserve_states)
