"""One pass of the rules over a set of packets. It mirrors `evaluator.walk`, which tests hold it against."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from p4pf.compiler.analysis import treatment
from p4pf.compiler.analysis.choices import Choice
from p4pf.compiler.analysis.symbolic.cases import Cases, Packets, add_to
from p4pf.compiler.analysis.symbolic.model import ENDS, Model, View
from p4pf.compiler.analysis.symbolic.space import TAG_BITS, Space, Value
from p4pf.compiler.evaluator import DEFAULT_RULE, Anchor, RuleList, RuleRef, families
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.evaluator.walk import TRANSLATION_ORDER
from p4pf.compiler.protocols import ICMP_ECHO
from p4pf.compiler.rules import Action, Dialect, Direction, Pool, PoolAddress, PoolType, Rule
from p4pf.compiler.spans import Spans

Stack = tuple[Hashable, ...]
"""The identities of the anchor rules that led here."""


class Visit(NamedTuple):
    """One evaluation of rules that are not loaded yet."""

    path: str
    list: RuleList
    direction: Direction
    stack: Stack
    deciding: bool = False
    """The second one, at the end of the walk, when one of them has won."""


Winner = RuleRef | Visit


class Edits:
    """Sticky options. Flags add up, and a value replaces that of an earlier rule."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.flags = dict.fromkeys(("no_df", "random_id", "reassemble_tcp", "log_all"), space.none)
        self.values: dict[str, Cases[Hashable]] = dict.fromkeys(
            ("min_ttl", "max_mss", "prio", "dscp"), space.whole(None)
        )
        self.queues: Cases[Hashable] = Cases()
        self.rtable: Cases[Hashable] = Cases()
        """Both only for the packets that have one. Table 0 is none."""

    def apply(self, rule: Rule, packets: Packets) -> None:
        flags = {name: rule.scrub and getattr(rule.scrub, name, False) for name in self.flags}
        flags["log_all"] = rule.log and rule.log.all and rule.action is not Action.SCRUB
        for name in filter(flags.get, flags):
            self.flags[name] |= packets
        values = {
            "min_ttl": rule.scrub and rule.scrub.min_ttl,
            "max_mss": rule.scrub and rule.scrub.max_mss,
            "prio": rule.set_prio,
            "dscp": None if rule.set_tos is None else self._space.constant(6, rule.set_tos >> 2),
        }
        for name in filter(values.get, values):
            self.values[name] = self.values[name].put(packets, values[name])
        if rule.queues:
            self.queues = self.queues.put(packets, treatment.queues_text(rule.queues))
        if rule.rtable is not None:
            self.rtable = self.rtable.put(packets, rule.rtable) if rule.rtable else self.rtable.only(~packets)

    def apply_unknown(self, visit: Visit, packets: Packets) -> None:
        """A flag that both rule sets gain can't make them differ, so only values are replaced."""
        packets &= self._space.unknown("edits", visit)
        for name, cases in self.values.items():
            value = self._space.chosen((visit, name), repr(visit), 6) if name == "dscp" else visit
            self.values[name] = cases.put(packets, value)
        if visit.list is RuleList.FILTER:
            self.queues, self.rtable = self.queues.put(packets, visit), self.rtable.put(packets, visit)

    def dscp(self, before: Cases[Value]) -> Cases[Value]:
        for value, packets in self.values["dscp"].sets.items():
            before = before.put(packets, value) if isinstance(value, Value) else before
        return before


class Walk:
    """Make one, then call `scrub` or `run`. `lists` stand in for the filter rules of some anchors."""

    def __init__(
        self, model: Model, view: View, packets: Packets, lists: Mapping[str, Sequence[Step]] | None = None
    ) -> None:
        self.model, self.space, self.view, self._lists = model, model.space, view, lists or {}
        self.skipped = packets & model.skipped(view.interface)
        self._live = packets & ~self.skipped
        self.candidates: dict[RuleRef, Packets] = {}
        """What each rule would match if no rule had ended the walk before it."""
        self.hits: dict[RuleRef, Packets] = {}
        self.wins: dict[Winner, Packets] = {}
        """In the filter rules, and in each classic list."""
        self.deciders: dict[Winner, Packets] = {}
        self.inputs: dict[Hashable, Cases[Value]] = {}
        """What unknown rules, and rules with a memory, get to see. Equal inputs make them act alike."""
        self.edits = Edits(self.space)
        self.passes = self.skipped
        self.stateful = self.logged = self.failed = self._translated = self._unknown = self.space.none
        self.independent = self.foreign = self.space.none
        """Those with an endpoint-independent mapping, and those that `af-to` translates."""
        self.abroad: dict[str, Cases[Value]] = {"src": Cases(), "dst": Cases()}
        """The new addresses of the latter. `view` keeps the old ones."""
        self._decisions: list[tuple[Winner, Packets]] = []
        self._modern = model.configuration.main.dialect is Dialect.MODERN
        self._draws = dict.fromkeys(ENDS, self.space.whole(0))

    def scrub(self) -> "Walk":
        for winner, packets in self._first(self.model.configuration.main, RuleList.SCRUB, self.space.all, ()):
            if isinstance(winner, Visit):
                self.edits.apply_unknown(winner, packets)
            elif winner.rule.action is Action.SCRUB:
                self.edits.apply(winner.rule, packets)
        return self

    def run(self, honor_pass: bool = True) -> "Walk":
        """Without `honor_pass`, the packets of `rdr pass` and `nat pass` meet the filter rules too."""
        before, everything = self.view, self._live
        bypass = self._translate_first()
        self._live = everything & ~self.failed & ~(bypass if honor_pass else self.space.none)
        self._filter(self.model.configuration.main, self.space.all, ())
        self._conclude(everything & ~self.failed)
        for name in ENDS:
            if (cases := getattr(self.view, name)) is not getattr(before, name):
                self.view = self.view.with_field(name, cases.replace(~self.stateful, getattr(before, name)))
        self.view = self.view._replace(dscp=self.edits.dscp(before.dscp))
        return self

    def blockers(self, packets: Packets) -> list[RuleRef]:
        """The block rules that decide any of these packets."""
        return [
            ref
            for ref, won in self.deciders.items()
            if isinstance(ref, RuleRef) and ref.rule.action is Action.BLOCK and (won & packets).satisfiable()
        ]

    def _hit(self, step: Step, guard: Packets, stack: Stack) -> tuple[Packets, Packets]:
        """The packets that the rule could match, and those of them that reach it."""
        ref, space, view = step.ref, self.space, self.view
        backwards = ref.list is RuleList.BINAT and view.direction is Direction.IN
        could = self.model.matches_backwards(step, view) if backwards else self.model.matches(step, view)
        if not (could := could & guard).satisfiable():
            return could, could
        rule, identity = ref.rule, self.model.identities.get(ref)
        if rule.probability is not None and rule.probability < 1 << 32:
            could &= (
                space.unknown("chance", identity, view.direction, stack) if rule.probability else space.none
            )
        if rule.once or rule.max_pkt_rate:
            self.inputs[identity, view.direction, stack] = Cases([(space.tag(None), could & self._live)])
            could &= ~space.unknown("spent", identity, view.direction, stack)
        hit = could & self._live
        add_to(self.candidates, ref, could)
        add_to(self.hits, ref, hit)
        if rule.tag and hit.satisfiable():
            self.view = view._replace(tag=view.tag.put(hit, space.tag(rule.tag)))
        return could, hit

    def _first(
        self, anchor: Anchor, kind: RuleList, guard: Packets, stack: Stack
    ) -> list[tuple[Winner, Packets]]:
        """The first match in a classic list. It ends the walk of that list."""
        found: list[tuple[Winner, Packets]] = []
        for step in self.model.configuration.steps(anchor, kind):
            could, hit = self._hit(step, guard, stack)
            if (call := step.ref.rule.anchor) is None:
                self._win(step.ref, hit, found)
                continue
            below = (*stack, self.model.identities[step.ref])
            for child, there in self.model.called(call) if could.satisfiable() else ():
                if isinstance(child, Anchor):
                    found += self._first(child, kind, could & there, below)
                elif (reached := could & there & self._live).satisfiable():
                    visit = Visit(child, kind, self.view.direction, below)
                    self._show(visit, reached, ("tag",))
                    self._win(visit, reached & self.space.unknown("decides", visit), found)
        return found

    def _win(self, winner: Winner, packets: Packets, found: list[tuple[Winner, Packets]]) -> None:
        if packets.satisfiable():
            found.append((winner, packets))
            add_to(self.wins, winner, packets)
            self._live &= ~packets

    def _translate_first(self) -> Packets:
        """Classic translation. Returns the packets whose rule also says `pass`."""
        space, bypass, everything = self.space, self.space.none, self._live
        for kind in TRANSLATION_ORDER[self.view.direction]:
            self._live = everything & ~self._translated
            guard = ~space.errors & ~space.fragment
            for winner, packets in self._first(self.model.configuration.main, kind, guard, ()):
                if isinstance(winner, Visit):
                    packets &= space.unknown("translates", winner)
                    self._replace(winner, packets, ENDS[2:] if winner.direction is Direction.IN else ENDS[:2])
                    bypass |= packets & space.unknown("passes", winner)
                elif winner.rule.nat or winner.rule.rdr:
                    self._apply(winner, packets)
                    bypass |= packets if winner.rule.nat_pass else space.none
                else:
                    continue
                self._translated |= packets
        return bypass

    def _filter(self, anchor: Anchor, guard: Packets, stack: Stack, quick: bool = False) -> None:
        """With `quick`, the walk then ends for the packets that one of the anchor's own rules is winning."""
        steps, winning = self._lists.get(anchor.path), self.space.none
        for step in self.model.configuration.steps(anchor, RuleList.FILTER) if steps is None else steps:
            could, hit = self._hit(step, guard, stack)
            rule, start = step.ref.rule, len(self._decisions)
            if rule.anchor and could.satisfiable():
                self._call(step.ref, could, (*stack, self.model.identities[step.ref]))
            elif hit.satisfiable():
                if rule.action is Action.MATCH:
                    self._apply(step.ref, hit)
                else:
                    self._decisions.append((step.ref, hit))
                    self.logged |= hit if rule.log and rule.log.matches else self.space.none
                if rule.quick:
                    self._live &= ~could
            if quick:
                decided = self._decided_since(start)
                winning = winning & ~decided if rule.anchor else winning | decided
        self._live &= ~winning

    def _call(self, ref: RuleRef, guard: Packets, stack: Stack) -> None:
        assert ref.rule.anchor
        space, start, each_is_quick = self.space, len(self._decisions), ref.rule.quick and self._modern
        for child, there in self.model.called(ref.rule.anchor):
            if isinstance(child, Anchor):
                self._filter(child, guard & there, stack, each_is_quick)
            elif (reached := guard & there & self._live).satisfiable():
                visit = Visit(child, RuleList.FILTER, self.view.direction, stack)
                self._unknown_filter(visit, reached)
                decided = reached & space.unknown("decides", visit)
                self._decisions.append((visit, decided))
                self._live &= ~(reached & space.unknown("quick", visit))
                if each_is_quick:
                    self._live &= ~(decided & space.unknown("own rule", visit))
        if ref.rule.quick and not self._modern:
            self._live &= ~self._decided_since(start)

    def _decided_since(self, start: int) -> Packets:
        return self.space.union(packets for _, packets in self._decisions[start:])

    def _unknown_filter(self, visit: Visit, packets: Packets) -> None:
        self._show(visit, packets, ("tag", *ENDS) if self._modern else ("tag",))
        self.edits.apply_unknown(visit, packets)

    def _show(self, visit: Visit, packets: Packets, changed: Sequence[str]) -> None:
        """Note what unknown rules see, and let them change some fields to anything."""
        self.inputs[visit, "reached"] = Cases([(self.space.tag(None), packets)])
        # Fields that are already anything may as well be the newest anything, which keeps the diagrams small.
        if visit.list is RuleList.FILTER and not visit.deciding:
            self._unknown = packets = packets | self._unknown & self._live
        for name in View._fields[1:]:
            self.inputs[visit, name] = getattr(self.view, name).only(packets)
        self._replace(visit, packets, changed)

    def _replace(self, visit: Visit, packets: Packets, fields: Sequence[str]) -> None:
        for name in fields:
            width = {"tag": TAG_BITS, "sport": 16, "dport": 16}.get(name, self.space.family.bits)
            self._put(name, packets, self.space.chosen((visit, name), repr(visit), width))

    def _put(self, name: str, packets: Packets, value: Value) -> None:
        self.view = self.view.with_field(name, getattr(self.view, name).put(packets, value))

    def _apply(self, ref: RuleRef, packets: Packets) -> None:
        packets = self._translate(ref, packets)
        self.edits.apply(ref.rule, packets)
        if ref.rule.log:
            self.logged |= packets

    def _conclude(self, undecided: Packets) -> None:
        space = self.space
        for winner, packets in [*reversed(self._decisions), (DEFAULT_RULE, space.all)]:
            add_to(self.deciders, winner, packets & undecided)
            undecided &= ~packets
        self.wins |= self.deciders
        for winner, packets in self.deciders.items():
            if isinstance(winner, Visit):
                passed = packets & space.unknown("passes", winner)
                self._unknown_filter(winner._replace(deciding=True), passed)
                self.passes |= passed
                self.stateful |= passed & space.unknown("keeps state", winner)
            elif winner.rule.action is Action.PASS:
                self._apply(winner, packets)
                self.passes |= packets
                self.stateful |= packets if winner.rule.state else space.none
            elif winner.rule.log:
                self.logged |= packets
        self.passes &= ~self.failed
        self.stateful = (self.stateful | self._translated) & self.passes & ~space.errors & ~space.fragment
        self.foreign &= self.stateful
        self.independent &= self.stateful & space.tcp_or_udp & ~space.tcp

    def _translate(self, ref: RuleRef, packets: Packets) -> Packets:
        """Returns the packets for which the pools had something to give."""
        rule = ref.rule
        if rule.af_to:
            self._change_family(ref, packets & ~self.space.errors & ~self.space.fragment)
            return packets & ~self.failed
        if rule.action is Action.BINAT and rule.nat:
            outbound = self.view.direction is Direction.OUT
            members = rule.nat.addresses if outbound else (PoolAddress(rule.src.address),)
            pool = Pool(members, PoolType.BITMASK)
            return self._address(self.model, ref, pool, packets, "src" if outbound else "dst")
        packets = self._new_source(self.model, ref, rule.nat, packets) if rule.nat else packets
        return self._new_destination(self.model, ref, rule.rdr, packets) if rule.rdr else packets

    def _change_family(self, ref: RuleRef, packets: Packets) -> None:
        space, own, target = self.space, self.view, families.destination(ref.rule)
        assert target and ref.rule.nat
        self.failed |= packets & space.icmp & ~space.among(space.icmp_type, ICMP_ECHO[space.family])
        self.failed |= packets & space.among(space.proto, *families.UNTRANSLATED)
        converted = own.dst.only(packets).map(lambda address: space.converted(address, target.length))
        self.view = own._replace(src=Cases(), dst=converted)
        packets = self._new_destination(self.model.abroad, ref, target.pool, packets)
        packets = self._new_source(self.model.abroad, ref, ref.rule.nat, packets)
        self.foreign |= packets
        for name, cases in self.abroad.items():
            self.abroad[name] = cases.replace(packets, getattr(self.view, name))
        self.view = self.view._replace(src=own.src, dst=own.dst)

    def _new_source(self, model: Model, ref: RuleRef, pool: Pool, packets: Packets) -> Packets:
        space, packets = self.space, self._address(model, ref, pool, packets, "src")
        if pool.ports and not pool.static_port:
            label = treatment.ports_label(pool.ports)
            self._choose("sport", packets & space.has_ports, label, 16, (pool.ports,))
        self._put("sport", packets & space.requests, space.chosen("id", treatment.NEW_ICMP_ID, 16))
        self.independent = (
            self.independent | packets if pool.endpoint_independent else self.independent & ~packets
        )
        return packets

    def _new_destination(self, model: Model, ref: RuleRef, pool: Pool, packets: Packets) -> Packets:
        packets = self._address(model, ref, pool, packets, "dst")
        if ports := pool.ports:
            base = ref.rule.dst.port.low if ref.rule.dst.port else 0
            dport = self.view.dport.change(packets, lambda port: self.space.shifted(port, base, *ports))
            self.view = self.view._replace(dport=dport)
        return packets

    def _address(self, model: Model, ref: RuleRef, pool: Pool, packets: Packets, name: str) -> Packets:
        space, cases = model.space, getattr(self.view, name)
        if opened := model.open_pool(ref, pool):
            label, empty = opened
            if pool.type is PoolType.BITMASK:
                key = label, self.view.direction, name
                self.inputs[key] = self.inputs.get(key, Cases()).replace(packets, cases)
            self._choose(name, packets, label, space.family.bits, None)
        elif targets := model.targets(ref, pool):
            empty = space.none
            if targets.network:
                grafted = cases.change(packets, partial(space.grafted, targets.network))
                self.view = self.view.with_field(name, grafted)
            else:
                self._choose(name, packets, targets.label, space.family.bits, targets.spans)
        else:
            empty = space.all
        self.failed |= packets & empty
        self._live &= ~self.failed
        return packets & ~empty

    def _choose(
        self, name: str, packets: Packets, label: str | None, width: int, spans: Spans | None
    ) -> None:
        if label is None:
            assert spans
            self._put(name, packets, self.space.constant(width, spans[0][0]))
            return
        for number, own in self._draws[name].only(packets).sets.items():
            choice = Choice(label, self.view.direction, name, number)
            self._put(name, own, self.space.chosen(choice, label, width, spans))
        self._draws[name] = self._draws[name].change(packets, lambda number: number + 1)
