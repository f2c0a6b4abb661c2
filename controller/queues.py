"""Has the switch's devices shaped as the queues say, and tells the pipeline each queue's class."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from p4pf.common.shaping import DEFAULT_ID, HANDLE, LAST_ID, Class, Counts, Leaf, Outcome, Rates
from p4pf.compiler.diagnostics import Diagnostic
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.network import Interface
from p4pf.compiler.queues import Curve, Queue, Tree, links_of, placed, takers, trees
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.errors import WriteError
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.switch.link import Link
from p4pf.p4src.generated.layout import RulesetOption

log = logging.getLogger(__name__)

# Where there are no queues, Linux's priority for each of pf's. pfifo_fast, prio and ets have three bands.
_LINUX_PRIORITIES = (1, 2, 3, 4, 6, 6, 7, 7)
_UNSHAPED = Class(DEFAULT_ID, 0, "", Leaf(1000))


@dataclass
class Device:
    """The classes of one port, which its VLANs share."""

    classes: list[Class] = field(default_factory=list)
    ids: dict[Interface, dict[str, int]] = field(default_factory=dict)
    """Of the classes that hold packets, by queue."""
    _taken: set[int] = field(default_factory=set)

    def add(self, link: Interface, tree: Tree) -> None:
        holding, below = takers(tree), dict[str | None, int]()
        for queue in tree:
            below[queue.parent] = below.get(queue.parent, 0) + (queue.share.rate if queue.share else 0)
        self.ids[link], parents = {}, dict[str | None, int]({None: 0})
        for queue in tree:
            name, parent = f"{link.vlan or 0} {queue.name}", parents[queue.parent]
            own = queue
            if queue.name in below:
                parents[queue.name] = inner = self._id(f"{name}/")
                self.classes.append(_class(inner, parent, name, queue)._replace(leaf=None))
                # CBQ's parents hold packets too, and Linux's do not. Those get what the children leave.
                rest = max(0, (queue.share.rate if queue.share else 0) - below[queue.name])
                parent, own = inner, replace(queue, share=Curve(rest), ceiling=None)
            if queue.name in holding:
                number = DEFAULT_ID if queue.default and link.vlan is None else self._id(name)
                self.classes.append(_class(number, parent, name, own))
                self.ids[link][queue.name] = number

    def _id(self, name: str) -> int:
        """It follows from the name, and so outlasts reloads and restarts."""
        number = zlib.crc32(name.encode(errors="backslashreplace"))
        while (own := DEFAULT_ID + 1 + number % (LAST_ID - DEFAULT_ID)) in self._taken:
            number += 1
        self._taken.add(own)
        return own


def _rates(curve: Curve | None) -> Rates | None:
    return (curve.rate, curve.first, curve.milliseconds) if curve else None


def _class(own: int, parent: int, name: str, queue: Queue) -> Class:
    leaf = Leaf(*(getattr(queue, each) for each in Leaf._fields))
    share, floor, ceiling = map(_rates, (queue.share, queue.floor, queue.ceiling))
    ranks = queue.scheduler in ("cbq", "priq", "fairq")
    return Class(own, parent, name, leaf, share, floor, ceiling, queue.priority, ranks)


def lay_out(links: Mapping[Interface, Tree]) -> tuple[dict[int, Device], dict[int, Outcome]]:
    """By port: the classes, and the ports that would have too many."""
    devices: dict[int, Device] = {}
    crowded: dict[int, Outcome] = {}
    for link, tree in sorted(links.items(), key=lambda item: item[0].vlan or 0):
        assert link.port is not None
        device = devices.setdefault(link.port, Device([] if link.vlan is None else [_UNSHAPED]))
        if len(device.classes) + 2 * len(tree) < LAST_ID:
            device.add(link, tree)
        else:
            crowded[link.port] = Outcome(None, (f"its port would have more than {LAST_ID:,} classes",))
    return {port: each for port, each in devices.items() if port not in crowded}, crowded


class Queues:
    def __init__(self, link: Link, rules: ActiveRules) -> None:
        self._link = link
        self._rules = rules
        self._tables = Mirror(link, "queue_classes", "prio_classes")
        self._links: dict[Interface, Tree] = {}
        self._devices: dict[int, Device] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._usual: dict[tuple[int, int], int] = {}
        self._shaped_for: object = None
        self._classified_for: object = None
        self._refusal: str | None = None

    async def start(self) -> None:
        await self._tables.read()
        await self._follow()
        self._rules.listeners.append(self._follow_aloud)

    async def _follow_aloud(self) -> None:
        """For a change that no load has made, as when `egress` moves."""
        links, before = self._links, self._outcomes
        await self._follow()
        if links != self._links or before != self._outcomes:
            for warning in self.warnings():
                log.warning("%s", warning)

    async def _follow(self) -> None:
        config = self._rules.config
        # Each load of queues asks again, since the user may have removed an obstacle.
        cause = config.queues and (config.queues, config.network, config.main.serial)
        if cause != self._shaped_for:
            links = placed(config.queues, config.network)
            devices, crowded = lay_out(links)
            outcomes = await self._link.shape({port: each.classes for port, each in devices.items()})
            self._links, self._devices, self._outcomes = links, devices, outcomes | crowded
            self._shaped_for = cause
        is_used = RulesetOption.QUEUES in config.ruleset_options
        inputs = is_used and (cause, config.network, config.registry.queues)
        if inputs != self._classified_for:
            self._usual = {}
            self._tables.replace(self._entries(config) if is_used else ())
            try:
                await self._tables.flush()
                self._refusal = None
            except WriteError as error:
                self._refusal = f"some packets take the default queue and not their own: {error}"
            self._classified_for = inputs

    def _entries(self, config: Configuration) -> Iterator[Entry]:
        network, pairs = config.network, config.registry.queues
        for each in network.links.values():
            # As on a BSD, a VLAN with no queues of its own meets its parent's.
            link = each if each in self._links else network.interface(each.parent or "")
            if link is None or link not in self._links or link.port not in self._devices:
                for prio, priority in enumerate(_LINUX_PRIORITIES, 1):
                    yield Entry("prio_classes", (each.id, prio), "rank", (priority,))
                continue
            ids = {name: HANDLE << 16 | own for name, own in self._devices[link.port].ids[link].items()}
            default = next(ids[queue.name] for queue in self._links[link] if queue.default)
            for prio in range(len(_LINUX_PRIORITIES) + 1):
                yield Entry("prio_classes", (each.id, prio), "rank", (default,))
            for own, names in pairs.items():
                if (classes := tuple(ids.get(name, default) for name in names)) != (default, default):
                    yield Entry("queue_classes", (each.id, own), "enqueue", classes)
                    self._usual[each.id, own] = classes[0]

    def class_of(self, iface: int, queues: int) -> int:
        """Of the first of a policy's queues, for a frame of the controller's. 0 leads to the default."""
        return self._usual.get((iface, queues), 0)

    def disciplines(self) -> list[str]:
        """What shapes where, for whoever has loaded the queues."""
        names: dict[str, list[str]] = {}
        for link in self._links:
            if discipline := self._outcome(link).discipline:
                names.setdefault(discipline, []).append(link.name)
        return [f"queues on {', '.join(some)} are shaped by {kind}" for kind, some in names.items()]

    def _outcome(self, link: Interface) -> Outcome:
        return self._outcomes.get(link.port or 0, Outcome(None))

    def warnings(self) -> list[str]:
        config, found = self._rules.config, []
        for name, tree in trees(config.queues).items():
            if not links_of(name, config.network):
                found.append((tree, f"queues on {name} are not shaped: it stands for no link now"))
        for link, tree in self._links.items():
            discipline, remarks = self._outcome(link)
            lead = f"queues on {link.name}{'' if discipline else ' are not shaped'}"
            found += [(tree, f"{lead}: {remark}") for remark in remarks]
            if link.parent and config.network.interface(link.parent) in self._links:
                found.append((tree, f"queues on {link.name} stand beside those on {link.parent}, not within"))
        said = [
            Diagnostic(replace(tree[0].position, text=None), cause, warning=True) for tree, cause in found
        ]
        return [*map(str, said), *filter(None, [self._refusal])]

    async def listing(self, with_counts: bool) -> list[dict[str, Any]]:
        """A tree is listed once for each of its links, or else as it is written."""
        now = await self._link.queue_counts() if with_counts and self._devices else {}
        rows: list[dict[str, Any]] = []
        for name, tree in trees(self._rules.config.queues).items():
            links = [link for link, held in self._links.items() if held == tree]
            for link in links:
                port = link.port or 0
                outcome, counts = now.get(port, (self._outcome(link), {}))
                ids = self._devices[port].ids[link] if port in self._devices else {}
                own = {queue: counts.get(number, Counts()) for queue, number in ids.items()}
                rows += _rows(tree, link.name, outcome.discipline, own if with_counts else None)
            rows += [] if links else _rows(tree, name, None, {} if with_counts else None)
        return rows


def _rows(
    tree: Tree, interface: str, discipline: str | None, counts: dict[str, Counts] | None
) -> Iterator[dict[str, Any]]:
    root = tree[0]
    if counts and root.scheduler == "cbq":
        # CBQ alone counts what a queue sends for its parents too.
        for queue in reversed(tree):
            if queue.parent:
                above, own = counts[queue.parent], counts[queue.name]
                sums = {"packets": above.packets + own.packets, "bytes": above.bytes + own.bytes}
                counts[queue.parent] = above._replace(**sums)
    for queue in tree[root.scheduler in ("priq", "fairq") :]:
        yield {
            "name": queue.name,
            "interface": interface,
            "parent": queue.parent,
            "text": queue.text.replace(f"{queue.name} on {root.on} ", f"{queue.name} on {interface} ", 1),
            "scheduler": queue.scheduler,
            "discipline": discipline,
            "qlimit": queue.qlimit,
            **({} if counts is None else counts.get(queue.name, Counts())._asdict()),
        }
