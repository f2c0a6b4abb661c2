"""The neighbor cache, and the P4 tables that follow it.

The controller does not see which neighbors the data plane uses, so it asks each one again from time to time.
The P4 entry stays while it asks, and goes only when the neighbor has stopped answering.
Where the host has a side of each link, Linux asks and answers, and this serves only what rules steer.
"""

from __future__ import annotations

import asyncio
import logging
import random
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from p4pf.common import netlink
from p4pf.common.errors import SetupError
from p4pf.compiler.aligned import align, unalign
from p4pf.compiler.entries import Entry
from p4pf.compiler.network import NO_MAC, Interface, Network
from p4pf.compiler.topology import Hop, Topology, link_local, to_address
from p4pf.controller.net import discovery
from p4pf.controller.net.discovery import Claim, Query, Question
from p4pf.controller.net.host import Host
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.net.packet import MalformedError
from p4pf.controller.net.ratelimit import SharedBucket
from p4pf.controller.net.wires import Wires
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Punt
from p4pf.p4src.generated.layout import IFACE_SELF, Reason

log = logging.getLogger(__name__)

LEARNED_LIMIT = 8192
UNRESOLVED_LIMIT = 256  # on each interface
WAITING_PACKETS = 64  # for each neighbor
WAITING_BYTES = 8 << 20  # for all of them
QUESTION_RATE = 500  # a second on each interface. The switch limits each station's questions to us
TRUSTED_FOR = 60.0  # seconds, give or take a quarter
RETRY_AFTER = 1.0
TRIES = 3  # to a known MAC address, and then to everyone
TABLES = ("neighbors", "bridge_neighbors")
COUNTS = ("neighbor-questions", "neighbor-answers", "address-conflicts")


@dataclass(frozen=True, slots=True)
class Parcel:
    """A packet, or its fragments, that can go on once its neighbor's MAC address is known."""

    source: int
    size: int
    send: Callable[[bytes], None]
    give_up: Callable[[], None]


@dataclass(slots=True)
class _Neighbor:
    due: float  # when to ask next
    mac: bytes | None = None
    tries: int = 0
    waiting: list[Parcel] = field(default_factory=list)


_Cache = defaultdict[int, dict[Hop, _Neighbor]]  # by interface, oldest first


class Neighbors:
    def __init__(
        self,
        switch: Datapath,
        wires: Wires,
        table: Mirror,
        counts: Counter[str],
        assumed_mac: bytes | None = None,
        host: Host | None = None,
    ) -> None:
        self._host = host
        self._doubted: set[Hop] = set()  # for the host to ask about
        self._news = asyncio.Event()
        self._switch = switch
        self._wires = wires
        self._table = table
        self.watchers: list[Callable[[Hop], None]] = []  # told when a neighbor's MAC address changes
        self._counts = counts
        self._topology = Topology(Network(()))
        self._static: dict[Hop, bytes] = {}
        self._assumed_mac = assumed_mac  # if set, each new neighbor is taken to have it, unasked
        self._learned: _Cache = defaultdict(dict)
        self._unresolved: _Cache = defaultdict(dict)
        self._waiting_bytes = 0
        self._questions: defaultdict[int, SharedBucket] = defaultdict(partial(SharedBucket, QUESTION_RATE))

    def __len__(self) -> int:
        return len(self._static) + sum(map(len, self._learned.values()))

    # Configuration

    def configure(self, topology: Topology) -> None:
        old, self._topology = self._topology, topology
        static = {
            Hop(each.interface.id, each.address.version, int(each.address)): each.mac
            for each in topology.network.neighbors
            if each.interface.id in topology.links
        }
        if topology.host is not None:
            static |= {Hop(IFACE_SELF, family, 0): topology.host.mac for family in (4, 6)}
        gone, self._static = self._static.keys() - static.keys(), static
        for hop in gone:
            self._note(hop, None)
        for iface, link in old.links.items():
            new = topology.links.get(iface)
            if new is None or _place(new)[1:] != _place(link)[1:] or not topology.is_present(new):
                for hop in [*self._learned[iface], *self._unresolved[iface]]:
                    self._forget(hop)
        for hop, mac in static.items():
            self._forget(hop)
            self._note(hop, mac)

    def adopt(self, entries: list[Entry]) -> None:
        """Keep what an earlier controller learned, and check it soon."""
        for entry in entries:
            match entry.match, entry.params:
                case (int(iface), int(family), int(word)), (mac,) if iface != IFACE_SELF:
                    hop = Hop(iface, family, unalign(family, word))
                    if iface in self._topology.links and hop not in self._static:
                        self._learn(hop, mac.to_bytes(6)).due -= TRUSTED_FOR * 0.7

    def announce(self, known: Topology | None = None) -> None:
        """Tell each link of our addresses on it, except for those that were just so in `known`."""
        for link in () if self._host else self._topology.links.values():
            before = known.links.get(link.id) if known else None
            unmoved = before.addresses if before and _place(before) == _place(link) else ()
            for own in link.addresses:
                if own not in unmoved:
                    self._transmit(link, discovery.announce(link, own.version, int(own.ip)))
            if any(own.version == 6 and own not in unmoved for own in link.addresses):
                self._report(link)

    def _report(self, link: Interface, asked: int = 0) -> None:
        ours = (hop.address for hop in self._topology.own if hop[:2] == (link.id, 6))
        for group in set(map(discovery.solicited_node, ours)):
            if asked in (0, group):
                self._transmit(link, discovery.report(link, link_local(link), group))

    async def follow_host(self) -> None:
        if (host := self._host) is None:
            return
        with host.watching(netlink.NEIGHBORS, self._news) as changed:
            while True:
                await changed()
                doubted, self._doubted = self._doubted, set()
                hops = [
                    hop
                    for cache in (self._learned, self._unresolved)
                    for each in cache.values()
                    for hop in each
                ]
                places = {
                    hop: (self._topology.links[hop.iface].name, str(to_address(*hop[1:]))) for hop in hops
                }
                try:
                    asked = {places[hop] for hop in doubted & places.keys()}
                    known = await asyncio.to_thread(host.neighbors, asked) if places else {}
                except SetupError as error:
                    log.warning("%s", error)
                    continue
                for hop, place in places.items():
                    if (
                        (mac := known.get(place))
                        and (held := self._find(hop))
                        and (held.tries or held.mac != mac)
                    ):
                        self._learn(hop, mac)

    # Sending

    def mac_of(self, hop: Hop) -> bytes | None:
        known = self._learned[hop.iface].get(hop)
        return self._static.get(hop) or (known.mac if known else None)

    def deliver(self, hop: Hop, packet: Parcel) -> None:
        if mac := self.mac_of(hop):
            packet.send(mac)
            return
        if not self._topology.is_other_host(*hop):
            self._switch.punts.count_drop(Reason.NO_NEIGHBOR)
            return
        if mac := NO_MAC if self._topology.links[hop.iface].mac == NO_MAC else self._assumed_mac:
            self._learn(hop, mac)
            packet.send(mac)
            return
        neighbor = self._unresolved[hop.iface].get(hop) or self._resolve(hop, packet.source)
        if len(neighbor.waiting) >= WAITING_PACKETS or self._waiting_bytes + packet.size > WAITING_BYTES:
            self._switch.punts.count_drop(Reason.NO_NEIGHBOR)
            return
        neighbor.waiting.append(packet)
        self._waiting_bytes += packet.size

    def _resolve(self, hop: Hop, source: int) -> _Neighbor:
        unresolved = self._unresolved[hop.iface]
        # A live host answers at once, so in a scan of empty addresses the oldest question is the one to lose.
        if len(unresolved) >= UNRESOLVED_LIMIT:
            self._forget(next(iter(unresolved)))
        neighbor = unresolved[hop] = _Neighbor(self._switch.clock.seconds)
        self._ask(hop, neighbor, source)
        return neighbor

    def _ask(self, hop: Hop, neighbor: _Neighbor, source: int = 0) -> None:
        now = self._switch.clock.seconds
        if not self._questions[hop.iface].take(now, source):
            return  # still due, and not held against the neighbor
        link = self._topology.links[hop.iface]
        if link.mac == NO_MAC:
            neighbor.due = now + TRUSTED_FOR
            return
        if self._host:
            self._doubted.add(hop)
            self._news.set()
        else:
            sender = self._topology.source(*hop) or 0
            if hop.family == 6 and (hop.iface, 6, sender) not in self._topology.own:
                sender = link_local(link)
            to = neighbor.mac if neighbor.tries < TRIES else None
            self._transmit(link, discovery.ask(link, hop.family, sender, hop.address, to))
        self._counts["neighbor-questions"] += 1
        neighbor.tries += 1
        neighbor.due = now + RETRY_AFTER

    def _transmit(self, link: Interface, frame: bytes) -> None:
        self._wires.transmit(link, frame)

    def age(self) -> None:
        now = self._switch.clock.seconds
        # Known neighbors first: a scan must not use up the questions that keep them.
        for cache, tries in ((self._learned, 2 * TRIES), (self._unresolved, TRIES)):
            for hop, neighbor in [
                item for each in cache.values() for item in each.items() if item[1].due <= now
            ]:
                if neighbor.tries < tries:
                    self._ask(hop, neighbor)
                else:
                    for packet in self._forget(hop)[:1]:
                        packet.give_up()

    def _forget(self, hop: Hop) -> list[Parcel]:
        if self._learned[hop.iface].pop(hop, None):
            self._note(hop, None)
        lost = self._take_waiting(hop)
        self._switch.punts.count_drop(Reason.NO_NEIGHBOR, len(lost))
        return lost

    def _take_waiting(self, hop: Hop) -> list[Parcel]:
        neighbor = self._unresolved[hop.iface].pop(hop, None)
        waiting = neighbor.waiting if neighbor else []
        self._waiting_bytes -= sum(packet.size for packet in waiting)
        return waiting

    # Receiving

    def receive(self, punt: Punt) -> None:
        link = self._topology.links.get(self._topology.network.home(punt.in_iface))
        try:
            if link is None:
                raise MalformedError(Reason.NO_INTERFACE)
            message = discovery.parse(punt.frame)
        except MalformedError as error:
            self._switch.punts.count_drop(error.reason)
            return
        if isinstance(message, Query):
            self._report(link, message.group)
        elif isinstance(message, Question):
            self._asked(link, message)
        else:
            self._told(link, message)

    def _asked(self, link: Interface, question: Question) -> None:
        sender = Hop(link.id, question.family, question.sender)
        if question.sender and not self._believable(sender):
            return
        for_us = (link.id, question.family, question.target) in self._topology.own
        # Any ARP request updates what is known of its sender, which is how announcements work.
        known = (for_us or question.family == 4) and self._find(sender) is not None
        if question.sender and question.mac and (known or (for_us and self._topology.is_on_link(sender))):
            self._learn(sender, question.mac)
        if not for_us:
            self._switch.punts.count_drop(Reason.NOT_FOR_US, not known)
        else:
            self._transmit(link, discovery.answer(link, question))
            self._counts["neighbor-answers"] += 1

    def _told(self, link: Interface, claim: Claim) -> None:
        hop = Hop(link.id, claim.family, claim.address)
        if not self._believable(hop):
            return
        neighbor = self._find(hop)
        mac = claim.mac or (neighbor.mac if neighbor else None)
        if neighbor is None or mac is None:
            self._switch.punts.count_drop(Reason.NOT_FOR_US)
        elif neighbor.mac is None or (claim.solicited if mac == neighbor.mac else claim.override):
            self._learn(hop, mac)
        elif mac != neighbor.mac and not neighbor.tries:
            neighbor.due = self._switch.clock.seconds  # two machines claim it: ask the one we know

    def _believable(self, hop: Hop) -> bool:
        if self._topology.is_other_host(*hop):
            return True
        self._counts["address-conflicts"] += hop in self._topology.own
        self._switch.punts.count_drop(Reason.BAD_ADDRESS)
        return False

    def _find(self, hop: Hop) -> _Neighbor | None:
        return self._learned[hop.iface].get(hop) or self._unresolved[hop.iface].get(hop)

    def _learn(self, hop: Hop, mac: bytes) -> _Neighbor:
        neighbor = _Neighbor(self._switch.clock.seconds + TRUSTED_FOR * random.uniform(0.75, 1.25), mac)
        if hop in self._static:
            return neighbor
        old = self._learned[hop.iface].get(hop)
        if old is None and sum(map(len, self._learned.values())) >= LEARNED_LIMIT:
            # The most crowded link pays, so that one link can't push out another's neighbors.
            crowded = max(self._learned.values(), key=len)
            self._forget(next(iter(crowded)))
        self._learned[hop.iface][hop] = neighbor
        if old is None or old.mac != mac:
            self._note(hop, mac)
        for packet in self._take_waiting(hop):
            packet.send(mac)
        return neighbor

    def _note(self, hop: Hop, mac: bytes | None) -> None:
        match = hop.iface, hop.family, align(hop.family, hop.address)
        for table in TABLES:
            self._table.remove((table, match))
        if mac is not None:
            table = TABLES[hop.iface in self._topology.network.bridges]
            self._table.put(Entry(table, match, "neighbor", (int.from_bytes(mac),)))
        for watcher in self.watchers:
            watcher(hop)


def _place(link: Interface) -> tuple[bytes, int | None, int | None]:
    return link.mac, link.port, link.vlan
