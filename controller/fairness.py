"""What an overloaded firewall keeps back: punt credit for modest senders, and states for urgent traffic."""

from __future__ import annotations

from finsy.proto import p4r

from p4pf.compiler.entries import Change
from p4pf.compiler.evaluator.anchors import Anchor, per_anchor
from p4pf.compiler.evaluator.effects import URGENT_PRIO
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.link import Link
from p4pf.p4src.generated.layout import Kind

# Up to the peak rate and burst, in packets, a sender may use the reserved credit of each kind of punt.
# Up to the committed ones a station is quiet, and may use the very last of it.
METERS = {
    "source_meters": p4r.MeterConfig(cir=10, cburst=8, pir=50, pburst=48),
    "interface_meters": p4r.MeterConfig(cir=200, cburst=64, pir=200, pburst=64),
}
URGENT_SHARE = 100  # one state in this many


async def _set_meter(link: Link, name: str, config: p4r.MeterConfig) -> None:
    meter_id = link.pipeline.meter_id(name)

    def cells(index: p4r.Index | None) -> p4r.Entity:
        return p4r.Entity(meter_entry=p4r.MeterEntry(meter_id=meter_id, index=index, config=config))

    try:
        await link.write_entities(Change.MODIFY, [cells(None)])
    except WriteError:
        # BMv2 takes no wildcard in a write. An index starts with the four bits of its kind of punt.
        size = next(each.size for each in link.pipeline.p4info.meters if each.preamble.id == meter_id)
        used = range(size // 16, (max(Kind) + 1) * size // 16)
        await link.write_entities(Change.MODIFY, [cells(p4r.Index(index=index)) for index in used])


@per_anchor
def _has_urgent(anchor: Anchor) -> bool:
    return any(prio[0] >= URGENT_PRIO for ref in anchor.refs() if (prio := ref.rule.set_prio))


async def start(switch: Datapath, rules: ActiveRules) -> None:
    for name, config in METERS.items():
        await _set_meter(switch.link, name, config)

    async def reserve_states() -> None:
        urgent = any(map(_has_urgent, rules.config.anchors.values()))
        reserve = rules.options.limits["states"] // URGENT_SHARE if urgent else 0
        if reserve != switch.settings.urgent_reserve:
            switch.settings.urgent_reserve = reserve
            await switch.polls.fence()

    await reserve_states()
    rules.listeners.append(reserve_states)
