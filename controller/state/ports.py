"""Source ports for the sessions that the controller starts, and the search when few are left."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Container
from itertools import chain
from typing import NamedTuple, TypeVar

from p4pf.compiler.evaluator.flow import Flow
from p4pf.controller.state.allocator import Allocator
from p4pf.controller.state.keys import from_key, key_of
from p4pf.controller.state.mappings import Mappings
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import PORTS_AT_ONCE, Op

ICMP_IDS = (1, 65535)
SPARE_PORTS = (50001, 65535)  # for a redirected flow whose own is taken
MOST_REMEMBERED = 1024
# A large range that was found full is not searched again for this many microseconds a port. A flood that has
# used it up would otherwise take all our time. The switch goes on trying its few ports for each flow.
REST = 100
LARGE = 256

T = TypeVar("T")


class Scope(NamedTuple):
    """The ports of one address, towards one remote address and port."""

    key: int  # that of the replies, less the port, which is its lowest sixteen bits
    ports: range

    @classmethod
    def of(cls, flow: Flow, ports: tuple[int, int] | None) -> Scope:
        """`flow` has its new source address."""
        key = key_of(flow._replace(sport=0).reverse())
        return cls(key, range(ports[0], ports[1] + 1) if ports else range(flow.sport, flow.sport + 1))

    def gave(self, flow: Flow) -> bool:
        """Whether a flow leaves with a source from here."""
        return from_key(self.key).dst == flow.src and flow.sport in self.ports


class Ports:
    def __init__(self, switch: Datapath, known: Container[int], allocator: Allocator) -> None:
        self._switch = switch
        self._known = known  # keys that are most likely taken
        self._allocator = allocator
        self.mappings = Mappings()
        self._free: dict[Scope, list[int]] = {}  # what a search has found
        self._full: dict[Scope, int] = {}  # until when
        self._searches: dict[Scope, asyncio.Task[bool]] = {}
        self._askers: Counter[Scope] = Counter()

    def propose(self, scope: Scope) -> int | None:
        """A port to try, or None if the range is known to be full."""
        if self._full.get(scope, 0) > self._switch.clock.now:
            return None
        if free := self._free.get(scope):
            return free.pop()
        for port in self._allocator.ports(scope.ports):
            if scope.key | port not in self._known:
                break
        return port

    def propose_unmapped(self, scope: Scope) -> int | None:
        """As `propose`, for a new endpoint-independent mapping."""
        reply = from_key(scope.key)
        mapped, port = self.mappings.ports(reply.family, reply.dst), self.propose(scope)
        if port is None or port not in mapped:
            return port
        # A flood that has used the range up must not cost a walk through it for each packet.
        thorough = len(scope.ports) < LARGE or len(mapped) < len(scope.ports)
        start = port - scope.ports.start
        ports = chain(
            self._allocator.ports(scope.ports), *(scope.ports[start:], scope.ports[:start]) * thorough
        )
        return next((each for each in ports if each not in mapped), None)

    def forget(self) -> None:
        """Sessions have been killed, so no range is known to be full."""
        self._full.clear()

    def search(self, scope: Scope, reply_key: int) -> asyncio.Task[bool]:
        """Whether a port is free, which `propose` then gives. `reply_key` shows any later rdr-to."""
        self._askers[scope] += 1
        if scope not in self._searches:
            self._searches[scope] = task = asyncio.create_task(self._search(scope, reply_key >> 16 << 16))
            task.add_done_callback(lambda _: (self._searches.pop(scope), self._askers.pop(scope)))
        return self._searches[scope]

    async def _search(self, scope: Scope, key: int) -> bool:
        entropy, ports = self._allocator.entropy, scope.ports
        firsts = list(ports[::PORTS_AT_ONCE])
        entropy.shuffle(firsts)
        for first in firsts:
            taken = (await self._switch.commands.send(Op.PORTS, body=key | first)).body
            if free := [
                first + bit for bit in range(PORTS_AT_ONCE) if first + bit in ports and not taken >> bit & 1
            ]:
                entropy.shuffle(free)
                # No more than are waited for, or later flows would get ports next to these.
                _remember(self._free, scope, free[: self._askers[scope]])
                return True
        if len(ports) >= LARGE:
            _remember(self._full, scope, self._switch.clock.now + REST * len(ports))
        return False


def _remember(memory: dict[Scope, T], scope: Scope, value: T) -> None:
    if len(memory) >= MOST_REMEMBERED:
        del memory[next(iter(memory))]
    memory[scope] = value
