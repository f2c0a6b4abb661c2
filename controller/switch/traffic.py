"""Packets and bytes as pf counts them, from counters that add up whole frames. See framing.p4."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable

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
_PLACE = (1 << 64) - 1
_AT_ONCE = 128  # commands, so that those of new sessions get in between


async def read_traffic(switch: Datapath, counter: str, indexes: Iterable[int]) -> dict[int, Count]:
    counts = await switch.link.read_counters(counter, indexes)
    used = [index for index, count in counts.items() if count.packets]
    for index, framing in (await _framing(switch, counter, used, clear=False)).items():
        packets, size = counts[index]
        # A packet that came between the two readings is in the second alone.
        counts[index] = counts[index]._replace(bytes=max(0, size - _ETHERNET_HEADER * packets - framing))
    return counts


async def zero_traffic(switch: Datapath, counter: str, indexes: Iterable[int]) -> None:
    counts = await switch.link.read_counters(counter, indexes)
    used = [index for index, count in counts.items() if count.packets]
    await switch.link.zero_counters(counter, used)
    await _framing(switch, counter, used, clear=True)


async def _framing(switch: Datapath, counter: str, indexes: list[int], *, clear: bool) -> dict[int, int]:
    cells: defaultdict[int, dict[int, int]] = defaultdict(dict)  # the shift of each index in its register
    for index in indexes:
        cell, place = divmod(_FIRST_PLACE[counter] + index, 4)
        cells[cell][index] = 64 * place

    async def ask(cell: int) -> dict[int, int]:
        mask = sum(_PLACE << shift for shift in cells[cell].values()) if clear else 0
        answer = await switch.commands.send(Op.FRAMING, cell, body=mask)
        return {index: answer.body >> shift & _PLACE for index, shift in cells[cell].items()}

    wanted, found = list(cells), {}
    for start in range(0, len(wanted), _AT_ONCE):
        for answer in await asyncio.gather(*map(ask, wanted[start : start + _AT_ONCE])):
            found.update(answer)
    return found
