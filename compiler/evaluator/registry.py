"""The numbers by which the data plane knows rules, sets of rules and tags."""

import enum
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.rules import Action, Rule
from p4pf.p4src.generated.layout import RULE_IDS

_FORMAT = 1
_TAGS = 65535


class RuleList(enum.Enum):
    FILTER = "rules"
    NAT = "nat_rules"
    RDR = "rdr_rules"
    BINAT = "binat_rules"
    SCRUB = "scrub_rules"


@dataclass(frozen=True, slots=True, eq=False)
class RuleRef:
    """A loaded rule. Loading the same text again makes new ones, with new counters."""

    id: int
    rule: Rule
    number: int
    path: str = ""
    list: RuleList = RuleList.FILTER


DEFAULT_RULE = RuleRef(1, Rule(Action.PASS), -1)
"""Decides when no rule matches. It passes, and keeps no state."""


class Checkpoint(NamedTuple):
    serial: int
    cursor: int
    tag_cursor: int
    tags: frozenset[int]


class Registry:
    """Counter ids and tag ids. It outlives reloads, because states go on naming old rules.

    An id stays taken until `collect` or `free_tags` frees it. To get the same ids after a restart, pass
    what `dump` gave, then repeat each load with its `serial`.
    """

    def __init__(self, saved: Mapping[str, Any] | None = None) -> None:
        saved = saved or {"format": _FORMAT, "serial": 0, "loads": [], "sets": [], "tags": []}
        if saved["format"] != _FORMAT:
            raise ValueError(f"rule ids are saved in format {saved['format']}, not {_FORMAT}")
        self._serial: int = saved["serial"]
        self._loads: dict[tuple[int, str], list[int]] = {(s, path): ids for s, path, ids in saved["loads"]}
        self._sets: dict[tuple[int, ...], int] = {tuple(ids): own for own, ids in saved["sets"]}
        self._members = {own: ids for ids, own in self._sets.items()}
        self._tags: dict[str, int] = dict(saved["tags"])
        self._tag_names = {own: name for name, own in self._tags.items()}
        self._tag_cursor = max(self._tag_names, default=1)
        self._rules = {DEFAULT_RULE.id: DEFAULT_RULE}
        self._taken = {0, DEFAULT_RULE.id, *self._members}.union(*self._loads.values())
        self._cursor = max(self._taken)
        self._taking = threading.Lock()

    def dump(self) -> dict[str, Any]:
        """Every number given out, as JSON values."""
        return {
            "format": _FORMAT,
            "serial": self._serial,
            "loads": [[serial, path, ids] for (serial, path), ids in self._loads.items()],
            "sets": [[own, list(ids)] for own, ids in self._members.items()],
            "tags": [list(item) for item in self._tags.items()],
        }

    def rule(self, counter_id: int) -> RuleRef | None:
        return self._rules.get(counter_id)

    def members(self, counter_id: int) -> tuple[int, ...]:
        """The rule ids that a policy's `matches` stands for."""
        return self._members.get(counter_id, ())

    @property
    def sets(self) -> Mapping[int, tuple[int, ...]]:
        """Each set's id and its members. A rule's count is its own plus that of every set it is in."""
        return self._members

    @property
    def taken(self) -> frozenset[int]:
        return frozenset(self._taken)

    def set_id(self, rule_ids: tuple[int, ...]) -> int:
        """The id for rules that applied together. With none left it is 0, which counts nothing."""
        found = self._sets.get(rule_ids)
        if found is None:
            if not rule_ids or len(self._taken) == RULE_IDS:
                return 0
            found = self._sets[rule_ids] = self._take()
            self._members[found] = rule_ids
        return found

    def tag_id(self, name: str, position: Position | None = None) -> int:
        with self._taking:
            if name not in self._tags:
                if not self.spare_tags:
                    raise ConfigError.at(position, f"more than {_TAGS} tags")
                while self._tag_cursor in self._tag_names:
                    self._tag_cursor = self._tag_cursor % _TAGS + 1
                self._tags[name], self._tag_names[self._tag_cursor] = self._tag_cursor, name
            return self._tags[name]

    def tag_name(self, tag: int) -> str | None:
        return self._tag_names.get(tag)

    @property
    def spare_tags(self) -> int:
        return _TAGS - len(self._tags)

    def idle_tags(self) -> set[int]:
        """Those that no rule names, loaded or not. A state may still carry one."""
        rules = [ref.rule for ref in self._rules.values()] if self._tags else []
        named = {rule.tag for rule in rules} | {rule.tagged.name for rule in rules if rule.tagged}
        return {own for name, own in self._tags.items() if name not in named}

    def free_tags(self, tags: Iterable[int]) -> None:
        for own in tags:
            del self._tags[self._tag_names.pop(own)]

    def reserve(self, ids: Iterable[int]) -> None:
        """Hold back, until `collect`, ids that an unknown controller gave out."""
        if unknown := sorted(set(ids) - self._taken):
            self._loads[self.next_serial(), ""] = unknown
            self._taken.update(unknown)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._serial, self._cursor, self._tag_cursor, frozenset(self._tag_names))

    def undo(self, checkpoint: Checkpoint) -> None:
        """Take back the loads since then, which must never have been in force."""
        undone = {
            own for (serial, _), ids in self._loads.items() if serial > checkpoint.serial for own in ids
        }
        undone.update([own for own, ids in self._members.items() if not undone.isdisjoint(ids)])
        self.collect(self._taken - undone)
        self.free_tags(self._tag_names.keys() - checkpoint.tags)
        self._serial, self._cursor, self._tag_cursor, _ = checkpoint

    def next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def enroll(self, serial: int, path: str, rules: Sequence[tuple[RuleList, int, Rule]]) -> list[RuleRef]:
        """Give ids to the rules that load number `serial` puts in one anchor."""
        self._serial = max(self._serial, serial)
        ids = self._loads.get((serial, path), [])
        if len(ids) != len(rules):
            if len(self._taken) + len(rules) > RULE_IDS:
                cause = f"more than {RULE_IDS - 2} rules, counting old ones that states still use"
                raise ConfigError.at(rules[-1][2].position, cause)
            ids = self._loads[serial, path] = [self._take() for _ in rules]
        refs = [
            RuleRef(own, rule, number, path, kind)
            for own, (kind, number, rule) in zip(ids, rules, strict=True)
        ]
        self._rules.update((ref.id, ref) for ref in refs)
        return refs

    def collect(self, keep: Iterable[int]) -> list[int]:
        """Free and return every id but those in `keep`, their sets' members, and sets of kept rules.

        The caller zeroes the counters of the freed ids.
        """
        kept = {0, DEFAULT_RULE.id, *keep}
        kept.update(*(ids for own, ids in self._members.items() if own in kept))
        kept.update(own for own, ids in self._members.items() if kept.issuperset(ids))
        freed = sorted(self._taken - kept)
        self._taken &= kept
        for own in freed:
            self._rules.pop(own, None)
            self._sets.pop(self._members.pop(own, ()), None)
        # A load that has lost an id is no longer in force, so nothing will repeat it.
        self._loads = {
            key: left for key, ids in self._loads.items() if (left := [own for own in ids if own in kept])
        }
        return freed

    def _take(self) -> int:
        # A load may run in a thread while the evaluator numbers a new set.
        with self._taking:
            # Round robin, so that a freed id rests for as long as it can.
            while self._cursor in self._taken:
                self._cursor = (self._cursor + 1) % RULE_IDS
            self._taken.add(self._cursor)
            return self._cursor
