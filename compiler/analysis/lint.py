"""Mistakes in a rule set that loads. Each finding is proved, not guessed."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from p4pf.compiler import queues
from p4pf.compiler.addresses import Special, TableRef
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.survey import Statement, Survey, statements
from p4pf.compiler.analysis.symbolic.cases import Packets
from p4pf.compiler.analysis.symbolic.ether import lone_ether_walks
from p4pf.compiler.analysis.symbolic.model import Model, View
from p4pf.compiler.analysis.symbolic.passage import Passage
from p4pf.compiler.analysis.symbolic.single_pass import any_packet
from p4pf.compiler.analysis.symbolic.walk import Walk
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.diagnostics import ConfigError, Position, did_you_mean
from p4pf.compiler.evaluator import DEFAULT_RULE, RuleRef
from p4pf.compiler.evaluator.anchors import tables_of
from p4pf.compiler.evaluator.configuration import TableKey
from p4pf.compiler.evaluator.criteria import interface_mask
from p4pf.compiler.evaluator.effects import steers
from p4pf.compiler.network import LOCAL
from p4pf.compiler.printing import format_rule
from p4pf.compiler.protocols import ICMP_ANSWERS
from p4pf.compiler.rules import Action, Direction, Rule

_MOST_NAMED = 6


class Check(enum.StrEnum):
    SHADOWED = "shadowed"
    PARTLY_SHADOWED = "partly-shadowed"
    NEVER_MATCHES = "never-matches"
    REDUNDANT = "redundant"
    UNDEFINED_TABLE = "undefined-table"
    UNUSED_TABLE = "unused-table"
    UNUSED_MACRO = "unused-macro"
    UNDEFINED_QUEUE = "undefined-queue"
    UNUSED_QUEUE = "unused-queue"
    UNDEFINED_RTABLE = "undefined-rtable"
    UNUSED_RTABLE = "unused-rtable"
    BLOCKED_REDIRECT = "blocked-redirect"
    BYPASSED_BLOCK = "bypassed-block"
    UNBLOCKED_OVERLOAD = "unblocked-overload"


@dataclass(frozen=True)
class Finding:
    check: Check
    position: Position
    message: str
    related: tuple[Position, ...] = ()
    suggestion: str | None = None


def lint(subject: Subject) -> list[Finding]:
    """In the order of files and lines. Raises MemoryError if the decision diagrams grow too large.

    A name that the network lacks is a ConfigError: it may be the very interface that a rule was to guard.
    """
    if subject.unknown_interfaces:
        raise ConfigError(subject.unknown_interfaces)
    survey = Survey(subject)
    found = [
        *_names(subject),
        *_queues(subject),
        *_rtables(subject),
        *_idle(survey),
        *_idle_ether(survey),
        *_blocked_redirects(survey),
        *_bypasses(survey),
        *_overloads(survey),
    ]
    return sorted(found, key=lambda each: (each.position.file != subject.name, *_order(each.position)))


def _order(position: Position) -> tuple[str, int]:
    return position.file, position.line or 0


def _finding(
    check: Check, at: Position, message: str, others: Iterable[Position], hint: str | None = None
) -> Finding:
    """`{}` in the message stands for the other places."""
    related = tuple(sorted(set(others), key=_order))
    words = [f"line {each.line}" if each.file == at.file else str(each) for each in related[:_MOST_NAMED]]
    words += [f"{len(related) - _MOST_NAMED} more"] if len(related) > _MOST_NAMED else []
    listed = " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
    return Finding(check, at, message.replace("{}", listed), related, hint)


def _places(refs: Iterable[RuleRef]) -> list[Position]:
    return [ref.rule.position for ref in refs if ref is not DEFAULT_RULE]


def _names(subject: Subject) -> Iterator[Finding]:
    configuration, ruleset = subject.configuration, subject.ruleset
    defined = subject.defined_tables
    uses = {
        (configuration.table_key(ref.path, name), ref.rule.position): None
        for ref in configuration.refs()
        for name in tables_of(ref.rule)
    }
    for key, position in uses:
        if key not in defined and key not in subject.overloaded:
            message = f"<{key[1]}> is never defined, so it is empty unless something fills it at run time"
            hint = did_you_mean(f"<{key[1]}>", (f"<{name}>" for _, name in defined))
            yield Finding(Check.UNDEFINED_TABLE, position, message, suggestion=hint)
    used = {key for key, _ in uses}
    for key, table in defined.items():
        if key not in used:
            yield Finding(Check.UNUSED_TABLE, table.position, f"no rule in these files uses <{table.name}>")
    # A file that is included twice defines its macros twice.
    needed = {macro.position for macro in ruleset.macros if macro.uses}
    for position, name in {each.position: each.name for each in ruleset.macros if each.position}.items():
        if position not in needed:
            yield Finding(Check.UNUSED_MACRO, position, f"this value of `{name}` is never used")


def _queues(subject: Subject) -> Iterator[Finding]:
    defined, network = subject.ruleset.queues, subject.network
    naming = [ref.rule for ref in subject.configuration.refs() if ref.rule.queues]
    trees = queues.trees(defined).values()
    usable, used = (
        {name for tree in trees for name in queues.takers(tree)},
        {n for each in naming for n in each.queues},
    )
    idle = (each for tree in trees for each in tree if each.name in queues.takers(tree) - used)
    for position, name in {(each.position, each.name): None for each in idle if not each.default}:
        yield Finding(Check.UNUSED_QUEUE, position, f"no rule in these files uses queue `{name}`")
    held = {link.id: queues.takers(tree) for link, tree in queues.placed(defined, network).items()}
    found: dict[tuple[Position, str], Finding] = {}
    for rule, name in ((each, name) for each in naming for name in each.queues):
        mask, hint = interface_mask(network, rule.interface), None
        if name in usable:
            known = rule.interface and not subject.guessed and subject.has_known_members(rule.interface.name)
            links = [each for each in network.links.values() if mask >> each.id & 1]
            if not known or rule.direction is not Direction.OUT or not links:
                continue
            if any(name in held.get(each.id, ()) for each in links):
                continue
            listed = " or ".join(each.name for each in links)
            message = f"queue `{name}` is not on {listed}, where these packets leave"
            hint = "at most their replies get it"
        elif any(each.name == name for each in defined):
            message = f"queue `{name}` has children, so these packets take the default queue"
        else:
            message, hint = f"queue `{name}` is never defined", did_you_mean(name, usable)
        found.setdefault(
            (rule.position, name), Finding(Check.UNDEFINED_QUEUE, rule.position, message, (), hint)
        )
    yield from found.values()


def _rtables(subject: Subject) -> Iterator[Finding]:
    network = subject.network
    rules = (ref.rule for ref in subject.configuration.refs() if ref.rule.direction is not Direction.OUT)
    picks = {
        (rule.position, rule.rtable): None
        for rule in rules
        if rule.rtable and rule.action is not Action.BLOCK
    }
    for position, table in picks if not subject.guessed else ():
        if table not in network.rtables:
            message = f"{network.source} has no routing table {table}, so these packets have no route"
            yield Finding(Check.UNDEFINED_RTABLE, position, message)
    # A host that routes has policy rules of its own.
    for table in (
        sorted(network.rtables.keys() - {0, *(each for _, each in picks)}) if not network.per_link else ()
    ):
        message = f"no inbound rule in these files picks routing table {table} of {network.source}"
        yield Finding(Check.UNUSED_RTABLE, Position(subject.name), message)


def _idle_ether(survey: Survey) -> Iterator[Finding]:
    subject = survey.subject
    if not (listed := statements(subject, ether=True)):
        return
    walks = [walk for model in survey.models for walk in lone_ether_walks(model)]
    calls = (ref.rule.anchor for walk in walks for ref in walk.hits if ref.rule.anchor)
    entered = {"", *(each.path for call in calls for each in subject.configuration.tree.called(call))}
    for statement in (each for each in listed if all(ref.path in entered for ref in each)):
        rule = statement[0].rule
        # One that sets a tag can matter without winning.
        if any(
            ref in (walk.hits if rule.tag or rule.anchor else walk.wins)
            for walk in walks
            for ref in statement
        ):
            continue
        could = [
            (walk, walk.candidates[ref]) for walk in walks for ref in statement if ref in walk.candidates
        ]
        rivals = (
            other
            for walk, frames in could
            for other, won in walk.wins.items()
            if isinstance(other, RuleRef) and (won & frames).satisfiable()
        )
        if not could:
            hint = _why_no_match(rule, subject)
            yield Finding(Check.NEVER_MATCHES, rule.position, "no frame can match this rule", suggestion=hint)
        elif not any((frames & ~walk.skipped).satisfiable() for walk, frames in could):
            yield _skipped(rule, subject)
        else:
            yield _shadowed(rule, _places(rivals))


def _idle(survey: Survey) -> Iterator[Finding]:
    judged = [each for each in statements(survey.subject) if survey.judges(each)]
    # Losers go first: of two equal rules, the one that does the work is not redundant.
    for statement in sorted(judged, key=lambda each: any(map(survey.wins, each))):
        position = statement[0].rule.position
        if not any(map(survey.wins, statement)):
            # One that sets a tag can matter without winning.
            if survey.leave_out(statement) is not None:
                yield _loser(survey, statement)
        elif (heirs := survey.heirs(statement)) is not None and survey.leave_out(statement) is not None:
            fallback = "the default" if DEFAULT_RULE in heirs else None
            others = " or ".join(filter(None, ["{}" if _places(heirs) else None, fallback]))
            message = f"redundant: without it, {others} would treat its packets the same"
            yield _finding(
                Check.REDUNDANT,
                position,
                message if others else "redundant: it changes nothing",
                _places(heirs),
            )
        else:
            yield from _losing_parts(survey, statement)


def _loser(survey: Survey, statement: Statement) -> Finding:
    rule, subject = statement[0].rule, survey.subject
    if not any(map(survey.can_match, statement)):
        hint = _why_no_match(rule, subject)
        return Finding(Check.NEVER_MATCHES, rule.position, "no packet can match this rule", suggestion=hint)
    if all(map(survey.is_skipped, statement)):
        return _skipped(rule, subject)
    return _shadowed(rule, _places(rival for ref in statement for rival in survey.shadows(ref)))


def _never(rule: Rule) -> str:
    return "never applies" if rule.anchor or rule.action is Action.MATCH else "never wins"


def _skipped(rule: Rule, subject: Subject) -> Finding:
    skips = [each.position for each in subject.ruleset.options.settings if each.name == "skip"]
    return _finding(
        Check.SHADOWED, rule.position, _never(rule) + ": its interface is under `set skip` at {}", skips
    )


def _shadowed(rule: Rule, rivals: list[Position]) -> Finding:
    cause = "it is shadowed by {}" if rivals else "the walk always ends before it"
    return _finding(Check.SHADOWED, rule.position, f"{_never(rule)}: {cause}", rivals)


def _why_no_match(rule: Rule, subject: Subject) -> str | None:
    if rule.state and rule.family and rule.icmp_type in ICMP_ANSWERS[rule.family]:
        return "a rule that keeps state does not match an ICMP reply, which passes by its query's state"
    if rule.tagged and not rule.tagged.negated:
        name = rule.tagged.name
        if all(ref.rule.tag != name for ref in subject.configuration.refs()):
            return f"no rule sets the tag {name}"
    return None


def _losing_parts(survey: Survey, statement: Statement) -> Iterator[Finding]:
    """An item of a list that always gets the opposite verdict. One that gets the same is harmless."""
    opposite = {Action.PASS: Action.BLOCK, Action.BLOCK: Action.PASS}.get(statement[0].rule.action)
    for ref in statement if opposite else ():
        if not survey.wins(ref) and not ref.rule.tag and not survey.is_skipped(ref):
            rivals = survey.shadows(ref)
            if rivals and all(rival.rule.action is opposite for rival in rivals):
                text = format_rule(ref.rule, survey.subject.ruleset.dialect)
                message = "a part of this rule never wins: it is shadowed by {}"
                hint = f"the part is `{text}`"
                yield _finding(Check.PARTLY_SHADOWED, ref.rule.position, message, _places(rivals), hint)
                return


def _blocked_redirects(survey: Survey) -> Iterator[Finding]:
    subject = survey.subject
    redirects = [
        each
        for each in statements(subject)
        if each[0].rule.rdr and each[0].rule.direction is not Direction.OUT
    ]
    if not redirects:
        return
    inbound = [each.walk for each in survey.passes if each.view.direction is Direction.IN]
    # The outbound pass counts only if the firewall's addresses are known, and no unknown rule can steer.
    models = [] if subject.guessed or survey.models[0].has_open_anchors else survey.models
    passages = [Passage(model, model.space.arrivals(subject.network)) for model in models]
    routes = [[(walk, walk.passes, [walk]) for walk in inbound]]
    routes.append(
        [(each.walks[Direction.IN], _through(each), list(each.walks.values())) for each in passages]
    )
    for statement in redirects:
        for cases in routes:
            applied, through, blockers = False, False, list[RuleRef]()
            for walk, passed, walks in cases:
                sets = walk.hits if statement[0].rule.action is Action.MATCH else walk.wins
                packets = walk.space.union(sets[ref] for ref in statement if ref in sets)
                applied |= packets.satisfiable()
                through |= (packets & passed).satisfiable()
                blockers += [] if through else [ref for each in walks for ref in each.blockers(packets)]
            if applied and not through:
                message = "no rule lets this redirect through" + (
                    ": its packets are blocked at {}" if blockers else ""
                )
                yield _finding(Check.BLOCKED_REDIRECT, statement[0].rule.position, message, _places(blockers))
                break


def _through(passage: Passage) -> Packets:
    """By any route. That the firewall might take the target's address does not save a redirect."""
    space, aspects = passage.space, passage.aspects
    own = space.test(passage.endings[0].view.dst, passage.model.exits[LOCAL])
    return passage.going & (own | ~aspects[Aspect.VERDICT].sets.get(Fate.DELIVERED, space.none))


def _bypasses(survey: Survey) -> Iterator[Finding]:
    subject = survey.subject
    bypassing = [each for each in statements(subject) if each[0].rule.rdr and each[0].rule.nat_pass]
    # This finding says that some packet exists, so it may not lean on rules that nobody has loaded.
    world = replace(survey.world, anchors=False)
    models = [Model(model.space, subject, world) for model in survey.models if bypassing]
    walks = [
        Walk(model, View.on_arrival(model.space), model.space.all).run(honor_pass=False) for model in models
    ]
    for statement in bypassing:
        lists = [
            blocker
            for walk in walks
            for blocker in walk.blockers(
                walk.space.union(walk.wins[ref] for ref in statement if ref in walk.wins)
            )
            if blocker.rule.src.address is not Special.ANY
        ]
        if lists:
            message = "`rdr pass` skips the filter rules, so it lets in the sources blocked at {}"
            hint = "take `pass` out, and pass the redirected packets with a filter rule"
            yield _finding(Check.BYPASSED_BLOCK, statement[0].rule.position, message, _places(lists), hint)


def _overloads(survey: Survey) -> Iterator[Finding]:
    subject, configuration = survey.subject, survey.subject.configuration
    if not subject.overloaded:
        return
    # Rules that nobody has loaded block nothing.
    models = [Model(model.space, subject, replace(survey.world, anchors=False)) for model in survey.models]
    for model in models:
        model.open_tables |= subject.overloaded
    walks = [
        Walk(model, any_packet(model, each), model.space.all).run() for model in models for each in Direction
    ]
    by_frame = (ref for ref in configuration.refs() if ref.rule.ether)
    watched = {configuration.table_key(ref.path, name) for ref in by_frame for name in tables_of(ref.rule)}
    idle = {key for key in subject.overloaded - watched if not any(_penalizes(walk, key) for walk in walks)}
    for ref, *_ in statements(subject):
        name = ref.rule.state and ref.rule.state.overload
        if name and (key := configuration.table_key(ref.path, name)) in idle:
            overruled = [
                other
                for other in configuration.refs()
                if other.rule.action is Action.BLOCK
                and other.rule.src.address == TableRef(name)
                and not other.rule.src.negated
                and configuration.table_key(other.path, name) == key
            ]
            message = f"`overload` puts sources in <{name}>, but no rule in these files blocks them for that"
            message += ": the block at {} changes nothing" * bool(overruled)
            hint = f"put `block quick from <{name}>` before the rules that pass them"
            yield _finding(Check.UNBLOCKED_OVERLOAD, ref.rule.position, message, _places(overruled), hint)


def _penalizes(walk: Walk, table: TableKey) -> bool:
    """Whether being in the table gets a source blocked, tagged, redirected, queued or routed apart."""
    space = walk.space
    held = space.unknown("table", table, space.src)

    def given(packets: Packets, listed: Packets) -> Packets:
        return (packets & listed).exists(held)

    routed = (won for ref, won in walk.deciders.items() if isinstance(ref, RuleRef) and steers(ref.rule))
    read = {ref.rule.tagged.name for ref in walk.model.configuration.refs() if ref.rule.tagged}
    marked = [space.union(routed), *(walk.view.tag.sets.get(space.tag(name), space.none) for name in read)]
    marked += [*walk.edits.rtable.sets.values(), *walk.edits.queues.sets.values(), walk.foreign]
    apart = space.union(
        given(each, held) ^ given(each, ~held) for each in (*marked, *walk.view.dst.sets.values())
    )
    return (given(walk.passes, ~held) & (~given(walk.passes, held) | apart)).satisfiable()
