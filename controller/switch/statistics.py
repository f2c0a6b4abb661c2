"""Counts of drops and punts, of the switch and the controller together."""

from typing import NamedTuple

from p4pf.controller.switch.link import Link
from p4pf.controller.switch.polls import Polls
from p4pf.controller.switch.punts import Punts
from p4pf.p4src.generated.layout import Kind, Reason


class PuntCount(NamedTuple):
    sent: int
    refused: int  # for want of credit
    lost: int  # of those sent, in the switch's own queue or in ours


class Statistics:
    def __init__(self, link: Link, punts: Punts, polls: Polls) -> None:
        self._link = link
        self._punts = punts
        self._polls = polls

    async def start(self) -> None:
        """Count on from what the switch has sent to earlier controllers."""
        for kind, count in (await self._link.read_counters("punts")).items():
            if kind % 2 == 0 and kind // 2 in self._punts.queues:
                self._punts.queues[kind // 2].received = count.packets

    async def drops(self) -> dict[Reason, int]:
        counts = await self._link.read_counters("drops")
        drops = {reason: counts[reason].packets + self._punts.dropped[reason] for reason in Reason if reason}
        # A lost log record or reply is not a dropped packet.
        lost = (
            count.lost for kind, count in (await self.punts()).items() if kind not in (Kind.LOG, Kind.REPLY)
        )
        drops[Reason.CONGESTION] += sum(lost)
        return drops

    async def punts(self) -> dict[Kind, PuntCount]:
        counts = await self._link.read_counters("punts")
        queues = {Kind(kind): queue for kind, queue in self._punts.queues.items()}
        if any(counts[2 * kind].packets > queue.received + queue.missing for kind, queue in queues.items()):
            # A punt that was sent before a poll, and has not come by its answer, never will.
            await self._polls.fence()
            for kind, queue in queues.items():
                queue.missing = max(queue.missing, counts[2 * kind].packets - queue.received)
        return {
            kind: PuntCount(
                counts[2 * kind].packets, counts[2 * kind + 1].packets, queue.missing + queue.evicted
            )
            for kind, queue in queues.items()
        }

    async def zero(self) -> None:
        self._punts.dropped.clear()
        for queue in self._punts.queues.values():
            queue.received = queue.missing = queue.evicted = 0
        for counter in ("drops", "punts"):
            # BMv2 takes no wildcard in a write.
            await self._link.zero_counters(counter, await self._link.read_counters(counter))
