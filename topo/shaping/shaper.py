"""Keeps each port's device shaped as the controller wants, and gives it back as it was."""

import contextlib
import fcntl
import json
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from p4pf.common import netlink
from p4pf.common.errors import SetupError
from p4pf.common.shaping import HANDLE, Class, Counts, Outcome
from p4pf.common.tools import run_tool
from p4pf.topo.namespaces import private_network
from p4pf.topo.shaping import plan, qdiscs
from p4pf.topo.watch import watching

EARLIER = Path("/run/p4pf-qdiscs")
"""What the devices had before. It outlives a crash, as our qdiscs do, and like them not a reboot."""
FORMAT_VERSION = 1
_GET_MTU, _REQUEST = 0x8921, struct.Struct("16si20x")


class Shaper:
    def __init__(self, devices: Callable[[], Mapping[int, str]]) -> None:
        """`devices` gives the name of each port's device, as of now."""
        self.obstacle: str | None = None  # why this switch can't shape
        self._devices = devices
        self._wanted: Mapping[int, Sequence[Class]] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._held: dict[int, plan.Plan] = {}  # by the device's index
        self._indexes: dict[int, int] = {}  # by port
        # So that the news of a failed attempt does not bring on the next.
        self._failed: dict[int, tuple[object, Outcome]] = {}
        self._mending = threading.Lock()
        self._watch = contextlib.ExitStack()
        self._is_open = self._is_watched = self._is_mended = False

    @contextlib.contextmanager
    def shaping(self) -> Iterator[None]:
        """Only a clean stop gives the devices back: the end of the block, or KeyboardInterrupt."""
        self._is_open, is_clean = True, False
        try:
            yield
            is_clean = True
        except KeyboardInterrupt:
            is_clean = True
            raise
        finally:
            with self._mending:
                self._is_open = False
            self._watch.close()
            if is_clean:
                self._wanted = {}
                self._mend_all()

    def shape(self, wanted: Mapping[int, Sequence[Class]]) -> dict[int, Outcome]:
        with self._mending:
            if self._is_open:
                self._wanted, self._failed = wanted, {}
                if wanted and not self._is_watched and not self.obstacle:
                    news = netlink.LINKS | netlink.FILTERS
                    self._watch.enter_context(watching(news, self._mend, lambda: self._is_mended))
                    self._is_watched = True
                self._mend_all()
            return self._outcomes

    def counts(self) -> tuple[dict[int, Outcome], dict[int, dict[int, Counts]]]:
        """Of the classes that hold packets, by port."""
        with self._mending:
            found = {}
            for port, index in self._indexes.items():
                with contextlib.suppress(OSError, KeyError):
                    found[port] = dict(_counts(index, self._held[index]))
            return self._outcomes, found

    def _mend(self) -> None:
        with self._mending:
            if self._is_open:
                before = self._outcomes
                self._mend_all()
                for port, outcome in self._outcomes.items():
                    if outcome != before.get(port):
                        _say(f"queues of port {port}: {outcome.discipline or '; '.join(outcome.remarks)}")

    def _mend_all(self) -> None:
        numbers = {name: index for index, name in socket.if_nameindex()}
        ours = {port: name for port, name in self._devices().items() if name in numbers}
        wanted = {} if self.obstacle else {port: ours[port] for port in self._wanted if port in ours}
        self._indexes = {port: numbers[name] for port, name in wanted.items()}
        roots = qdiscs.roots()
        # Among them is what a crash has left.
        for index in {*self._held, *(numbers[name] for name in ours.values())} - {*self._indexes.values()}:
            self._held.pop(index, None)
            if roots.get(index) == HANDLE:
                _give_back(index)
        outcomes = dict.fromkeys(self._wanted, Outcome(None, (self.obstacle or "its device is missing",)))
        for port, index in self._indexes.items():
            is_ours = roots.get(index) == HANDLE
            outcomes[port] = self._mend_one(self._wanted[port], wanted[port], index, is_ours)
        self._outcomes = outcomes
        self._is_mended = bool(self.obstacle) or len(wanted) == len(self._wanted)

    def _mend_one(self, classes: Sequence[Class], name: str, index: int, is_ours: bool) -> Outcome:
        old, attempt = self._held.pop(index, None), None
        try:
            mtu = _mtu(name)
            attempt = mtu, [node.handle for node in qdiscs.read(qdiscs.QDISC, index) if not is_ours]
            if index in self._failed and self._failed[index][0] == attempt:
                return self._failed[index][1]
            new = plan.plan(classes, mtu)
            if not is_ours:
                _remember(index)
                old = None
            elif not (old and old.kind == new.kind and _is_whole(index, old)):
                qdiscs.remove_root(index)
                old = None
            is_ours = True
            # tc's batches have quotes and comments.
            device = name if re.fullmatch(r"[\w.@+~-]+", name, re.ASCII) else f"if{index}"
            if lines := [f"{verb} dev {device} {rest}\n" for verb, rest in plan.commands(old, new)]:
                run_tool("tc", "-batch", "-", stdin="".join(lines))
        except (SetupError, OSError) as error:
            if is_ours:
                _give_back(index)
            self._failed[index] = attempt, Outcome(None, (str(error),))
            return self._failed[index][1]
        self._held[index] = new
        self._failed.pop(index, None)
        return new.outcome


def _say(news: str) -> None:
    with contextlib.suppress(OSError):
        print(f"p4pf: {news}", file=sys.stderr)


def _mtu(name: str) -> int:
    with socket.socket(socket.AF_UNIX) as asker:
        return int(_REQUEST.unpack(fcntl.ioctl(asker, _GET_MTU, _REQUEST.pack(os.fsencode(name), 0)))[1])


def _is_whole(index: int, held: plan.Plan) -> bool:
    handles = {node.handle >> 16 for node in qdiscs.read(qdiscs.QDISC, index)}
    return all(plan.holder(own) in handles for own, step in held.steps.items() if step.qdiscs)


def _counts(index: int, held: plan.Plan) -> Iterator[tuple[int, Counts]]:
    holders = {node.handle >> 16: node for node in qdiscs.read(qdiscs.QDISC, index)}
    classes = {node.handle: node for node in qdiscs.read(qdiscs.CLASS, index)}
    for own in (own for own, step in held.steps.items() if step.qdiscs):
        outer = classes[HANDLE << 16 | own].counts
        yield own, holders[plan.holder(own)].counts._replace(borrows=outer.borrows, suspends=outer.suspends)


def _file(index: int) -> Path:
    return EARLIER / f"{os.stat('/proc/thread-self/ns/net').st_ino}-{index}"


def _remember(index: int) -> None:
    """Raises SetupError unless the device can get back what it has."""
    if not (nodes := qdiscs.snapshot(index)):
        _file(index).unlink(missing_ok=True)
        return
    if nodes[0].handle >> 16 == HANDLE:
        return  # Linux's list of all qdiscs can skip one while it changes
    steps = qdiscs.recipe(nodes)
    lost = SetupError(
        f"its device has a {nodes[0].kind} qdisc that could not be put back; `tc qdisc del` frees it"
    )
    if qdiscs.has_filters(index, nodes):
        raise lost
    try:
        with private_network():
            qdiscs.restore(socket.if_nametoindex("lo"), steps)
    except OSError:
        raise lost from None
    EARLIER.mkdir(mode=0o700, exist_ok=True)
    _file(index).write_text(json.dumps({"version": FORMAT_VERSION, "steps": steps}))


def _give_back(index: int) -> None:
    try:
        if qdiscs.roots().get(index) == HANDLE:
            qdiscs.remove_root(index)
        with contextlib.suppress(FileNotFoundError):
            stored = json.loads(_file(index).read_text())
            if not isinstance(stored, dict) or stored.get("version") != FORMAT_VERSION:
                raise ValueError(f"this p4pf reads only version {FORMAT_VERSION} of {_file(index)}")
            _file(index).unlink()
            if not qdiscs.roots().get(index):
                qdiscs.restore(index, stored["steps"])
    except (OSError, ValueError) as error:
        _say(f"device {index} did not get its earlier qdisc back: {error}")
