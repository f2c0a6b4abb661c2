"""Packets and bytes as pf counts them, from counters that add up whole frames. See framing.p4."""

from __future__ import annotations

from collections.abc import Iterable

from p4pf.controller.switch.commands import WHOLE_COUNT
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.switch.link import Count
from p4pf.p4src.generated import layout
from p4pf.p4src.generated.layout import Op

_FIRST_PLACE = {
    "rules": layout.FRAMING_OF_RULES,
    "addresses": layout.FRAMING_OF_ADDRESSES,
    "traffic": layout.FRAMING_OF_TRAFFIC,
}
_ETHERNET_HEADER = 14


async def read_traffic(switch: Datapath, counter: str, indexes: Iterable[int]) -> dict[int, Count]:
    counts = await switch.link.read_counters(counter, indexes)
    used = [index for index, count in counts.items() if count.packets]
    for index, framing in (await _framing(switch, counter, used, clear=False)).items():
        packets, size = counts[index]
        # A packet that came between the two readings is in the second alone.
        counts[index] = counts[index]._replace(bytes=max(0, size - _ETHERNET_HEADER * packets - framing))
    return counts


async def zero_traffic(switch: Datapath, counter: str, indexes: Iterable[int]) -> None:
    used = await switch.link.used_cells(counter, indexes)
    await switch.link.zero_counters(counter, used)
    await _framing(switch, counter, used, clear=True)


async def _framing(switch: Datapath, counter: str, indexes: list[int], *, clear: bool) -> dict[int, int]:
    first = _FIRST_PLACE[counter]
    found = await switch.commands.counts(Op.FRAMING, (first + each for each in indexes), clear * WHOLE_COUNT)
    return {place - first: count for place, count in found.items()}
