"""pf's stateful behaviour: a plain list of states, met once inbound and once outbound.

Only the verdict of the rules comes from the product, through its evaluator. Where docs/differences.md
lists a difference from pf the model follows it, and says "Unlike pf". Times are in microseconds.
"""

import copy
from collections import Counter
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

from harness import model_peers as peers
from harness.model_packets import ACK, ECHO, RST, SYN, TCP, UDP, WRAP, Ends
from p4pf.compiler import evaluator
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.rules import Dialect, Direction, Rule, StateKind
from p4pf.p4src.generated.layout import Flag, FlowKind

IN, OUT = Direction.IN, Direction.OUT
SECOND = 1_000_000


class Dropped(Exception):
    """`reasons` are the counters that may take the packet. `answer` is the flags, seq and ack it draws."""

    def __init__(self, event, *reasons, answer=None):
        super().__init__(event)
        self.event, self.reasons, self.answer = event, reasons, answer


class Unspecified(Exception):
    """The outcome may depend on which region holds a flow, or on when it is purged."""


@dataclass(eq=False)
class State:
    direction: Direction
    interface: str
    before: Ends
    after: Ends
    rule: Rule
    bound: bool
    sloppy: bool
    managed: bool
    src: peers.Peer | None = None
    dst: peers.Peer | None = None

    def key(self, direction):
        """What a packet looks like that meets this state on its way in, or on its way out."""
        return self.before if direction is self.direction else self.after.reversed()

    def result(self, direction):
        return self.after if direction is self.direction else self.before.reversed()

    @property
    def own_timeouts(self):
        return dict(self.rule.state.timeouts) if self.rule.state else {}


@dataclass(eq=False)
class Flow:
    """Unlike pf, the two states of a flow share their peers and their clock."""

    senders: dict = field(default_factory=dict)  # each peer, by what its packets arrive as
    states: list = field(default_factory=list)  # an expired one stays until the next packet passes
    timeout: str = ""
    last_seen: int = 0

    def peers(self, ends):
        """The sender of a packet, and its receiver."""
        return self.senders[ends], next(peer for key, peer in self.senders.items() if key != ends)

    @property
    def closed(self):
        return all(peer.phase >= peers.FIN_WAIT_2 for peer in self.senders.values())

    def copy(self):
        return copy.deepcopy(self, {id(state.rule): state.rule for state in self.states})


class Model:
    def __init__(self, network):
        self.network, self.flows, self.now = network, [], 0
        self.unpurged = []  # expired flows, which the firewall may still hold
        self.events = Counter()

    def load(self, text):
        empty = evaluator.Configuration(self.network, evaluator.Registry())
        self.config = empty.load(load_ruleset(text, self.network))

    def lifetime(self, flow, state):
        """Both states of a flow go with one that translates."""
        ending = [each for each in flow.states if each is state or each.before != each.after]
        default = self.config.options.timeouts[flow.timeout]
        seconds = min(each.own_timeouts.get(flow.timeout, default) for each in ending)
        return flow.last_seen + seconds * SECOND - self.now

    def living(self, flow):
        return [state for state in flow.states if self.lifetime(flow, state) > 0]

    def count(self):
        return sum(len(flow.states) for flow in self.flows)

    def advance(self, microseconds):
        """Returns whether a flow expired."""
        self.now += microseconds
        expired = [flow for flow in self.flows if not self.living(flow)]
        for flow in expired:
            self.flows.remove(flow)
            self.unpurged.append(flow)
            self.events["expired"] += 1
        return bool(expired)

    def kill(self, source):
        """Unlike pf, killing one state of a flow kills both."""
        for flow in [each for each in self.flows if any(state.before.src == source for state in each.states)]:
            self.flows.remove(flow)
            self.events["killed"] += 1

    def find(self, ends):
        return next((flow for flow in self.flows if ends in flow.senders), None)

    def egress(self, address):
        return self.network.route(ip_address(address)).interface.name

    def predict(self, packet, interface):
        """Raises Dropped or Unspecified, or returns if the packet is to pass. Changes nothing."""
        _Crossing(self, packet, interface, None).run()

    def forward(self, packet, interface, choices):
        """Returns the interface that the packet leaves by, and the packet as it leaves."""
        crossing = _Crossing(self, packet, interface, choices)
        out = crossing.run()
        self.events.update(crossing.events)
        if crossing.result:
            self.flows = [flow for flow in self.flows if flow is not crossing.found] + [crossing.result]
            self.events[crossing.result.timeout] += 1
        return self.egress(out.ends.dst), out._replace(ttl=packet.ttl - 1)


class _Crossing(evaluator.FirstChoice):
    """One packet's way through the firewall. Unlike pf, one that is dropped leaves no trace in any state."""

    def __init__(self, model, packet, interface, choices):
        super().__init__(model.config)
        self.model, self.packet, self.interface, self.choices = model, packet, interface, choices
        self.events, self.created, self.result = [], [], None
        self.exhausted = self.reopens = self.alien = False
        # An ICMP error travels like a reply to the packet that it quotes.
        self.key = packet.quoted.ends.reversed() if packet.quoted else packet.ends
        self.found = model.find(self.key)
        self.flow = self.found and self.found.copy()
        inbound = self._state(IN, self.key)
        if inbound and inbound.bound and inbound.interface != interface:
            self.flow, self.alien = None, True
            self.events.append("bound elsewhere")
        elif self.flow and packet.opens and self.flow.closed:
            self.flow, self.reopens = None, True
            self.events.append("reopened")

    def run(self):
        try:
            out = self._error() if self.packet.quoted else self._ordinary()
        except Dropped:
            self._settled(not self.reopens and not (self.exhausted and not self.created))
            raise
        self._settled(not self.exhausted and (self.result or not self.reopens))
        return out

    @staticmethod
    def _settled(condition):
        if not condition:
            raise Unspecified

    def _state(self, direction, ends):
        living = self.model.living(self.flow) if self.flow else ()
        return next((state for state in living if state.key(direction) == ends), None)

    def _outbound_state(self, ends):
        state = self._state(OUT, ends)
        if state and state.bound and state.interface != self.model.egress(state.result(OUT).dst):
            self._settled(state.before == state.after)
            return None
        return state

    # The rules

    def _rules(self, direction, ends):
        """Returns the state that they create, if any."""
        packet, network = self.packet, self.model.network
        interface = self.interface if direction is IN else self.model.egress(ends.dst)
        kind = FlowKind.ERROR if packet.quoted else FlowKind(packet.is_answer)
        numbers = (ends.family, ends.proto, int(ip_address(ends.src)), int(ip_address(ends.dst)))
        details = (ends.sport, ends.dport, packet.flags, packet.icmp_type)
        view = evaluator.Descriptor(direction, network.interface(interface).id, *numbers, *details, kind=kind)
        outcome = evaluator.evaluate(self.model.config, view, self)
        if not outcome.passes:
            raise Dropped(f"blocked {direction.value}", "match")
        if not outcome.creates_state:
            self.events.append("stateless")
            return None
        flags = outcome.policy.flags
        options = (Flag.BOUND in flags, Flag.SLOPPY in flags, outcome.managed)
        self.created.append(
            State(direction, interface, ends, _ends(outcome.packet), outcome.rule.rule, *options)
        )
        self.events += ["nat"] * bool(outcome.nat) + ["rdr"] * bool(outcome.rdr)
        return self.created[-1]

    def nat(self, ref, pool, view):
        """Takes the port that the firewall chose, if it was free to choose it."""
        address, _ = super().nat(ref, pool, view)
        ends = _ends(view._replace(src=address))
        if self.packet.icmp_type == ECHO.get(ends.proto):
            ports = range(1, 65536)
        elif pool.static_port or ends.proto not in (TCP, UDP):
            ports = [ends.sport]
        else:
            ports = range(pool.ports[0], pool.ports[1] + 1)

        def is_free(port):
            return self.model.find(ends._replace(sport=port).reversed()) in (
                None,
                self.reopens and self.found,
            )

        wanted = [self.choices.sport] if self.choices and self.choices.sport in ports else []
        port = next(filter(is_free, wanted), None) or next(filter(is_free, ports), None)
        self.exhausted = port is None
        self._settled(len(ports) > 1 or not self._held_by_expired(ends.reversed()))
        return address, ports[0] if port is None else port

    # Packets that can have state

    def _ordinary(self):
        before = self.packet.ends
        inbound = self._state(IN, before) or self._rules(IN, before)
        middle = inbound.result(IN) if inbound else before
        if self.alien and (lent := self._lent_state(middle)):
            return self._visit(lent)
        outbound = self._outbound_state(middle) or self._rules(OUT, middle)
        after = outbound.result(OUT) if outbound else middle
        states = [state for state in (inbound, outbound) if state]
        if not states:
            return self.packet
        # A state that the controller adds is there before the packet is checked.
        rebuilt = self.flow and self.created and self._managed()
        try:
            flow, (src, dst), verdict = self._track(states)
            self._check_room(states, after)
        except Dropped:
            self._settled(not rebuilt)
            raise
        self._settled(not rebuilt or verdict == "exact")
        self.events += ["state added"] * bool(self.flow and self.created)
        for state in self.created:
            state.src, state.dst = src, dst
        flow.senders, flow.states, self.result = {before: src, after.reversed(): dst}, states, flow
        src.packets += 1
        return self._modulated(src, dst)._replace(ends=after)

    def _lent_state(self, ends):
        """The outbound state of a packet whose inbound one is bound elsewhere."""
        self.flow = self.found.copy()
        state = self._outbound_state(ends)
        if state is None:
            self.flow = None
        return state

    def _visit(self, state):
        """Unlike pf, only a plain flow lends its state. ptf-tests/bound_states.py tests the others."""
        flow = self.flow
        plain = all(each.before == each.after and not each.own_timeouts for each in flow.states)
        self._settled(plain and not self.created and not (self.packet.flags & SYN and flow.closed))
        self.result, (src, dst), _ = self._track([state])
        self.events.append("lent")
        src.packets += 1
        return self._modulated(src, dst)

    def _held_by_expired(self, ends):
        """An expired flow gives way at once only to a packet on one of its own tuples."""
        return any(ends in flow.senders and self.key not in flow.senders for flow in self.model.unpurged)

    def _managed(self):
        return any(state.managed for state in self.created)

    def _check_room(self, states, after):
        # The model has one flow for a tuple. switch_starts.py tests a second.
        self._settled(not self.alien)
        rival = self.model.find(after.reversed())
        if rival not in (None, self.found):
            self._settled(not rival.closed and rival.timeout != "tcp.closed")
            # The classic dialect gives it another source port, which translation.py tests.
            redirected = any(each.direction is IN and each.before != each.after for each in states)
            classic = self.model.config.main.dialect is Dialect.CLASSIC
            self._settled(not (classic and redirected and after.proto in (TCP, UDP)))
            raise Dropped("tuple taken", "state-insert", "translate")
        self._settled(self.flow or not self._held_by_expired(after.reversed()))
        added = len(states) - (len(self.found.states) if self.found else 0)
        if added > 0 and self.model.count() + added > self.model.config.options.limits["states"]:
            raise Dropped("state limit", "memory")

    def _track(self, states):
        packet, flow, verdict = self.packet, self.flow or Flow(), "exact"
        if self.flow is None:
            src, dst, timeout = peers.first_packet(packet)
            kinds = [state.rule.state.kind for state in states if state.rule.state]
            if packet.opens and StateKind.MODULATE in kinds:
                src.offset = dst.offset = None
        elif packet.ends.proto == TCP:
            src, dst = flow.peers(packet.ends)
            verdict = self._check_segment(src, dst, all(state.sloppy for state in states))
            timeout = peers.tcp_timeout(src, dst)
        else:
            src, dst = flow.peers(packet.ends)
            timeout = peers.track_datagram(src, dst, packet.ends.proto)
        if verdict == "exact":
            flow.timeout, flow.last_seen = timeout, self.model.now
        return flow, (src, dst), verdict

    def _check_segment(self, src, dst, sloppy):
        verdict = peers.track_segment(src, dst, self.packet, sloppy)
        if verdict == "new SYN":
            self._settled(dst.offset is not None)
            numbers = ((dst.sent or 0) + dst.offset) % WRAP, src.sent
            raise Dropped(verdict, "state-mismatch", answer=(ACK, *numbers))
        if verdict not in ("exact", "loose"):
            resets = src.phase == dst.phase == peers.SYN_SENT and self.packet.flags & (ACK | RST) == ACK
            raise Dropped(verdict, "state-mismatch", answer=(RST, self.packet.ack, 0) if resets else None)
        self.events += ["sloppy" if sloppy else verdict] + ["scaled"] * bool(peers.shift(src, dst))
        return verdict

    def _modulated(self, src, dst):
        packet, seen = self.packet, self.choices
        if seen and src.offset is None:
            src.offset = (seen.seq - packet.seq) % WRAP
            assert src.offset, "the sequence number was not modulated"
        if seen and dst.offset is None and packet.flags & ACK:
            dst.offset = (packet.ack - seen.ack) % WRAP
        self.events += ["modulated"] * bool(src.offset)
        return packet.shifted(src.offset or 0, -(dst.offset or 0))

    # ICMP errors

    def _error(self):
        packet, quoted = self.packet, self.packet.quoted
        if self.flow is None:
            self._rules(IN, packet.ends)
            self._rules(OUT, packet.ends)
            return packet
        inbound = self._state(IN, self.key)
        middle = inbound.result(IN) if inbound else self.key
        receiver, sender = self.flow.peers(self.key)
        self._settled(sender.offset is not None and (receiver.offset is not None or not quoted.flags & ACK))
        quoted = quoted.shifted(-sender.offset, receiver.offset or 0)
        strict = quoted.ends.proto == TCP and not all(state.sloppy for state in self.model.living(self.flow))
        if packet.ends.dst != self.key.dst or (strict and not peers.quote_fits(sender, receiver, quoted.seq)):
            raise Dropped("false quote", "state-mismatch")
        if not inbound:
            self._rules(IN, packet.ends)
        if not (outbound := self._outbound_state(middle)):
            self._rules(OUT, self._outer(middle))
        after = outbound.result(OUT) if outbound else middle
        self.events.append("error" if after == self.key else "translated error")
        return packet._replace(ends=self._outer(after), quoted=quoted._replace(ends=after.reversed()))

    def _outer(self, path):
        """An error from behind a translated address takes that address."""
        ends = self.packet.ends
        return ends._replace(src=ends.src if path.src == self.key.src else path.src, dst=path.dst)


def _ends(view):
    text = IPv4Address if view.family == 4 else IPv6Address
    return Ends(view.proto, str(text(view.src)), view.sport, str(text(view.dst)), view.dport)
