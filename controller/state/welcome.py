"""States for the connections that the host has open as the firewall starts, such as an SSH login."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence

from p4pf.compiler.evaluator.flow import Leg
from p4pf.compiler.evaluator.path import judge
from p4pf.compiler.network import Interface, Network
from p4pf.compiler.protocols import ACK, SYN
from p4pf.compiler.topology import is_link_local, to_address
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.net.host import Host
from p4pf.controller.net.packet import Packet, tcp_segment
from p4pf.controller.net.sockets import Connection
from p4pf.controller.state.builder import new_session
from p4pf.controller.state.choices import Choices
from p4pf.controller.state.session import Session
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch.clock import Clock
from p4pf.p4src.generated.layout import IFACE_SELF, Peer, PeerFlag, PeerPhase, SessionFlag, Timeout


async def welcome(host: Host, rules: ActiveRules, states: StateTable, clock: Clock) -> None:
    """Each gets the state that its SYN would have got, if any."""
    choices = Choices(clock, rules, states.pools, states.ports, states.allocator.draw, host)
    members = await asyncio.to_thread(host.members) if rules.network.bridges else {}
    for connection in await asyncio.to_thread(host.connections):
        links = _links(connection, rules.network, members)
        sessions = [_session(connection, link, rules, states, choices) for link in links]
        session = sessions[0] if sessions and None not in sessions else None
        if session is not None and states.claims.refusal(session) is None:
            states.claims.take(session)
            states.claims.connect(session, adopted=True)
            states.lifecycle.start(session, lambda *_: None)
            await states.lifecycle.room.wait()
    await states.lifecycle.drain()


def _links(
    connection: Connection, network: Network, members: Mapping[tuple[str, str], set[str]]
) -> Sequence[Interface]:
    """Those that it may cross: all of a bridge's members, if that has forgotten the neighbor."""
    flow = connection.flow
    neighbor = flow.src if connection.accepted else flow.dst
    if is_link_local(flow.family, neighbor):
        link = network.interface(connection.device)
    else:
        way = network.exit(flow.family, neighbor)
        link, neighbor = network.by_id(way.interface), way.gateway or neighbor
    if link is None or not link.carries:
        return ()
    links = network.bridges.get(link.id, (link,))
    seen = members.get((link.name, str(to_address(flow.family, neighbor))), ())
    return [each for each in links if each.name in seen] or links


def _session(
    connection: Connection, link: Interface, rules: ActiveRules, states: StateTable, choices: Choices
) -> Session | None:
    flow = connection.flow
    syn, ack = (
        Packet(tcp_segment(flow.family, flow.src, flow.dst, flow.sport, flow.dport, 0, 0, flags, 0))
        for flags in (SYN, ACK)
    )
    choices.reset((), {}, connection.user)
    ruling = judge(
        rules.config, choices, syn.descriptor(link.id if connection.accepted else IFACE_SELF), None, link.id
    )
    passes = all(each.passes for each in ruling.passes) and any(each.creates_state for each in ruling.passes)
    # It can do without a new source port, but not go elsewhere.
    if (
        ruling.failure
        or not passes
        or ruling.leg.after._replace(sport=flow.sport) != flow
        or ruling.leg.steer
    ):
        return None
    session = new_session(ruling._replace(leg=Leg(flow, flow, flow)), ack, states.allocator, per_link=True)
    # As after a failover, each end's first segment tells where its window is.
    flags = (
        PeerFlag.SEEN
        | PeerFlag.STALE
        | PeerFlag.COPIED
        | (PeerFlag.SCALES if connection.shifts else PeerFlag(0))
    )
    initiator, responder = (
        Peer(max_win=0xFFFF, flags=flags, shift=shift, phase=PeerPhase.ESTABLISHED).pack()
        for shift in connection.shifts or (0, 0)
    )
    session.record = session.record._replace(
        flags=session.record.flags & ~SessionFlag.WATCH,
        timeout=Timeout.TCP_ESTABLISHED,
        initiator=initiator,
        responder=responder,
    )
    return session
