"""What rules do beside deciding a first packet: for later packets, for the log, and for whoever counts.

Each is compared pass by pass, over the `lone_walks` of the two rule sets.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from p4pf.compiler.addresses import Dynamic
from p4pf.compiler.analysis.definitions import Remark
from p4pf.compiler.analysis.probes import format_mac, interface_name
from p4pf.compiler.analysis.symbolic.cases import Packets, add_to
from p4pf.compiler.analysis.symbolic.ether import lone_ether_walks
from p4pf.compiler.analysis.symbolic.model import Model
from p4pf.compiler.analysis.symbolic.single_pass import any_packet
from p4pf.compiler.analysis.symbolic.space import Point
from p4pf.compiler.analysis.symbolic.walk import Edits, Walk
from p4pf.compiler.evaluator import RuleList, RuleRef
from p4pf.compiler.evaluator.anchors import pools_of
from p4pf.compiler.evaluator.effects import manages_state
from p4pf.compiler.protocols import ACK, SYN
from p4pf.compiler.rules import Action, Dialect, Direction, Log, PoolType, Rule, State

_ARP = 0x0806
_Sets = dict[Hashable, Packets]

_WORDS: dict[str, Callable[[Rule], Hashable]] = {
    "labels differ: they only name counters and states": lambda rule: rule.label,
    "`set delay` differs, but has no effect": lambda rule: rule.delay,
    "`pflow` differs, but has no effect": lambda rule: rule.state and rule.state.pflow,
    "`dnpipe`, `ridentifier` or the like differ, but have no effect": lambda rule: rule.extras,
    "the lists of pools differ: whose turn it is in one is not compared": lambda rule: tuple(
        pool.addresses for pool in pools_of(rule) if len(pool.addresses) > 1
    ),
}
"""For each note, the part of a rule that it is about."""


def differences(old: Sequence[Walk], new: Sequence[Walk], logs: bool) -> Iterator[Remark]:
    def differ(sets_of: Callable[[Walk], object]) -> bool:
        return any(sets_of(first) != sets_of(second) for first, second in zip(old, new, strict=True))

    def words_differ(word: Callable[[Rule], Hashable]) -> bool:
        return differ(lambda walk: _by_word(walk, word))

    for text, word in _WORDS.items():
        if words_differ(word):
            yield Remark(text)
    if logs and words_differ(_special_log):
        yield Remark("`log (matches)` or `log (to ...)` applies to other packets", counts=True)
    elif logs and words_differ(lambda rule: rule.log):
        yield Remark("the rules that log differ: the records that a logged packet makes are not compared")
    dialects = {walks[0].model.configuration.main.dialect for walks in (old, new)}
    if dialects == {Dialect.CLASSIC} and differ(_scrubbed):
        yield Remark("the `scrub` rules edit other packets, and replies meet them too", counts=True)
    if differ(lambda walk: _edited(walk.edits, walk.stateful)) and len(dialects) == 1:
        yield Remark(
            "states differ in `scrub`, `set tos`, `set prio` or `log (all)`: replies are not compared"
        )
    if differ(_state_tags):
        yield Remark("states differ in their tags: what those do to later packets is not compared")
    if differ(lambda walk: walk.skipped):
        yield Remark("`set skip` differs: what it does to later packets is not compared")
    if _groups(old, _takes_turns) != _groups(new, _takes_turns):
        yield Remark("other connections share a pool: whose turn it is, or who sticks where, is not compared")


def other_frames(old: Model, new: Model) -> Iterator[Remark]:
    """`ether` rules keep no state, and also meet replies, neighbor discovery and what is not IP."""
    space, network = new.space, new.network
    links = old.network.links.keys() & network.links.keys()
    for first, second in zip(lone_ether_walks(old), lone_ether_walks(new), strict=True):
        inbound = first.view.direction is Direction.IN
        link = space.arrival if inbound else space.exit
        there = space.among(link, *links)
        apart = there & (first.blocked ^ second.blocked | space.disagreement(first.queues, second.queues))
        if space.possible(apart):
            for wish in (space.among(space.ether_type, _ARP), ~space.from_group):
                apart = apart & wish if space.possible(apart & wish) else apart
            point = Point(space.real(apart))
            src, dst = (format_mac(point.number(each)) for each in (space.src_mac, space.dst_mac))
            frame = f"{first.view.direction.value} on {interface_name(network, point.number(link))}"
            frame += f" proto 0x{point.number(space.ether_type):04x} from {src} to {dst}"
            yield Remark(f"the `ether` rules treat other frames differently, such as: {frame}", counts=True)
            return
        if inbound and space.possible(
            there & ~first.blocked & space.disagreement(first.view.tag, second.view.tag)
        ):
            yield Remark("the `ether` rules give other tags: what those do to later packets is not compared")
    if _ether_words(old) != _ether_words(new):
        yield Remark("the labels or the `dnpipe` options of `ether` rules differ")


def _ether_words(model: Model) -> set[Hashable]:
    rules = (ref.rule for ref in model.configuration.refs() if ref.rule.ether)
    return {(rule.label, rule.extras) for rule in rules if rule.label or rule.extras}


def shared_limits(old: Sequence[Walk], new: Sequence[Walk]) -> str | None:
    """A doubt, if the connections that count against one rule's limits may not be the same."""
    if _groups(old, _limits) == _groups(new, _limits):
        return None
    return "they agree on first packets, but other connections may share a rule's `max` or source limits"


def _applied(walk: Walk) -> Iterator[tuple[RuleRef, Packets]]:
    yield from ((ref, packets) for ref, packets in walk.wins.items() if isinstance(ref, RuleRef))
    yield from (
        (ref, hit) for ref, hit in walk.hits.items() if ref.rule.action is Action.MATCH or ref.rule.anchor
    )


def _by_word(walk: Walk, word: Callable[[Rule], Hashable]) -> _Sets:
    """For each value, the packets that get it."""
    found: _Sets = {}
    # `log (matches)` acts as soon as its rule matches.
    watchers = ((ref, hit) for ref, hit in walk.hits.items() if ref.rule.log and ref.rule.log.matches)
    for ref, packets in (*_applied(walk), *watchers):
        if value := word(ref.rule):
            add_to(found, value, packets)
    return found


def _special_log(rule: Rule) -> Log | None:
    log = rule.log and replace(rule.log, all=False, user=False)
    return None if log == Log() else log


def _edited(edits: Edits, packets: Packets) -> _Sets:
    found: _Sets = {}
    for name, own in edits.flags.items():
        add_to(found, name, own & packets)
    for name, cases in edits.values.items():
        for value in filter(None, cases.sets):
            add_to(found, (name, value), cases.sets[value] & packets)
    return found


def _scrubbed(walk: Walk) -> _Sets:
    model, every = walk.model, walk.space.all
    if not model.configuration.main.lists[RuleList.SCRUB]:
        return {}
    return _edited(Walk(model, any_packet(model, walk.view.direction), every).scrub().edits, every)


def _state_tags(walk: Walk) -> _Sets:
    tags = walk.view.tag.only(walk.stateful).sets if walk.view.direction is Direction.IN else {}
    return {tag: packets for tag, packets in tags.items() if tag.constant}


def _limits(rule: Rule) -> State | None:
    state = rule.state and replace(rule.state, timeouts=(), pflow=False)
    return state if manages_state(replace(rule, state=state)) else None


def _takes_turns(rule: Rule) -> bool:
    """`(wan)` is round-robin too, but seldom has more than one address."""
    return any(
        pool.type not in (None, PoolType.BITMASK)
        and (len(pool.addresses) > 1 or not isinstance(pool.addresses[0].address, Dynamic))
        for pool in pools_of(rule)
    )


def _groups(walks: Sequence[Walk], kind: Callable[[Rule], Hashable]) -> set[frozenset[tuple[int, Packets]]]:
    """The connections of each rule that has a rival of its kind. A lone rule's are those of the kind."""
    rules: defaultdict[Hashable, dict[RuleRef, dict[int, Packets]]] = defaultdict(dict)
    for index, walk in enumerate(walks):
        space = walk.space
        opening = walk.stateful & ~space.answers & (~space.tcp | space.has_flags(SYN, SYN | ACK))
        for ref, packets in _applied(walk):
            if (key := kind(ref.rule)) and (packets & opening).satisfiable():
                rules[key].setdefault(ref, {})[index] = packets & opening
    return {frozenset(sets.items()) for alike in rules.values() if len(alike) > 1 for sets in alike.values()}
