"""The real pipeline and controller, in this process, taking one packet at a time."""

from __future__ import annotations

import asyncio
import random
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple, Self

from p4pf import engine
from p4pf.compiler.analysis.framing import topology_of
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import ACK, SYN
from p4pf.compiler.topology import Hop
from p4pf.controller import firewall, wire
from p4pf.controller.errors import ControllerError
from p4pf.controller.ethernet import ETHER_ARP, ETHER_TYPES, ETHER_VLAN, encapsulate
from p4pf.controller.net import discovery, pflog
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.packet import Packet, frame
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.settings import Settings
from p4pf.controller.state.keys import key_of
from p4pf.controller.state.session import Session
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.switch.polls import POLL_INTERVAL
from p4pf.controller.switch.punt_queue import CAPACITY
from p4pf.p4src.generated.layout import CPU_PORT, IFACE_SELF, RESERVED_CREDIT, Command, Op, Reason, Record
from p4pf.replay.allocator import CapturedAllocator
from p4pf.replay.link import Cells, DirectLink
from p4pf.replay.loop import SteppedLoop

NEIGHBOR_MAC = bytes.fromhex("020000000000")
# The switch's clock has 48 bits, so a longer silence counts as this long.
LONGEST_GAP = 30 * 86400 * 10**9
_LATEST = 1 << 45  # microseconds
_START = 10**9
_POLL_EVERY = round(POLL_INTERVAL * 1e9)
# Poll before punts reach the credit that is metered.
_PUNTS_PER_POLL = (min(CAPACITY.values()) - RESERVED_CREDIT) * 256 // 2
_PACKETS_PER_POLL = 256


class Effects(NamedTuple):
    """All that one packet caused."""

    runs: list[Cells]  # what each trip through the pipeline counted
    drops: list[tuple[int, Reason]]  # by the controller, each with the number of runs before it
    sent: list[tuple[int, bytes]]  # port and frame


class Header(NamedTuple):
    """Of a frame that arrives. By default it is for the firewall, and has its link's tag."""

    dst: bytes | None = None
    src: bytes = NEIGHBOR_MAC
    vlan: int | None = None


class _Log(Logbook):
    """Writes every record at once, stamped with the time of the packet in hand."""

    def __init__(self, settings: NetSettings, file: BinaryIO | None) -> None:
        super().__init__(settings)
        self.time = 0
        self._output = file
        if file is not None:
            file.write(pflog.FILE_HEADER)

    def write(self, record: pflog.LogRecord) -> None:
        self.counts["log-records"] += 1
        if self._output is not None:
            microseconds = self.time // 1000 % (10**6 << 32)
            self._output.write(record.as_pcap(microseconds, self._settings.log_snaplen))


class Rig:
    def __init__(
        self,
        startup: Startup,
        seed: int,
        log_file: BinaryIO | None,
        *,
        captured: bool = True,
        pipeline: Pipeline | None = None,
        switch: engine.Switch | None = None,
        neighbor_mac: bytes = NEIGHBOR_MAC,
    ) -> None:
        """Unless `captured`, the switch draws ports and offsets by itself, as it does on the wire."""
        net = NetSettings(log_devices=False, log_rate=sys.maxsize, assumed_mac=neighbor_mac)
        self._settings = Settings(startup, net=net)
        self.allocator = CapturedAllocator(random.Random(seed))
        self.allocator.lends = not captured
        self._engine = switch or engine.Switch(cpu_port=CPU_PORT, seed=seed)
        self._link = DirectLink(self._engine, pipeline or Pipeline.builtin())
        self._log = _Log(net, log_file)
        self._drops: list[tuple[int, Reason]] = []
        self._latest: int | None = None  # stamp
        self.clock = _START  # nanoseconds
        self._polled = _START
        self._unpolled = 0  # packets

    def __enter__(self) -> Self:
        self._loop = SteppedLoop()
        self._engine.set_clock(self.clock // 1000)
        self._life = self._loop.create_task(self._live())
        try:
            self._settle()
        except BaseException:
            self._loop.finish()
            raise
        self.firewall.switch.punts.on_drop = lambda reason, _: self._drops.append(
            (len(self._link.runs), reason)
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.finish()

    async def _live(self) -> None:
        async with firewall.running(self._link, self._settings, self._log, self.allocator) as self.firewall:
            await asyncio.Event().wait()

    @property
    def logged(self) -> int:
        return self._log.counts["log-records"]

    def _settle(self) -> None:
        self._loop.settle()
        if self._life.done():
            self._life.result()

    def do(self, step: Callable[[], object]) -> None:
        """Call into the controller, and let it finish what that starts."""
        self._loop.call_soon(step)
        self._settle()

    def advance(self, stamp: int) -> bool:
        """Move the clock to a packet's stamp, and expire what is due. False if the stamp lies in the past."""
        self._log.time = stamp
        gap = 0 if self._latest is None else stamp - self._latest
        if gap >= 0:
            self._latest = stamp
            self.clock += min(gap, LONGEST_GAP)
            if self.clock // 1000 > _LATEST:
                raise ControllerError("the captures span more than a year; replay them in parts")
            self._engine.set_clock(self.clock // 1000)
        self._unpolled += 1
        if (
            self.clock - self._polled >= _POLL_EVERY
            or self._link.punted >= _PUNTS_PER_POLL
            or self._unpolled >= _PACKETS_PER_POLL
        ):
            self._poll()
        return gap >= 0

    def _poll(self) -> None:
        # What one poll lets the controller expire, only a second tells adaptive timeouts and syncookies.
        for _ in range(2 if self.clock - self._polled >= 2 * _POLL_EVERY else 1):
            self._loop.create_task(self.firewall.switch.polls.fence())
            self._settle()
        self._polled, self._unpolled, self._link.punted = self.clock, 0, 0

    def session_of(self, flow: Flow) -> Session | None:
        """The one whose packets arrive so, on any interface."""
        [(_, payload)] = self._engine.inject(
            CPU_PORT, wire.order(Command(Op.FIND), Record(key_of(flow)).pack())
        )
        answer = wire.Answer.parse(payload)
        return Session.found(answer.slot, answer.record) if answer.slot else None

    def expect(self, packet: Packet, sent_as: Packet | None, answer_seq: int | None) -> None:
        """Have the next packet treated as the live firewall did, as far as the rules leave that to chance."""
        self.allocator.expect(packet, sent_as, answer_seq)
        if sent_as and packet.flags & (SYN | ACK) == SYN | ACK:
            self.do(partial(self.allocator.correct, self.firewall.states, packet))

    def introduce(self, link: Interface, mac: bytes, hop: Hop | None = None) -> None:
        """Have the firewall hear a station on a link and, as if that asked for it, learn it as a neighbor."""
        rules, station = self.firewall.rules, replace(link, mac=mac)
        # A bridge learns the sender of a frame to itself, and drops the frame.
        frames = [encapsulate(station, mac, ETHER_ARP, b"")] if rules.network.home(link.id) != link.id else []
        if hop and (own := topology_of(rules.network).source(*hop)) is not None:
            frames.append(discovery.ask(station, hop.family, hop.address, own, None))
        for each in frames:
            self._link.receive(link.port or 0, each)
        self._settle()

    def framed(self, link: Interface, family: int, ip: bytes, header: Header) -> bytes:
        network, vlan = self.firewall.rules.network, link.vlan or header.vlan
        tag = b"" if vlan is None else (ETHER_VLAN << 16 | vlan).to_bytes(4)
        to = header.dst or (network.by_id(network.home(link.id)) or link).mac
        return to + header.src + tag + ETHER_TYPES[family].to_bytes(2) + ip

    def arrive(self, link: Interface | None, family: int, ip: bytes, header: Header = Header()) -> Effects:  # noqa: B008
        """Settle a packet that arrives on a link, or with None, one that the firewall itself sends."""
        effects = Effects([], [], [])
        self._link.runs, self._drops, self._link.sent = effects
        if link is None:
            self.firewall.switch.punts.inject(frame(family, ip), IFACE_SELF)
        else:
            self._link.receive(link.port or 0, self.framed(link, family, ip, header))
        if self._link.has_mail:
            self._settle()
        self._link.runs, self._drops, self._link.sent = [], [], []
        return effects
