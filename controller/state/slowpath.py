"""Packets that the pipeline can't settle alone. Each goes back with a decision, or is dropped and counted."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from p4pf.compiler.aligned import align
from p4pf.compiler.evaluator import RuleList
from p4pf.compiler.evaluator.flow import Steer
from p4pf.compiler.evaluator.path import Bridging, Failure, Known, Ruling, judge
from p4pf.compiler.network import Interface
from p4pf.compiler.protocols import TCP, UDP
from p4pf.compiler.rules import Dialect
from p4pf.compiler.topology import Hop
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.net.packet import MalformedError, Packet
from p4pf.controller.net.services import NetServices
from p4pf.controller.state import icmp_errors
from p4pf.controller.state.builder import new_session, opens_connection
from p4pf.controller.state.choices import Choices
from p4pf.controller.state.handshakes import Handshakes
from p4pf.controller.state.job import Job
from p4pf.controller.state.ports import SPARE_PORTS, Scope
from p4pf.controller.state.record import facing
from p4pf.controller.state.session import Phase, Session
from p4pf.controller.state.table import StateTable
from p4pf.controller.switch.datapath import Datapath
from p4pf.controller.wire import Decision, Punt
from p4pf.p4src.generated.layout import (
    IFACE_NONE,
    IFACE_SELF,
    NO_SLOT,
    Flag,
    Inject,
    Kind,
    Lookup,
    Op,
    Policy,
    Reason,
    Record,
    SessionFlag,
    Status,
)

# Packets that may wait for one session to start, change or end, and for all sessions together.
MOST_WAITING = 128
MOST_WAITING_IN_ALL = 8192
# How often one packet may start over, because its tuple or port turned out to be taken.
MOST_ATTEMPTS = 4
# How often it may wait for a search for a free port.
MOST_SEARCHES = 256
_REFUSALS = {Status.LIMIT: Reason.MEMORY, Status.MAX: Reason.STATE_LIMIT}
_REASONS = {
    Failure.TRANSLATE: Reason.TRANSLATE,
    Failure.ROUTE: Reason.NO_ROUTE,
    Failure.DIVERT: Reason.NO_ROUTE,
}


def _crosses(ruling: Ruling) -> bool:
    """Whether the packet goes straight between its link and the host's side of it."""
    if ruling.inbound.iface == IFACE_SELF:
        return ruling.leg.route() == Steer(ruling.leg.before.dst)
    return ruling.outbound.iface == IFACE_SELF


class SlowPath:
    def __init__(self, switch: Datapath, rules: ActiveRules, net: NetServices, states: StateTable) -> None:
        self._switch = switch
        self._rules = rules
        self._net = net
        self._states = states
        self._store = states.store
        self._lifecycle = states.lifecycle
        self._choices = Choices(
            switch.clock, rules, states.pools, states.ports, states.allocator.draw, net.host
        )
        self._handshakes = Handshakes(switch, rules, net, states)
        self._waiting = 0

    async def start(self) -> None:
        await self._handshakes.start()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for kind in (Kind.URGENT, Kind.HANDSHAKE, Kind.RELATED, Kind.EVALUATE, Kind.COOKIE):
                group.create_task(self._switch.punts.serve(kind, self._receive))
            group.create_task(self._handshakes.run())

    def _receive(self, punt: Punt) -> Awaitable[None] | None:
        try:
            job = Job(punt, Packet.parse(punt.frame), {})
        except MalformedError as error:
            self._switch.punts.count_drop(error.reason)
            return None
        session = self._store.at(punt.slot, punt.generation)
        # Only the switch knows a session's windows, its own sessions, and whether one of ours is still there.
        if punt.kind is Kind.RELATED or (session is None and (punt.slot != NO_SLOT or self._own(job))):
            return self._after_reading(job)
        self._decide(job, session)
        return self._give_way() if self._crowds(punt) else None

    def _crowds(self, punt: Punt) -> bool:
        return not self._lifecycle.room.is_set() and punt.kind in (Kind.EVALUATE, Kind.COOKIE)

    async def _give_way(self) -> None:
        await self._lifecycle.room.wait()

    async def _after_reading(self, job: Job) -> None:
        punt, send = job.punt, self._switch.commands.send
        if punt.kind is Kind.RELATED:
            session = self._store.resolve(await send(Op.READ, punt.slot, urgent=True))
            self._forward_error(job, session if session and job.is_of(session) else None)
            return
        key, own = job.key, self._own(job)
        if own is not None and own.phase is not Phase.LIVE:
            self._decide(job, own)
            return
        session = self._store.resolve(
            await send(Op.FIND, body=Record(key).pack(), iface=punt.in_iface, urgent=True)
        )
        if session is not None and not session.takes(key, punt.in_iface):
            session = None
        if own is not None and session is None and own.phase is Phase.LIVE:
            self._store.forget(own)
        self._decide(job, session)
        if self._crowds(punt):
            await self._give_way()

    # Finding the session

    def _own(self, job: Job) -> Session | None:
        if job.packet.fragment or job.packet.is_error or not self._rules.config.enabled:
            return None
        session = self._store.by_key.get(key := job.key)
        return session if session is not None and session.takes(key, job.punt.in_iface) else None

    def _decide(self, job: Job, session: Session | None = None) -> None:
        """`session` is the packet's, as the switch has just told us."""
        packet, punt = job.packet, job.punt
        if job.attempt >= MOST_ATTEMPTS:
            self._switch.punts.count_drop(Reason.STATE_INSERT)
            return
        session = session or self._own(job)
        if session is None:
            syn = self._handshakes.syn_behind(packet) if packet.proto == TCP else None
            self._without_session(job if syn is None else job._replace(packet=syn, proof=packet))
        elif session.phase is not Phase.LIVE:
            self._wait_for(session, job)
        elif punt.lookup is not Lookup.FOUND and job.is_of(session):
            # The pipeline found it expired, closed and opened anew, or bound where its route no longer leads.
            self._lifecycle.end(session := self._store.hold(session))
            self._wait_for(session, job)
        else:
            self._with_session(job, session, reverse=packet.flow != session.forward.before)

    def _wait_for(self, session: Session, job: Job) -> None:
        if self._lifecycle.queued(session) >= MOST_WAITING or self._waiting >= MOST_WAITING_IN_ALL:
            self._switch.punts.count_drop(Reason.CONGESTION)
            return
        self._waiting += 1
        self._lifecycle.after(session, partial(self._waited, job))

    def _waited(self, job: Job) -> None:
        self._waiting -= 1
        self._decide(job)

    def _known(self, session: Session, job: Job, reverse: bool) -> Known:
        punt = job.punt
        if punt.lookup is Lookup.FOUND and job.is_of(session):
            policies = punt.inbound, punt.outbound
        else:
            record = facing(session.record, reverse)
            policies = Policy.unpack(record.near), Policy.unpack(record.far)
        inbound, outbound = (policy if policy.iface != IFACE_NONE else None for policy in policies)
        if session.forward.changes_family:
            inbound, outbound = Policy.unpack(session.record.near), None
        return Known(session.leg(reverse), inbound, outbound, not any(session.hosted))

    # Acting on the ruling

    def _judge(self, job: Job, known: Known | None, sport: int | None = None, first: bool = False) -> Ruling:
        config = self._rules.config
        if job.spent:
            config = replace(config, expired=config.expired - job.spent)
        crossing = job.punt.crossing
        self._choices.reset(job.full, job.rated, crossing.owner - 1 if crossing.owner else None, job.made)
        bridging = Bridging(bool(crossing.bridged), job.members)
        return judge(config, self._choices, job.descriptor(first), known, crossing.link, sport, bridging)

    def _find_members(self, job: Job, ruling: Ruling, again: Callable[[Job], None]) -> None:
        """The outbound rules apply on a bridge's members, so the packet is judged `again` on each."""
        bridge, made, family = ruling.undecided, self._choices.made, ruling.leg.after.family
        route = ruling.leg.route()
        hop = Hop(bridge, family, self._rules.network.exit(family, *route).gateway or route.address)

        def found(members: list[Interface]) -> None:
            self._switch.punts.count_drop(Reason.NOT_FOR_US, not members)
            for number, each in enumerate(members, 1):
                known = {**job.members, bridge: each.id}
                again(job._replace(members=known, copy=number if len(members) > 1 else 0, made=made))

        self._net.members(job.punt, job.packet, bridge, None if ruling.bridged else hop, found)

    def _without_session(self, job: Job) -> None:
        sport = self._states.ports.propose(job.spare) if job.spare and job.spare not in job.full else None
        ruling = self._judge(job, None, sport)
        if job.spare and sport is None:
            self._refuse(job, ruling, Reason.STATE_INSERT)
            return
        if ruling.undecided:
            self._find_members(job, ruling, self._decide)
            return
        # By then another copy may have started a session, whose floating state would let this one out.
        if self._settled_without_state(job, ruling, Inject.OWN if job.copy else Inject(0)):
            return
        session = new_session(ruling, job.packet, self._states.allocator, job.per_link)
        bridged = ruling.bridged or (_crosses(ruling) and job.is_bridged_by_linux(self._rules.network))
        if bridged and ruling.inbound.outcome and ruling.inbound.outcome.rule.rule.divert:
            # Linux would pass it on by its MAC address, and never look at its new destination.
            self._refuse(job, ruling, Reason.NO_ROUTE)
            return
        if bridged and (job.proof or session.record.flags & SessionFlag.PROXY):
            # As in pf: its segments would need routes.
            self._refuse(job, ruling, Reason.SYNPROXY)
            return
        if job.proof is not None:
            flags = session.record.flags & ~SessionFlag.MODULATE | SessionFlag.PROXY
            session.record = session.record._replace(flags=flags)
        elif not bridged and self._wants_cookie(job, ruling):
            self._handshakes.send_cookie(session, job.packet)
            return
        self._start(job, ruling, session, self._choices.scope or job.spare)

    def _wants_cookie(self, job: Job, ruling: Ruling) -> bool:
        filtered = ruling.inbound.iface != IFACE_SELF and ruling.inbound.policy.rule != 0
        plain = not ruling.leg.changes_family
        return self._handshakes.cookies.active and filtered and plain and opens_connection(job.packet)

    def _with_session(self, job: Job, session: Session, reverse: bool) -> None:
        if self._handshakes.proxies(session):
            self._handshakes.proxy(session, job.packet, reverse)
            return
        flags = Inject(0)
        if job.punt.kind is Kind.HANDSHAKE:
            if not job.members and not self._handshakes.approve(session):
                return
            flags = Inject.APPROVED
        known = self._known(session, job, reverse)
        rated = self._within_rates(job, session, known, reverse)
        ruling = self._judge(job, rated)
        if rated != known:
            self._over_rate(job, ruling, known)
            return
        if ruling.undecided:
            self._find_members(job, ruling, self._decide)
            return
        if job.copy and not reverse:
            ruling = self._for_member(job, ruling, known)
        if job.copy and not ruling.outbound.passes:
            flags = Inject.OWN  # past any floating state that another copy has made meanwhile
        if self._settled_without_state(job, ruling, flags):
            return
        if any(each.outcome and each.outcome.managed and each.creates_state for each in ruling.passes):
            session = self._store.hold(session)
            self._lifecycle.end(
                session, partial(self._extend, job, ruling, session, reverse, self._choices.scope)
            )
            return
        # The pipeline adds a plain state to a session by itself.
        self._conclude(job, ruling)
        inbound, outbound = (
            each.policy._replace(flags=each.policy.flags & ~Flag.LOG)
            if each.creates_state
            else each.unless_state()
            for each in ruling.passes
        )
        self._inject(job, ruling, inbound, outbound, flags)

    def _for_member(self, job: Job, ruling: Ruling, known: Known) -> Ruling:
        """A flood meets each member's rules, whichever has let it out first."""
        state, bare = known.outbound, known._replace(outbound=None)
        if (
            state
            and state.flags & (Flag.BOUND | Flag.TRANSLATES) == Flag.BOUND
            and ruling.outbound.policy == state
        ):
            # An earlier copy takes the state along to its own member, so this one needs a new one.
            alone = self._judge(job, bare)
            plain = alone.outbound.outcome and not alone.outbound.outcome.managed
            return alone if plain and alone.outbound.passes else ruling
        if state and state.iface != ruling.member and ruling.outbound.outcome is None:
            alone = self._judge(job, bare, first=True)
            return ruling if alone.outbound.passes else alone
        return ruling

    def _within_rates(self, job: Job, session: Session, known: Known, reverse: bool) -> Known:
        """Counts the packet for max-pkt-rate. As in pf, over the rate it finds no state on that side."""
        if Inject.DECIDED in job.punt.inject_flags or job.attempt or job.members:
            return known  # it has been counted
        record = facing(session.record, reverse)
        without = known._replace(inbound=None), known._replace(outbound=None)
        for word, denied in zip((record.near, record.far), without, strict=True):
            policy = Policy.unpack(word)
            rated = policy.flags & (Flag.RATED | Flag.REVERSED) == Flag.RATED
            if rated and (ref := self._rules.rule_of(policy.rule)) and not self._choices.count(ref):
                return denied
        return known

    def _over_rate(self, job: Job, ruling: Ruling, known: Known) -> None:
        inbound, outbound = ruling.passes
        if ruling.failure is not None:
            self._refuse(job, ruling, _REASONS[ruling.failure])
        elif ruling.undecided:
            self._refuse(job, ruling, Reason.STATE_INSERT)
        elif not (inbound.passes and outbound.passes):
            self._settled_without_state(job, ruling, Inject.OVER_RATE)
        elif inbound.creates_state or outbound.creates_state or ruling.leg != known.leg:
            self._refuse(job, ruling, Reason.STATE_INSERT)
        else:
            self._settled_without_state(job, ruling)

    def _settled_without_state(self, job: Job, ruling: Ruling, flags: Inject = Inject(0)) -> bool:  # noqa: B008
        if ruling.failure is not None:
            self._refuse(job, ruling, _REASONS[ruling.failure])
            return True
        inbound, outbound = ruling.passes
        bad_options = job.packet.needs_allow_opts and any(
            each.policy.rule and Flag.ALLOW_OPTS not in each.policy.flags for each in ruling.passes
        )
        if ruling.leg.changes_family and not outbound.passes:
            # Without a session, the pipeline would route it in the family that it has.
            self._conclude(job, ruling)
            self._net.unroutable(job.punt, job.packet)
            return True
        if bad_options or not (inbound.passes and outbound.passes):
            # The pipeline drops it again, and so counts it and asks for the reply.
            policies = inbound.stateless(), outbound.stateless()
        elif not (inbound.creates_state or outbound.creates_state):
            policies = inbound.unless_state(), outbound.unless_state()
        else:
            return False
        self._conclude(job, ruling)
        self._inject(job, ruling, *policies, flags)
        return True

    def _extend(self, job: Job, ruling: Ruling, old: Session, reverse: bool, scope: Scope | None) -> None:
        """Start a session again, with one more state and the windows that it had."""
        session = new_session(
            ruling, job.packet, self._states.allocator, job.per_link, facing(old.record, reverse)
        )
        session.reply_steer = session.reply_steer or old.leg(not reverse).steer
        self._start(job, ruling, session, scope)

    def _start(self, job: Job, ruling: Ruling, session: Session, scope: Scope | None) -> None:
        """`scope` is where its source port was chosen from."""
        if (refusal := self._states.claims.refusal(session)) is not None:
            self._refuse(job, ruling, refusal)
        else:
            self._states.claims.take(session)
            job = job._replace(spent=job.spent | self._retire_once_rules(ruling))
            self._lifecycle.start(session, partial(self._started, job, ruling, session, scope))

    def _started(
        self,
        job: Job,
        ruling: Ruling,
        session: Session,
        scope: Scope | None,
        status: Status,
        rival: Session | None,
    ) -> None:
        if status is Status.DONE:
            self._log(job, ruling, logged_by_state=True)
            if session.record.flags & SessionFlag.PROXY:
                self._handshakes.open(session, job.packet, job.proof)
            else:
                self._inject(job, ruling, ruling.inbound.unless_state(), ruling.outbound.unless_state())
        elif status is not Status.CONFLICT:
            self._refuse(job, ruling, _REFUSALS[status])
        elif rival is not None and rival.takes(session.keys[0], job.punt.in_iface):
            self._decide(job.again(), rival)
        elif rival is not None and scope is None and self._may_change_port(job, ruling, rival):
            self._decide(job._replace(spare=Scope.of(ruling.leg.after, SPARE_PORTS)))
        elif rival is None or not (scope and scope.gave(session.forward.after)):
            # A bucket is full, or the reply tuple that the rules leave no choice of is taken.
            self._decide(job.again())
        elif self._waiting >= MOST_WAITING_IN_ALL or job.searches >= MOST_SEARCHES:
            self._switch.punts.count_drop(Reason.CONGESTION)
        else:
            self._waiting += 1
            self._states.ports.search(scope, session.keys[1]).add_done_callback(
                partial(self._searched, job, scope)
            )

    def _may_change_port(self, job: Job, ruling: Ruling, rival: Session) -> bool:
        """FreeBSD gives another source port to a redirected flow that would look like an older one."""
        rdr = ruling.inbound.outcome and ruling.inbound.outcome.rdr
        return (
            self._rules.config.main.dialect is Dialect.CLASSIC
            and rdr is not None
            and rdr.list is not RuleList.BINAT
            and job.packet.proto in (TCP, UDP)
            and job.spare is None
            and ruling.leg.middle in (rival.forward.middle, rival.forward.middle.reverse())
        )

    def _searched(self, job: Job, scope: Scope, search: asyncio.Task[bool]) -> None:
        if not search.cancelled():
            # Many may have waited for the one port, and those that lose it search again.
            full = job.full if search.result() else job.full | {scope}
            self._waited(job._replace(searches=job.searches + 1, full=full))

    def _forward_error(self, job: Job, session: Session | None) -> None:
        punt = job.punt
        try:
            if session is None:
                raise MalformedError(Reason.STATE_MISMATCH)
            record = facing(session.record, bool(punt.reverse))
            ip, known = icmp_errors.translate(
                job.packet, record, self._known(session, job, bool(punt.reverse))
            )
        except MalformedError as error:
            self._switch.punts.count_drop(error.reason)
            return
        ruling = self._judge(job, known)
        if ruling.undecided:
            self._find_members(job, ruling, partial(self._forward_error, session=session))
            return
        if ruling.failure is not None:
            self._refuse(job, ruling, _REASONS[ruling.failure])
            return
        self._conclude(job, ruling)
        self._inject(
            job, ruling, ruling.inbound.stateless(), ruling.outbound.stateless(), frame=punt.framing(ip)
        )

    # Outcomes

    def _inject(
        self,
        job: Job,
        ruling: Ruling,
        inbound: Policy,
        outbound: Policy,
        flags: Inject = Inject(0),  # noqa: B008
        frame: bytes | None = None,
    ) -> None:
        address, via, rtable = ruling.leg.route()
        decision = Decision(inbound, outbound, via, align(ruling.leg.after.family, address), rtable)
        straight = _crosses(ruling) if job.per_link else ruling.bridged
        if (job.per_link or job.punt.crossing.bridged) and not straight:
            flags |= Inject.DIRECT
        self._switch.punts.send_back(job.punt, frame or job.punt.frame, flags, decision, ruling.member)

    def _refuse(self, job: Job, ruling: Ruling, reason: Reason) -> None:
        self._switch.punts.count_drop(reason)
        self._log(job, ruling, reason)

    def _conclude(self, job: Job, ruling: Ruling) -> None:
        self._retire_once_rules(ruling)
        self._log(job, ruling)

    def _retire_once_rules(self, ruling: Ruling) -> set[int]:
        spent = {ref.id for each in ruling.passes if each.outcome for ref in each.outcome.once}
        for rule in spent:
            self._rules.retire(rule)
        return spent

    def _log(
        self, job: Job, ruling: Ruling, reason: Reason = Reason.MATCH, logged_by_state: bool = False
    ) -> None:
        for each in ruling.passes[job.copy > 1 :]:
            if each.outcome is None:
                continue
            # Under `log (all)`, the new state logs this packet when it comes back through the pipeline.
            covered = logged_by_state and each.creates_state and Flag.LOG_ALL in each.policy.flags
            for logged in each.outcome.logs:
                if not (covered and logged.rule is each.outcome.rule):
                    passed = each.passes and reason is Reason.MATCH
                    self._net.log(logged.rule, passed, reason, each.direction, each.iface, job.packet)
