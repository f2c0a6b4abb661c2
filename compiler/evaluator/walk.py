"""One pass of the rules over one packet: the reference for the tables, and the controller's slow path."""

from p4pf.compiler.addresses import TableRef
from p4pf.compiler.evaluator import effects, families
from p4pf.compiler.evaluator.anchors import Anchor
from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.hooks import FirstChoice, Hooks, graft, pool_members
from p4pf.compiler.evaluator.matching import Matcher
from p4pf.compiler.evaluator.packet import Descriptor, Logged, Outcome
from p4pf.compiler.evaluator.registry import DEFAULT_RULE, RuleList, RuleRef
from p4pf.compiler.evaluator.steps import Step
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import Action, AnchorCall, Dialect, Direction, Pool, PoolAddress, Rule, StateKind
from p4pf.p4src.generated.layout import Flag, FlowKind, Policy

TRANSLATION_ORDER = {
    Direction.IN: (RuleList.RDR, RuleList.BINAT),
    Direction.OUT: (RuleList.BINAT, RuleList.NAT),
}
_DEFAULT_VERDICT = effects.verdict_of(DEFAULT_RULE.rule, DEFAULT_RULE.id)


def evaluate(
    configuration: Configuration, packet: Descriptor, hooks: Hooks | None = None, *, skip_steps: bool = True
) -> Outcome:
    """Run the rules on a packet that has no state on this side."""
    if configuration.skipped >> packet.interface & 1:
        return Outcome(DEFAULT_RULE, None, Policy(Flag.PASS, tag=packet.tag), packet, passes=True)
    walk = _Walk(configuration, packet, hooks or FirstChoice(configuration), skip_steps)
    try:
        if not walk.translate_first():
            walk.filter(configuration.main, None)
        return walk.conclude()
    except _PoolEmpty as error:
        return walk.fail(error.ref)


def scrub(configuration: Configuration, packet: Descriptor) -> tuple[RuleRef | None, Policy]:
    """The classic scrub rule that applies to a packet, and what it asks for."""
    if configuration.skipped >> packet.interface & 1:
        return None, Policy()
    walk = _Walk(configuration, packet, FirstChoice(configuration), skip_steps=True)
    step = walk.first(configuration.main, RuleList.SCRUB)
    if step is None or step.ref.rule.action is Action.NO_SCRUB:
        return None, Policy()
    return step.ref, Policy.unpack(step.effect.sets)


def counts_tables(configuration: Configuration, ref: RuleRef) -> bool:
    """Whether a rule's source or destination is a table with `counters`."""
    return configuration.counts_tables and any(
        isinstance(address, TableRef) and configuration.table(ref.path, address.name).counters
        for address in (ref.rule.src.address, ref.rule.dst.address)
    )


class _PoolEmpty(Exception):
    def __init__(self, ref: RuleRef) -> None:
        self.ref = ref


class _Walk(Matcher):
    def __init__(
        self, configuration: Configuration, packet: Descriptor, hooks: Hooks, skip_steps: bool
    ) -> None:
        super().__init__(configuration, packet, hooks, skip_steps)
        self.original = packet
        self.winner: Step | None = None
        self.winner_anchor: RuleRef | None = None
        self.decisions = 0
        self.sticky = 0
        self.rtable = 0
        self.classic = False
        self.logs_matches = False
        self.nat: RuleRef | None = None
        self.rdr: RuleRef | None = None
        self.matches: list[RuleRef] = []
        self.logs: list[Logged] = []
        self.trail: list[RuleRef] = []

    def first(self, anchor: Anchor, kind: RuleList) -> Step | None:
        """The first match in a classic list."""
        steps = self.configuration.steps(anchor, kind)
        backwards = kind is RuleList.BINAT and self.packet.direction is Direction.IN
        find = self.find_inbound_binat if backwards else self.find
        index = -1
        while (index := find(steps, index + 1)) < len(steps):
            step = steps[index]
            self.trail.append(step.ref)
            self.tag = step.tag or self.tag
            if step.ref.rule.anchor is None:
                return step
            for child in self.configuration.tree.called(step.ref.rule.anchor):
                if found := self.first(child, kind):
                    return found
        return None

    def translate_first(self) -> bool:
        """Classic translation, which comes before the filter. True if the rule also says `pass`."""
        main = self.configuration.main
        for kind in TRANSLATION_ORDER[self.packet.direction] if self.packet.kind < FlowKind.ERROR else ():
            step = self.first(main, kind) if main.lists[kind] else None
            if step is None or not (step.ref.rule.nat or step.ref.rule.rdr):
                continue
            if kind is RuleList.BINAT:
                self._binat(step.ref)
            else:
                self._translate(step.ref)
            self.classic = True
            self._apply(step, None)
            return step.ref.rule.nat_pass
        return False

    def filter(self, anchor: Anchor, caller: RuleRef | None) -> bool:
        """Walk one filter list. True if `quick` ended the whole walk."""
        steps = self.configuration.steps(anchor, RuleList.FILTER)
        index = -1
        while (index := self.find(steps, index + 1)) < len(steps):
            step = steps[index]
            rule = step.ref.rule
            self.trail.append(step.ref)
            self.tag = step.tag or self.tag
            if rule.anchor:
                if self._call(step.ref, rule.anchor):
                    return True
                continue
            if rule.action is Action.MATCH:
                self._translate(step.ref)
                self._apply(step, caller)
            else:
                self.winner, self.winner_anchor = step, caller
                self.decisions += 1
            self._log_match(step.ref, caller)
            if rule.quick:
                return True
        return False

    def _call(self, ref: RuleRef, call: AnchorCall) -> bool:
        """Walk the anchors of one rule. True if `quick` ended the whole walk.

        OpenBSD leaves a `quick` anchor for good when one of its own rules is winning, and asks after each
        child of a wildcard. FreeBSD before 15 asks once, after them all, and a rule at any depth will do.
        """
        before, modern = self.decisions, self.configuration.main.dialect is Dialect.MODERN
        for child in self.configuration.tree.called(call):
            if self.filter(child, ref) or (ref.rule.quick and modern and self.winner_anchor is ref):
                return True
        return ref.rule.quick and not modern and self.decisions > before

    def _apply(self, step: Step, caller: RuleRef | None) -> None:
        self.matches.append(step.ref)
        self.sticky = step.effect.over(self.sticky)
        self._choose_table(step.ref.rule)
        if step.ref.rule.log:
            self.logs.append(Logged(step.ref, caller, self.packet))

    def _log_match(self, ref: RuleRef, caller: RuleRef | None) -> None:
        """`log (matches)` logs each rule that matches from there on."""
        self.logs_matches |= bool(ref.rule.log and ref.rule.log.matches)
        if self.logs_matches and not (self.logs and self.logs[-1].rule is ref):
            self.logs.append(Logged(ref, caller, self.packet))

    def _choose_table(self, rule: Rule) -> None:
        """Outbound, the route has been looked up."""
        if rule.rtable is not None and self.packet.direction is Direction.IN:
            self.rtable = rule.rtable

    def _change_family(self, ref: RuleRef) -> None:
        """The destination first, since a port must be free towards it."""
        rule, target = ref.rule, families.destination(ref.rule)
        moved = target and rule.af_to and families.in_family(self.packet, rule.af_to, target.length)
        if not (target and moved and rule.nat and (chosen := self.hooks.rdr(ref, target.pool, moved))):
            raise _PoolEmpty(ref)
        moved = moved._replace(dst=chosen[0], dport=chosen[1])
        if (chosen := self.hooks.nat(ref, rule.nat, moved)) is None:
            raise _PoolEmpty(ref)
        self.packet, self.nat, self.rdr = moved._replace(src=chosen[0], sport=chosen[1]), ref, ref

    def _translate(self, ref: RuleRef) -> None:
        if ref.rule.af_to:
            if self.packet.kind < FlowKind.ERROR:
                self._change_family(ref)
            return
        if ref.rule.nat:
            if (chosen := self.hooks.nat(ref, ref.rule.nat, self.packet)) is None:
                raise _PoolEmpty(ref)
            self.packet, self.nat = self.packet._replace(src=chosen[0], sport=chosen[1]), ref
        if ref.rule.rdr:
            if (chosen := self.hooks.rdr(ref, ref.rule.rdr, self.packet)) is None:
                raise _PoolEmpty(ref)
            self.packet, self.rdr = self.packet._replace(dst=chosen[0], dport=chosen[1]), ref

    def _binat(self, ref: RuleRef) -> None:
        packet = self.packet
        outbound = packet.direction is Direction.OUT
        pool = ref.rule.nat if outbound and ref.rule.nat else Pool((PoolAddress(ref.rule.src.address),))
        members = pool_members(self.configuration, ref, pool, packet.family)
        if not members:
            raise _PoolEmpty(ref)
        if outbound:
            self.packet, self.nat = packet._replace(src=graft(members[0], packet.src)), ref
        else:
            self.packet, self.rdr = packet._replace(dst=graft(members[0], packet.dst)), ref

    def conclude(self) -> Outcome:
        winner = self.winner
        ref, word = (winner.ref, winner.verdict) if winner else (DEFAULT_RULE, _DEFAULT_VERDICT)
        passes = ref.rule.action is Action.PASS
        if passes:
            self._translate(ref)
            self._choose_table(ref.rule)
            word |= winner.effect.over(self.sticky) if winner else self.sticky
        if ref.rule.log and not (self.logs_matches and any(each.rule is ref for each in self.logs)):
            self.logs.append(Logged(ref, self.winner_anchor, self.packet))
        if counts_tables(self.configuration, ref):
            word |= effects.COUNT_TABLES
        if passes and self.classic and not word & effects.STATE:
            word |= effects.STATE | (effects.BOUND if self.configuration.options.if_bound else 0)
        if self.packet.kind >= FlowKind.ERROR:
            word &= ~effects.STATE
        return self._outcome(ref, word)

    def fail(self, ref: RuleRef) -> Outcome:
        self.winner_anchor = None
        return self._outcome(ref, Policy(rule=ref.id).pack(), failed=True)

    def _outcome(self, ref: RuleRef, word: int, failed: bool = False) -> Outcome:
        passes, stateful = bool(word & effects.PASS), bool(word & effects.STATE)
        policy = Policy.unpack(word)
        if passes and (self.matches or self.tag):
            matches = self.configuration.registry.set_id(tuple(each.id for each in self.matches))
            policy = policy._replace(matches=matches, tag=self.tag)
        return Outcome(
            rule=ref,
            anchor=self.winner_anchor,
            policy=policy,
            packet=self.packet if stateful else self.original,
            passes=passes,
            creates_state=stateful,
            managed=passes and (effects.steers(ref.rule) or (stateful and self._manages(ref.rule, word))),
            failed=failed,
            matches=tuple(self.matches),
            nat=self.nat if stateful else None,
            rdr=self.rdr if stateful else None,
            logs=tuple(self.logs),
            once=tuple(each for each in self.trail if each.rule.once),
            trail=tuple(self.trail),
            visited=self.visited,
            rtable=self.rtable if passes else 0,
        )

    def _manages(self, rule: Rule, word: int) -> bool:
        if self.nat or self.rdr or self.rtable or effects.manages_state(rule):
            return True
        kind = effects.tcp_kind(rule.state, self.packet.direction, self.configuration.main.dialect)
        return self.packet.proto == TCP and bool(kind is not StateKind.KEEP or word & effects.REASSEMBLE_TCP)
