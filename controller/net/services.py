"""The router around the filter: one object that takes every kind of punt that needs no session."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable
from functools import partial

from p4pf.compiler.aligned import unalign
from p4pf.compiler.evaluator.reassembly import reassembly
from p4pf.compiler.network import MIN_IPV6_MTU, Network
from p4pf.compiler.rules import Dialect
from p4pf.compiler.topology import Hop
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.ethernet import link_header, priority_of
from p4pf.controller.net import copies, families, neighbors, replies, responder
from p4pf.controller.net.clones import Clones
from p4pf.controller.net.host import Host
from p4pf.controller.net.logbook import Logbook
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.net.output import Output
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.controller.net.reassembly import Limits, Reassembler
from p4pf.controller.net.recorder import Recorder
from p4pf.controller.net.routing import RoutingTables
from p4pf.controller.net.settings import NetSettings
from p4pf.controller.net.wires import Wires
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Punt
from p4pf.p4src.generated.layout import Flag, Inject, Kind, Reason

AGE_EVERY = 0.2  # seconds


class NetServices:
    def __init__(
        self,
        switch: Datapath,
        rules: ActiveRules,
        routing: RoutingTables,
        settings: NetSettings,
        logbook: Logbook,
        host: Host | None,
        class_of: Callable[[int, int], int],
    ) -> None:
        self.host = host
        self._switch = switch
        self._rules = rules
        self._routing = routing
        self._settings = settings
        self._logbook = logbook
        names = (*neighbors.COUNTS, *responder.COUNTS, "reassembled", "fragmented")
        self._counts = Counter(dict.fromkeys(names, 0))
        self._neighbor_table = Mirror(switch.link, *neighbors.TABLES)
        self._wires = Wires(switch)
        self._neighbors = neighbors.Neighbors(
            switch, self._wires, self._neighbor_table, self._counts, settings.assumed_mac, host
        )
        self._output = Output(switch.punts, self._wires, self._neighbors, self._counts, class_of)
        self.members = self._output.members
        self._clones = Clones(switch.link)
        self._copy_table = Mirror(switch.link, *copies.TABLES)
        self._copies = copies.Copies(self._copy_table, self._neighbors)
        self._network: Network | None = None
        self._announced = self._output.topology
        self._responder = responder.Responder(switch, self._output, settings.reply_rate, self._counts)
        self._reassembler = Reassembler(self._fragment_limits(), switch.punts.count_drop)
        self._recorder = Recorder(switch.clock, logbook, settings.log_rate, rules.config)
        self.log = self._recorder.record

    async def start(self) -> None:
        """Have the switch take frames, keeping the neighbors that it knows."""
        learned = await self._neighbor_table.read()
        await self._copy_table.read()
        await self._clones.follow(self._rules.config)
        await self._switch.polls.fence()  # for the time
        self._rules.watchers.append(self._configure)
        self._rules.listeners.append(self._follow)
        self._configure()
        self._announced = self._output.topology
        self._neighbors.adopt(learned)
        await self._neighbor_table.flush()
        await self._copy_table.flush()
        await self._routing.attach(True)
        self.announce()

    async def withdraw(self) -> None:
        """Have the switch take no frames, as a standby must. `start` ends that."""
        await self._routing.attach(False)

    async def run(self) -> None:
        handlers = {
            Kind.TRANSMIT: self._transmit,
            Kind.LOCAL: self._responder.echo,
            Kind.FRAGMENT: self._fragment,
            Kind.REPLY: self._reply,
            Kind.LOG: self._recorder.copied,
        }
        async with asyncio.TaskGroup() as group:
            for kind, handler in handlers.items():
                group.create_task(self._switch.punts.serve(kind, partial(self._parsed, handler)))
            group.create_task(self._switch.punts.serve(Kind.NEIGHBOR, self._neighborly))
            group.create_task(self._copy_table.run())
            group.create_task(self._neighbor_table.run())
            group.create_task(self._age())
            group.create_task(self._neighbors.follow_host())

    def stats(self) -> dict[str, int]:
        return {
            "neighbors": len(self._neighbors),
            "fragments": self._reassembler.fragments,
            "fragment-memory": self._reassembler.memory,
            **self._counts,
            "log-readers": len(self._logbook.readers),
            **self._logbook.counts,
        }

    def announce(self) -> None:
        """Tell every link where our addresses are."""
        self._neighbors.announce()

    def send(self, ip: bytes) -> None:
        """Route and transmit a packet of the firewall's own. No rule sees it."""
        self._output.route(Packet(ip))

    def unroutable(self, punt: Punt, packet: Packet) -> None:
        """Drop a packet that the inbound rules have passed, and tell its sender."""
        self._switch.punts.count_drop(Reason.NO_ROUTE)
        self._responder.complain(punt, packet, replies.NO_ROUTE)

    def send_via(self, ip: bytes, iface: int, next_hop: int) -> None:
        """As `send`, to a given neighbor. `next_hop` is not aligned."""
        packet = Packet(ip)
        self._output.send(packet, Hop(iface, packet.family, next_hop))

    def send_up(self, ip: bytes, iface: int, tag: int) -> None:
        """As `send`, to the host's side of a link."""
        self._output.up(Packet(ip), iface, tag)

    # Following the configuration

    def _configure(self) -> None:
        self._recorder.configure(self._rules.config)
        self._reassembler.limits = self._fragment_limits()
        if self._rules.config.network != self._network:
            self._network = self._rules.config.network
            self._output.topology = self._routing.topology(self._network)
            self._wires.network = self._output.topology.network
            self._neighbors.configure(self._output.topology)
        self._copies.configure(self._rules.config, self._output.topology)

    async def _follow(self) -> None:
        await self._clones.follow(self._rules.config)
        await self._copy_table.flush()
        before, self._announced = self._announced, self._output.topology
        if before is not self._announced:
            await self._neighbor_table.flush()
            self._neighbors.announce(before)

    def _fragment_limits(self) -> Limits:
        options = self._rules.config.options
        return Limits(options.limits["frags"], self._settings.fragment_memory << 20, options.timeouts["frag"])

    async def _age(self) -> None:
        aged = 0.0
        while True:
            await self._switch.clock.tick()
            if abs(self._switch.clock.seconds - aged) >= AGE_EVERY:
                aged = self._switch.clock.seconds
                self._neighbors.age()
                self._reassembler.expire(aged)

    # Punts

    def _parsed(self, handler: Callable[[Punt, Packet], None], punt: Punt) -> None:
        try:
            packet = Packet.parse(punt.frame)
        except MalformedError as error:
            if punt.kind not in (Kind.REPLY, Kind.LOG):  # the switch has accounted for those
                self._switch.punts.count_drop(error.reason)
        else:
            handler(punt, packet)

    def _neighborly(self, punt: Punt) -> None:
        bridge = self._output.topology.links.get(punt.out_iface)
        if bridge is not None and bridge.members:
            self._wires.transmit(bridge, punt.frame, punt.marks, punt.in_iface)
            if not (bridge.addresses and punt.frame[0] & 1) or link_header(punt.frame)[1]:
                return
        self._neighbors.receive(punt)

    def _transmit(self, punt: Punt, packet: Packet) -> None:
        if (punt.crossing.link or punt.crossing.bridged) and not punt.next_hop:
            self._output.relay(punt, packet)
            return
        if Flag.TRANSLATES in punt.inbound.flags:
            packet = families.with_udp_checksum(packet)
        hop = Hop(punt.out_iface, packet.family, unalign(packet.family, punt.next_hop))
        # An error that quoted a translated packet would mean nothing to its sender, and tell it too much.
        translated = Flag.TRANSLATES in punt.inbound.flags | punt.outbound.flags

        def complain() -> None:
            if not translated:
                self._complain(punt, packet, replies.NO_NEIGHBOR)

        self._output.send(packet, hop, punt.fragment_size, priority_of(punt.frame), complain, punt.marks)

    def _fragment(self, punt: Punt, packet: Packet) -> None:
        config, iface = self._rules.config, punt.in_iface
        link, bridged = punt.crossing.link, bool(punt.crossing.bridged)
        seen = packet.descriptor(iface)._replace(tag=punt.crossing.tag)
        hold = reassembly(config, seen, packet.fragment_proto, link, bridged)
        # No rule will see it, but the firewall only takes whole datagrams.
        ours = not config.filters(iface) and self._output.topology.is_ours(iface, packet.family, packet.dst)
        if not (hold or (ours and self.host is None)):
            self._switch.punts.send_back(punt, punt.frame, Inject.AS_IS)
        elif hold and packet.dont_fragment and not hold.no_df:
            self._switch.punts.count_drop(Reason.FRAGMENT)
        elif datagram := self._reassembler.add(
            ((bridged and packet.vlan + 1) << 8 | link) << 8 | iface, packet, self._switch.clock.seconds
        ):
            self._counts["reassembled"] += 1
            whole = punt.framing(datagram.ip)
            self._switch.punts.inject(
                whole, iface, fragment_size=datagram.fragment_size, crossing=punt.crossing
            )

    def _reply(self, punt: Punt, packet: Packet) -> None:
        if punt.frame[0] & 1:
            return  # the link's broadcast or multicast
        if punt.reason is Reason.MATCH:
            self._refuse(punt, packet)
        elif punt.reason is Reason.STATE_MISMATCH:
            self._responder.correct(punt, packet)
        elif punt.reason is Reason.TTL:
            self._complain(punt, packet, replies.TIME_EXCEEDED)
        elif punt.reason is Reason.NO_ROUTE:
            self._complain(punt, packet, replies.NO_ROUTE)
        elif punt.reason is Reason.TOO_BIG:
            # af-to may lead to a link that is too small for IPv6, and then cuts up what has that size.
            mtu = max(punt.mtu, MIN_IPV6_MTU) if packet.family == 6 else punt.mtu
            self._complain(punt, packet, replies.too_big(mtu))

    def _complain(self, punt: Punt, packet: Packet, error: replies.IcmpError) -> None:
        """In pf the packet has its inbound state by now, and that lets the error out."""
        stateful = Flag.STATE in punt.inbound.flags
        if Inject.DECIDED in punt.inject_flags and not packet.fragment:
            # The controller asks for no state for a packet that it knows will be dropped.
            ref = self._rules.config.registry.rule(punt.inbound.rule)
            stateful |= bool(ref and ref.rule.state)
        self._responder.complain(punt, packet, error, vouched=stateful)

    def _refuse(self, punt: Punt, packet: Packet) -> None:
        config = self._rules.config
        policy = punt.inbound if Flag.REPLY in punt.inbound.flags else punt.outbound
        ref = config.registry.rule(policy.rule)
        # Only modern pf answers a blocked ICMP query.
        if ref and ref.rule.block_return and not (packet.is_icmp and config.main.dialect is Dialect.CLASSIC):
            queues = config.registry.queues_id(ref.rule.queues) if ref.rule.queues else 0
            self._responder.refuse(punt, packet, ref.rule.block_return, queues)
