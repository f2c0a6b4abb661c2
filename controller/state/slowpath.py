"""Packets that the pipeline can't settle alone. Each goes back with a decision, or is dropped and counted."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from functools import partial
from typing import NamedTuple

from p4pf.compiler.aligned import align
from p4pf.compiler.evaluator.path import Failure, Known, Ruling, judge
from p4pf.compiler.protocols import TCP
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.net.packet import MalformedError, Packet, frame
from p4pf.controller.net.services import NetServices
from p4pf.controller.state import icmp_errors
from p4pf.controller.state.builder import new_session, opens_connection
from p4pf.controller.state.choices import Choices
from p4pf.controller.state.handshakes import Handshakes
from p4pf.controller.state.keys import key_of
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
    SessionFlag,
    Status,
    Timeout,
)

# Packets that may wait for one session to start, change or end, and for all sessions together.
MOST_WAITING = 128
MOST_WAITING_IN_ALL = 8192
# How often one packet may start over, because its tuple or port turned out to be taken.
MOST_ATTEMPTS = 4
# Seconds left to the notices after each new flow, while they are overrun. A flow that the switch starts costs
# about a third of one that we do, so without this an overload would cut the session rate to a fraction.
OVERRUN_PAUSE = 0.003
_REASONS = {
    Failure.TRANSLATE: Reason.TRANSLATE,
    Failure.ROUTE: Reason.NO_ROUTE,
    Failure.DIVERT: Reason.NO_ROUTE,
}


class Job(NamedTuple):
    punt: Punt
    packet: Packet
    attempt: int = 0
    proof: Packet | None = None  # the ACK of a syncookie, if `packet` is the SYN rebuilt from it

    def again(self) -> Job:
        return self._replace(attempt=self.attempt + 1)


def _decision(ruling: Ruling, inbound: Policy, outbound: Policy) -> Decision:
    address, via = ruling.leg.route()
    return Decision(inbound, outbound, via, align(ruling.leg.after.family, address))


class SlowPath:
    def __init__(self, switch: Datapath, rules: ActiveRules, net: NetServices, states: StateTable) -> None:
        self._switch = switch
        self._rules = rules
        self._net = net
        self._states = states
        self._store = states.store
        self._lifecycle = states.lifecycle
        self._choices = Choices(switch.clock, rules, states.pools, states.allocator.entropy)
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
            job = Job(punt, Packet.parse(punt.frame))
        except MalformedError as error:
            self._switch.punts.count_drop(error.reason)
            return None
        # Only the switch knows a session's windows, and we may not have heard yet of one that it has started.
        if punt.slot != NO_SLOT and (punt.kind is Kind.RELATED or self._session_in(punt) is None):
            return self._after_reading(job)
        self._decide(job)
        return self._give_way() if self._crowds(punt) else None

    def _crowds(self, punt: Punt) -> bool:
        busy = self._states.overrun or not self._lifecycle.room.is_set()
        return busy and punt.kind in (Kind.EVALUATE, Kind.COOKIE)

    async def _give_way(self) -> None:
        if self._states.overrun:
            await asyncio.sleep(OVERRUN_PAUSE)
        await self._lifecycle.room.wait()

    async def _after_reading(self, job: Job) -> None:
        self._store.absorb(await self._switch.commands.send(Op.READ, job.punt.slot, urgent=True))
        if job.punt.kind is Kind.RELATED:
            self._forward_error(job)
        else:
            self._decide(job)
        if self._crowds(job.punt):
            await self._give_way()

    def _session_in(self, punt: Punt) -> Session | None:
        session = self._store.by_slot.get(punt.slot)
        return session if session is not None and session.record.generation == punt.generation else None

    # Finding the session

    def _decide(self, job: Job) -> None:
        packet, punt = job.packet, job.punt
        if job.attempt >= MOST_ATTEMPTS:
            self._switch.punts.count_drop(Reason.STATE_INSERT)
            return
        flow = packet.flow
        session = None if packet.fragment or packet.is_error else self._store.by_key.get(key_of(flow))
        if session is None or punt.lookup is Lookup.ALIEN:
            syn = self._handshakes.syn_behind(packet) if packet.proto == TCP else None
            self._without_session(job if syn is None else job._replace(packet=syn, proof=packet))
        elif session.phase is not Phase.LIVE:
            self._wait_for(session, job)
        elif punt.lookup is not Lookup.FOUND and self._session_in(punt) is session:
            # The pipeline found it expired, or closed and opened anew.
            self._lifecycle.end(session)
            self._wait_for(session, job)
        else:
            self._with_session(job, session, reverse=flow != session.forward.before)

    def _wait_for(self, session: Session, job: Job) -> None:
        if self._lifecycle.queued(session) >= MOST_WAITING or self._waiting >= MOST_WAITING_IN_ALL:
            self._switch.punts.count_drop(Reason.CONGESTION)
            return
        self._waiting += 1
        self._lifecycle.after(session, partial(self._waited, job))

    def _waited(self, job: Job) -> None:
        self._waiting -= 1
        self._decide(job)

    def _known(self, session: Session, punt: Punt, reverse: bool) -> Known:
        if punt.lookup is Lookup.FOUND and self._session_in(punt) is session:
            policies = punt.inbound, punt.outbound
        else:
            record = facing(session.record, reverse)
            policies = Policy.unpack(record.near), Policy.unpack(record.far)
        inbound, outbound = (policy if policy.iface != IFACE_NONE else None for policy in policies)
        return Known(session.leg(reverse), inbound, outbound)

    # Acting on the ruling

    def _judge(self, job: Job, known: Known | None) -> Ruling:
        return judge(self._rules.config, self._choices, job.packet.descriptor(job.punt.in_iface), known)

    def _without_session(self, job: Job) -> None:
        ruling = self._judge(job, None)
        if self._settled_without_state(job, ruling):
            return
        if job.punt.lookup is Lookup.ALIEN:
            self._refuse(job, ruling, Reason.STATE_INSERT)
            return
        session = new_session(ruling, job.packet, self._states.allocator)
        if job.proof is not None:
            flags = session.record.flags & ~SessionFlag.MODULATE | SessionFlag.PROXY
            session.record = session.record._replace(flags=flags)
        elif self._wants_cookie(job, ruling):
            self._handshakes.send_cookie(session, job.packet)
            return
        self._start(job, ruling, session)

    def _wants_cookie(self, job: Job, ruling: Ruling) -> bool:
        filtered = ruling.inbound.iface != IFACE_SELF and ruling.inbound.policy.rule != 0
        return self._handshakes.cookies.active and filtered and opens_connection(job.packet)

    def _with_session(self, job: Job, session: Session, reverse: bool) -> None:
        if self._handshakes.proxies(session):
            self._handshakes.proxy(session, job.packet, reverse)
            return
        flags = Inject(0)
        if job.punt.kind is Kind.HANDSHAKE:
            if not self._handshakes.approve(session):
                return
            flags = Inject.APPROVED
        known = self._known(session, job.punt, reverse)
        rated = self._within_rates(job, session, known, reverse)
        ruling = self._judge(job, rated)
        if rated != known:
            self._over_rate(job, ruling, known)
            return
        if self._settled_without_state(job, ruling, flags):
            return
        managed = any(each.outcome and each.outcome.managed and each.creates_state for each in ruling.passes)
        if session.record.profile and any(each.creates_state for each in ruling.passes):
            managed = True  # its timeouts were chosen for the states that it had
        if managed:
            self._lifecycle.end(session, partial(self._extend, job, ruling, session, reverse))
            return
        # The pipeline adds a plain state to a session by itself.
        self._conclude(job, ruling)
        inbound, outbound = (
            each.policy._replace(flags=each.policy.flags & ~Flag.LOG)
            if each.creates_state
            else each.unless_state()
            for each in ruling.passes
        )
        self._inject(job, _decision(ruling, inbound, outbound), flags)

    def _within_rates(self, job: Job, session: Session, known: Known, reverse: bool) -> Known:
        """Counts the packet for max-pkt-rate. As in pf, over the rate it finds no state on that side."""
        if Inject.DECIDED in job.punt.inject_flags or job.attempt:
            return known  # it has been counted
        record = facing(session.record, reverse)
        without = known._replace(inbound=None), known._replace(outbound=None)
        for word, denied in zip((record.near, record.far), without, strict=True):
            policy = Policy.unpack(word)
            rated = policy.flags & (Flag.RATED | Flag.REVERSED) == Flag.RATED
            if rated and (ref := self._rules.rule_of(policy.rule)) and not self._choices.within_rate(ref):
                return denied
        return known

    def _over_rate(self, job: Job, ruling: Ruling, known: Known) -> None:
        inbound, outbound = ruling.passes
        if ruling.failure is not None:
            self._refuse(job, ruling, _REASONS[ruling.failure])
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
        bad_options = job.packet.has_options and any(
            each.policy.rule and Flag.ALLOW_OPTS not in each.policy.flags for each in ruling.passes
        )
        if bad_options or not (inbound.passes and outbound.passes):
            # The pipeline drops it again, and so counts it and asks for the reply.
            decision = _decision(ruling, inbound.stateless(), outbound.stateless())
        elif not (inbound.creates_state or outbound.creates_state):
            decision = _decision(ruling, inbound.unless_state(), outbound.unless_state())
        else:
            return False
        self._conclude(job, ruling)
        self._inject(job, decision, flags)
        return True

    def _extend(self, job: Job, ruling: Ruling, old: Session, reverse: bool) -> None:
        """Start a session again, with one more state and the windows that it had."""
        session = new_session(ruling, job.packet, self._states.allocator, facing(old.record, reverse))
        session.reply_steer = session.reply_steer or old.leg(not reverse).steer
        self._start(job, ruling, session)

    def _start(self, job: Job, ruling: Ruling, session: Session) -> None:
        rival = next(filter(None, map(self._store.by_key.get, session.keys)), None)
        if rival is not None:
            self._clash(job, rival)
        elif (refusal := self._states.claims.refusal(session)) is not None:
            self._refuse(job, ruling, refusal)
        elif not self._states.claims.take(session):
            self._refuse(job, ruling, Reason.MEMORY)
        else:
            self._retire_once_rules(ruling)
            self._lifecycle.start(session, partial(self._started, job, ruling, session))

    def _clash(self, job: Job, rival: Session) -> None:
        """Another session has the new one's reply tuple. One that is over gives way; else try again."""
        overdue = self._switch.clock.now - self._states.timeouts.deadline(rival.record)
        if rival.phase is Phase.LIVE and rival.record.timeout == Timeout.TCP_CLOSED:
            self._lifecycle.end(rival)
        elif rival.phase is Phase.LIVE and overdue >= 0:
            self._lifecycle.expire(rival, overdue)
        if rival.phase is Phase.LIVE:
            self._decide(job.again())
        else:
            self._wait_for(rival, job.again())

    def _started(self, job: Job, ruling: Ruling, session: Session, status: Status) -> None:
        if status is Status.DONE:
            self._log(job, ruling, logged_by_state=True)
            if session.record.flags & SessionFlag.PROXY:
                self._handshakes.open(session, job.packet, job.proof)
            else:
                self._inject(
                    job, _decision(ruling, ruling.inbound.unless_state(), ruling.outbound.unless_state())
                )
        elif status is Status.LIMIT:
            self._refuse(job, ruling, Reason.MEMORY)
        else:
            # Now that we know who has the tuple, the packet gets another port, or joins that session.
            self._decide(job.again())

    def _forward_error(self, job: Job) -> None:
        punt, session = job.punt, self._session_in(job.punt)
        try:
            if session is None:
                raise MalformedError(Reason.STATE_MISMATCH)
            record = facing(session.record, bool(punt.reverse))
            ip, known = icmp_errors.translate(
                job.packet, record, self._known(session, punt, bool(punt.reverse))
            )
        except MalformedError as error:
            self._switch.punts.count_drop(error.reason)
            return
        ruling = self._judge(job, known)
        if ruling.failure is not None:
            self._refuse(job, ruling, _REASONS[ruling.failure])
            return
        self._conclude(job, ruling)
        decision = _decision(ruling, ruling.inbound.stateless(), ruling.outbound.stateless())
        self._switch.punts.inject(
            frame(job.packet.family, ip), punt.in_iface, Inject(0), punt.fragment_size, decision, punt.bank
        )

    # Outcomes

    def _inject(self, job: Job, decision: Decision, flags: Inject = Inject(0)) -> None:  # noqa: B008
        punt = job.punt
        self._switch.punts.inject(punt.frame, punt.in_iface, flags, punt.fragment_size, decision, punt.bank)

    def _refuse(self, job: Job, ruling: Ruling, reason: Reason) -> None:
        self._switch.punts.count_drop(reason)
        self._log(job, ruling, reason)

    def _conclude(self, job: Job, ruling: Ruling) -> None:
        self._retire_once_rules(ruling)
        self._log(job, ruling)

    def _retire_once_rules(self, ruling: Ruling) -> None:
        for each in ruling.passes:
            for ref in each.outcome.once if each.outcome else ():
                self._rules.retire(ref.id)

    def _log(
        self, job: Job, ruling: Ruling, reason: Reason = Reason.MATCH, logged_by_state: bool = False
    ) -> None:
        for each in ruling.passes:
            if each.outcome is None:
                continue
            # Under `log (all)`, the new state logs this packet when it comes back through the pipeline.
            covered = logged_by_state and each.creates_state and Flag.LOG_ALL in each.policy.flags
            for logged in each.outcome.logs:
                if not (covered and logged.rule is each.outcome.rule):
                    passed = each.passes and reason is Reason.MATCH
                    self._net.log(logged.rule, passed, reason, each.direction, each.iface, job.packet)
