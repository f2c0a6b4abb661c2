"""TCP handshakes that need the controller: `synproxy state`, syncookies, and connection limits.

A proxied connection gets neither window scaling nor SACK, as in pf: the client is answered before the
server has said what it supports.
"""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import partial

from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.protocols import ACK, FIN, RST, SEQUENCE_SPACE, SYN
from p4pf.compiler.rules import Flush
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.net.packet import Packet, tcp_segment
from p4pf.controller.net.services import NetServices
from p4pf.controller.state.cookies import Cookies
from p4pf.controller.state.keys import clue_of
from p4pf.controller.state.session import Session, Side
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch.datapath import Datapath
from p4pf.p4src.generated.layout import (
    Peer,
    PeerFlag,
    PeerPhase,
    Policy,
    Reason,
    Record,
    SessionFlag,
    Timeout,
)

_DEFAULT_MSS = {4: 536, 6: 1220}
_HEADERS = {4: 40, 6: 60}


@dataclass(slots=True)
class Proxy:
    """Initial sequence numbers: the client's, ours towards it, and ours towards the server."""

    client_seq: int
    to_client: int
    to_server: int
    mss: int
    by_cookie: bool  # then any ACK is proof, and otherwise none that has a FIN
    client_window: int | None = None  # known once the client has proved itself


class Handshakes:
    def __init__(self, switch: Datapath, rules: ActiveRules, net: NetServices, states: StateTable) -> None:
        self._switch = switch
        self._rules = rules
        self._net = net
        self._states = states
        self.cookies = Cookies(states.allocator.entropy)
        self._proxies: dict[Session, Proxy] = {}
        self._approved: set[Session] = set()
        self._flushes: asyncio.Queue[tuple[int | None, int, int]] = asyncio.Queue(1024)

    async def start(self) -> None:
        self._rules.listeners.append(self._follow_rules)
        await self._follow_rules()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._flush_overloaded())
            while True:
                self._follow_load()
                await self._switch.clock.tick()

    def _follow_load(self) -> None:
        if self.cookies.follow(self._rules.options, self._switch.polls.status.half_open):
            self._states.nodes.hits["synfloods detected"] += 1
        self._switch.settings.syncookies = self.cookies.expected(self._switch.clock.seconds)

    async def _follow_rules(self) -> None:
        was = self._switch.settings.syncookies
        self._follow_load()
        if self._switch.settings.syncookies != was:
            await self._switch.polls.fence()

    def _send(self, session: Session, reverse: bool, *fields: int, mss: int | None = None) -> None:
        """A segment to the responder or, in `reverse`, to the initiator."""
        seq, ack, flags, window = fields
        _, _, flow, steer = session.leg(reverse)
        ip = tcp_segment(
            flow.family, flow.src, flow.dst, flow.sport, flow.dport, seq, ack, flags, window, mss
        )
        iface = steer and self._rules.network.exit(flow.family, *steer).interface
        if session.hosted[not reverse]:
            state = Policy.unpack(session.record.near or session.record.far)
            self._net.send_up(ip, state.iface, state.tag)
        elif steer and iface:
            self._net.send_via(ip, iface, steer.address)
        else:
            self._net.send(ip)

    def _mss(self, session: Session, syn: Packet) -> int:
        """What both the client and the links to either end can carry."""
        sizes, network = [syn.options.mss or _DEFAULT_MSS[syn.family]], self._rules.network
        for leg in (session.leg(False), session.leg(True)):
            link = network.by_id(network.exit(syn.family, *leg.route()).interface)
            sizes += [link.mtu - _HEADERS[syn.family]] if link else []
        policies = map(Policy.unpack, (session.record.near, session.record.far))
        return max(64, min(sizes + [policy.max_mss for policy in policies if policy.max_mss]))

    # Syncookies

    def send_cookie(self, session: Session, syn: Packet) -> None:
        """Answer the SYN that would have started `session`."""
        flow = session.forward.before
        cookie, mss = self.cookies.make(flow, syn.seq, self._mss(session, syn), self._switch.clock.seconds)
        self._send(session, True, cookie, syn.seq + 1, SYN | ACK, 0, mss=mss)
        self._states.nodes.hits["syncookies sent"] += 1
        self._switch.punts.count_drop(Reason.SYNPROXY)

    def syn_behind(self, ack: Packet) -> Packet | None:
        """The SYN that an ACK proves by its cookie."""
        if ack.flags & (SYN | ACK | RST) != ACK or not self.cookies.expected(self._switch.clock.seconds):
            return None
        seq = (ack.seq - 1) % SEQUENCE_SPACE
        mss = self.cookies.check(ack.flow, seq, (ack.ack - 1) % SEQUENCE_SPACE, self._switch.clock.seconds)
        if mss is None:
            return None
        self._states.nodes.hits["syncookies validated"] += 1
        ends = (ack.family, ack.src, ack.dst, ack.sport, ack.dport)
        return Packet(tcp_segment(*ends, seq, 0, SYN, ack.window, mss, ttl=ack.ttl, tos=ack.tos))

    # The proxy

    def open(self, session: Session, syn: Packet, proof: Packet | None) -> None:
        """Take the first step for a new proxied session. `proof` is the client's ACK of a cookie."""
        cookie = None if proof is None else (proof.ack - 1) % SEQUENCE_SPACE
        to_client, to_server = self._states.allocator.proxy_seqs(syn.seq, cookie)
        self._proxies[session] = Proxy(syn.seq, to_client, to_server, self._mss(session, syn), bool(proof))
        session.claims += (partial(self._close, session),)
        self.proxy(session, proof or syn, reverse=False)

    def _close(self, session: Session) -> None:
        self._proxies.pop(session, None)
        self._approved.discard(session)

    def proxies(self, session: Session) -> bool:
        return session in self._proxies

    def proxy(self, session: Session, packet: Packet, reverse: bool) -> None:
        """Handle a packet of a session that is still proxied. None of them is forwarded."""
        self._switch.punts.count_drop(Reason.SYNPROXY)
        if not packet.checksum_ok:
            return
        if reverse:
            self._from_server(session, self._proxies[session], packet)
        else:
            self._from_client(session, self._proxies[session], packet)

    def _from_client(self, session: Session, proxy: Proxy, packet: Packet) -> None:
        position = (packet.seq - proxy.client_seq) % SEQUENCE_SPACE
        if packet.flags & SYN:
            if position == 0:
                self._send(session, True, proxy.to_client, packet.seq + 1, SYN | ACK, 0, mss=proxy.mss)
        elif packet.flags & RST:
            if position == 1:
                self._states.lifecycle.end(session)
        elif not packet.flags & ACK or (
            packet.flags & FIN and proxy.client_window is None and not proxy.by_cookie
        ):
            return
        # A client that probes our closed window does so from one byte back, and that repeats a lost SYN.
        elif packet.ack == (proxy.to_client + 1) % SEQUENCE_SPACE and position in (0, 1):
            if proxy.client_window is None and not self._connect(session):
                return
            proxy.client_window = packet.window
            self._send(session, False, proxy.to_server, 0, SYN, 0, mss=proxy.mss)

    def _from_server(self, session: Session, proxy: Proxy, packet: Packet) -> None:
        if (
            proxy.client_window is None
            or not packet.flags & ACK
            or packet.ack != (proxy.to_server + 1) % SEQUENCE_SPACE
        ):
            return
        if packet.flags & RST:
            self._send(session, True, proxy.to_client + 1, proxy.client_seq + 1, RST | ACK, 0)
            self._states.lifecycle.end(session)
        elif packet.flags & SYN:
            self._splice(session, proxy, proxy.client_window, packet)

    def _splice(self, session: Session, proxy: Proxy, client_window: int, syn_ack: Packet) -> None:
        """Join the two handshakes by their offsets, and leave the rest to the pipeline."""

        def peer(seq: int, window: int, room: int) -> int:
            seqlo, seqhi = (seq + 1) % SEQUENCE_SPACE, (seq + 1 + max(room, 1)) % SEQUENCE_SPACE
            return Peer(
                seqlo=seqlo,
                seqhi=seqhi,
                max_win=max(window, 1),
                flags=PeerFlag.SEEN,
                phase=PeerPhase.ESTABLISHED,
            ).pack()

        record = session.record._replace(
            flags=session.record.flags & ~(SessionFlag.PROXY | SessionFlag.WATCH) | SessionFlag.MODULATE,
            initiator_offset=(proxy.to_server - proxy.client_seq) % SEQUENCE_SPACE,
            responder_offset=(proxy.to_client - syn_ack.seq) % SEQUENCE_SPACE,
            last_seen=self._switch.clock.now,
            timeout=Timeout.TCP_ESTABLISHED,
            initiator=peer(proxy.client_seq, client_window, syn_ack.window),
            responder=peer(syn_ack.seq, syn_ack.window, client_window),
        )

        def open_windows() -> None:
            self._send(session, False, proxy.to_server + 1, syn_ack.seq + 1, ACK, client_window)
            self._send(session, True, proxy.to_client + 1, proxy.client_seq + 1, ACK, syn_ack.window)

        del self._proxies[session]
        self._states.lifecycle.change(session, record, open_windows)

    # Connection limits

    def approve(self, session: Session) -> bool:
        """Whether the packet that completes a watched handshake may pass."""
        if session in self._approved or not session.record.flags & SessionFlag.WATCH:
            return True
        if self._connect(session):
            self._approved.add(session)
            session.claims += (partial(self._close, session),)
            return True
        self._switch.punts.count_drop(Reason.SRC_LIMIT)
        return False

    def _connect(self, session: Session) -> bool:
        broken = self._states.claims.connect(session)
        if broken is not None:
            self._states.lifecycle.end(session)
            self._overload(*broken)
        return broken is None

    def _overload(self, ref: RuleRef, side: Side) -> None:
        state = ref.rule.state
        if state is None or state.overload is None:
            return
        family, address = side.before.family, side.before.src
        self._rules.overload(ref.id, state.overload, family, address)
        self._states.nodes.hits["overload table insertion"] += 1
        if state.flush is not None and not self._flushes.full():
            self._states.nodes.hits["overload flush states"] += 1
            self._flushes.put_nowait((None if state.flush is Flush.GLOBAL else ref.id, family, address))

    async def _flush_overloaded(self) -> None:
        while True:
            wanted = {await self._flushes.get()}
            while not self._flushes.empty():
                wanted.add(self._flushes.get_nowait())
            clues = {clue_of(family, address) for _, family, address in wanted}
            await self._states.kill(partial(_is_flushed, wanted), clues if len(clues) < 16 else ())


def _is_flushed(wanted: set[tuple[int | None, int, int]], slot: int, record: Record, side: Side) -> bool:
    return any((rule, side.before.family, side.before.src) in wanted for rule in (None, side.policy.rule))
