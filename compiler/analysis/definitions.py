"""What two rule sets define, apart from what their rules do to packets: options, tables, anchors, queues."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import NamedTuple

from p4pf.compiler.addresses import Family
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.symbolic.large_tables import spans_of
from p4pf.compiler.evaluator import AddressSet
from p4pf.compiler.printing import format_table_entry
from p4pf.compiler.rules import Options, Rule

_IN_THE_PROOF = ("skip", "reassemble", "reassemble_no_df", "block_return", "if_bound")
"""The fields of `Options` that act through first packets. Any other is compared by its value."""
_WITHOUT_EFFECT = ("fail-policy", "fingerprints", "keepcounters", "ruleset-optimization", "timeout sctp")
_MOST_LISTED = 3


class Remark(NamedTuple):
    text: str
    counts: bool = False
    """It is a difference in behaviour. Otherwise it only says what the result leaves out."""


def differences(first: Subject, second: Subject) -> Iterator[Remark]:
    yield from _options(first.ruleset.options, second.ruleset.options)
    yield from _tables(first, second)
    if _uncalled(first) != _uncalled(second):
        yield Remark("the anchors that no rule calls differ, and are not compared")
    if _owned(first) != _owned(second):
        yield Remark("rules with `user` or `group` differ, but no packet here has a known owner")
    yield from _queues(first, second)
    if first.ruleset.dialect is not second.ruleset.dialect:
        yield Remark(
            "the dialects differ: what `scrub` does to later packets, and DF on fragments, are not compared"
        )
    for subject in (first, second):
        for error in subject.unknown_interfaces:
            yield Remark(f"{error.position}: {error.cause}")


def _queues(first: Subject, second: Subject) -> Iterator[Remark]:
    old, new = first.ruleset.queues, second.ruleset.queues
    changed = [each for each in new if each not in old] or [each for each in old if each not in new]
    if changed:
        yield Remark(f"the definitions of queues differ, first at {changed[0].position}", counts=True)
    elif old != new:
        yield Remark("the queues are defined in another order")


def _options(old: Options, new: Options) -> Iterator[Remark]:
    before, after = dict(_settings(old)), dict(_settings(new))
    for name in before:
        if before[name] != after[name]:
            yield Remark(f"`set {name}` goes from {before[name]} to {after[name]}", counts=True)
    idle = [
        {each.name: each.value for each in side.settings if each.name.startswith(_WITHOUT_EFFECT)}
        for side in (old, new)
    ]
    for name in sorted(idle[0] | idle[1]):
        if idle[0].get(name) != idle[1].get(name):
            yield Remark(f"`set {name}` differs, but has no effect")


def _settings(options: Options) -> Iterator[tuple[str, object]]:
    for name in (each.name for each in fields(Options) if each.name not in (*_IN_THE_PROOF, "settings")):
        value = getattr(options, name)
        if isinstance(value, dict):
            yield from ((f"{name.removesuffix('s')} {key}", item) for key, item in value.items())
        else:
            yield name.replace("_", " "), "none" if value is None else getattr(value, "value", value)


def _tables(first: Subject, second: Subject) -> Iterator[Remark]:
    old, new = first.defined_tables, second.defined_tables
    # A rule that is loaded later can name any table.
    anchors = any(
        ref.rule.anchor and ref.rule.anchor.name
        for each in (first, second)
        for ref in each.configuration.refs()
    )
    for key, table in (old | new).items():
        name = f"table <{key[1]}>" + (f" of anchor {key[0]}" if key[0] else "")
        if key not in old or key not in new:
            if anchors or table.persist or table.counters:
                owner = first if key in old else second
                yield Remark(f"only {owner.name} defines {name}: its use outside these rules is not compared")
            continue
        for flag in ("const", "persist", "counters"):
            if getattr(old[key], flag) != getattr(table, flag):
                yield Remark(f"{name} {'gains' if getattr(table, flag) else 'loses'} `{flag}`", counts=True)
        if not table.const and (old[key].entries is None) != (table.entries is None):
            does = "now leaves alone" if table.entries is None else "now replaces"
            yield Remark(f"a load {does} the addresses that {name} has got at run time", counts=True)
        if edits := _edits(*(each.configuration.table(*key).addresses for each in (first, second))):
            yield Remark(f"{name} {edits}", counts=anchors or table.persist)


def _edits(old: AddressSet, new: AddressSet) -> str:
    """Empty if they hold the same addresses, with the same weights and interfaces."""
    lost, gained = ([entry for entry, there in a.since(b) if there] for a, b in ((old, new), (new, old)))
    if not (lost or gained) or (
        not any(each.weight or each.interface for each in (*lost, *gained))
        and all(spans_of(old, family) == spans_of(new, family) for family in Family)
    ):
        return ""
    words = []
    for verb, entries in (("loses", lost), ("gains", gained)):
        listed = sorted(entries, key=lambda each: each.prefix)[:_MOST_LISTED]
        more = f" and {len(entries) - len(listed)} more" * (len(entries) > len(listed))
        words += [f"{verb} {', '.join(map(format_table_entry, listed))}{more}"] if listed else []
    return ", and ".join(words)


def _uncalled(subject: Subject) -> dict[str, list[Rule]]:
    anchors, tree = subject.configuration.anchors, subject.configuration.tree
    called = {
        each.path for anchor in anchors.values() for _, call in anchor.calls for each in tree.called(call)
    }
    return {path: [ref.rule for ref in anchors[path].refs()] for path in anchors.keys() - called - {""}}


def _owned(subject: Subject) -> list[Rule]:
    rules = (ref.rule for ref in subject.configuration.refs())
    return [replace(rule, label=None) for rule in rules if rule.user or rule.group]
