"""The numbers by which the data plane knows rules, sets of rules, tags and queues."""

import enum
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, filterfalse, islice
from typing import Any, NamedTuple

from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.rules import Action, Rule
from p4pf.p4src.generated.layout import COUNTER_CELLS, RULE_IDS

_FORMAT = 1
_TAGS = 65535
QUEUE_PAIRS = 511


class RuleList(enum.Enum):
    FILTER = "rules"
    NAT = "nat_rules"
    RDR = "rdr_rules"
    BINAT = "binat_rules"
    SCRUB = "scrub_rules"
    ETHER = "ether_rules"


@dataclass(frozen=True, slots=True, eq=False)
class RuleRef:
    """A loaded rule. Loading the same text again makes new ones, whose counters start at zero."""

    id: int
    rule: Rule
    number: int
    path: str = ""
    list: RuleList = RuleList.FILTER


DEFAULT_RULE = RuleRef(1, Rule(Action.PASS), -1)
"""Decides when no rule matches. It passes, and keeps no state."""


_Load = tuple[int, str]
"""A load's serial, and the anchor that it has filled."""
_LOW_IDS = COUNTER_CELLS // 2
"""While they suffice, every rule has its cells in the first of the counters."""


class _Draft(NamedTuple):
    """A load that is not in force yet."""

    idle: dict[tuple[str, int], list[RuleRef]]
    """The rules whose ids it may take over, by anchor and by the identity of their `memo`."""
    tags: frozenset[int]
    """Those from before it."""
    loads: dict[_Load, list[RuleRef]]
    new_ids: list[int]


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
        self._loads: dict[_Load, list[int]] = {(s, path): ids for s, path, ids in saved["loads"]}
        self._refs: dict[_Load, list[RuleRef]] = {}
        self._drafts: dict[int, _Draft] = {}
        self._sets: dict[tuple[int, ...], int] = {tuple(ids): own for own, ids in saved["sets"]}
        self._members = {own: ids for ids, own in self._sets.items()}
        self._tags: dict[str, int] = dict(saved["tags"])
        self._tag_names = {own: name for name, own in self._tags.items()}
        self._tag_cursor = max(self._tag_names, default=1)
        self._queues: dict[tuple[str, ...], int] = {tuple(pair): own for own, pair in saved.get("queues", ())}
        self._rules = {DEFAULT_RULE.id: DEFAULT_RULE}
        self._taken = {0, DEFAULT_RULE.id, *self._members}.union(*self._loads.values())
        self._cursor = max(self._taken)
        self._taking = threading.RLock()  # loads run in threads, beside each other and the evaluator

    def dump(self, draft: int | None = None) -> dict[str, Any]:
        """Every number given out, as JSON values. Of the drafts, it has only the one that is named."""
        drafted = self._drafts[draft].loads if draft else {}
        loads = self._loads | {key: [ref.id for ref in refs] for key, refs in drafted.items()}
        return {
            "format": _FORMAT,
            "serial": self._serial,
            "loads": [[serial, path, ids] for (serial, path), ids in loads.items()],
            "sets": [[own, list(ids)] for own, ids in self._members.copy().items()],
            "tags": [list(item) for item in self._tags.copy().items()],
            "queues": [[own, list(pair)] for own, pair in self.queues.items()],
        }

    def refs(self, draft: int | None = None) -> Mapping[_Load, Sequence[RuleRef]]:
        """The rules of the loads in `dump`, but for ids that are only held back."""
        return self._refs | (self._drafts[draft].loads if draft else {})

    @property
    def count(self) -> int:
        return len(self._taken)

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
            with self._taking:
                if (found := self._sets.get(rule_ids)) is None:
                    [found] = self._take(1)
                    self._sets[rule_ids], self._members[found] = found, rule_ids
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

    def queues_id(self, names: tuple[str, ...], position: Position | None = None) -> int:
        """For the one or two queues that a rule names. An id that no rule needs is the last to be reused."""
        with self._taking:
            if (pair := (names[0], names[-1])) not in self._queues:
                if len(self._queues) < QUEUE_PAIRS:
                    self._queues[pair] = len(self._queues) + 1
                elif idle := self._idle_queues():
                    self._queues[pair] = self._queues.pop(idle)
                else:
                    cause = f"more than {QUEUE_PAIRS} queues and pairs of queues, counting those of old rules"
                    raise ConfigError.at(position, cause)
            return self._queues[pair]

    def _idle_queues(self) -> tuple[str, ...] | None:
        drafted = (ref for draft in self._drafts.values() for refs in draft.loads.values() for ref in refs)
        named = {ref.rule.queues for ref in chain(self._rules.values(), drafted)}
        used = {(names[0], names[-1]) for names in named if names}
        return next((pair for pair in self._queues if pair not in used), None)

    @property
    def queues(self) -> dict[int, tuple[str, ...]]:
        """What a policy's `queues` stands for: the queue of most packets, and that of the quick ones."""
        return {own: pair for pair, own in self._queues.copy().items()}

    @property
    def spare_tags(self) -> int:
        return _TAGS - len(self._tags)

    def idle_tags(self) -> set[int]:
        """Those that no rule names, loaded or not. A state may still carry one."""
        if self._drafts or not self._tags:
            return set()
        return self._unnamed_tags(self._rules.values())

    def _unnamed_tags(self, refs: Iterable[RuleRef]) -> set[int]:
        rules = [ref.rule for ref in refs]
        named = {rule.tag for rule in rules} | {rule.tagged.name for rule in rules if rule.tagged}
        return {own for name, own in self._tags.copy().items() if name not in named}

    def free_tags(self, tags: Iterable[int]) -> None:
        for own in tags:
            del self._tags[self._tag_names.pop(own)]

    def reserve(self, ids: Iterable[int]) -> None:
        """Hold back, until `collect`, ids that an unknown controller gave out."""
        if unknown := sorted(set(ids) - self._taken):
            self._loads[self.next_serial(), ""] = unknown
            self._taken.update(unknown)

    @property
    def serial(self) -> int:
        return self._serial

    def ids_from(self, serial: int) -> set[int]:
        """Those of that load and of all later ones."""
        return set().union(*(ids for key, ids in self._loads.copy().items() if key[0] >= serial))

    def next_serial(self) -> int:
        with self._taking:
            self._serial += 1
            return self._serial

    def draft(self, idle: Iterable[RuleRef] = ()) -> int:
        """The serial for a load that ends with `settle` or `discard`. Until then, `rule` does not know it.

        A rule that has never been used is as good as new. So if the load has one of `idle` again, that
        keeps its id, and its entries on the switch.
        """
        serial, known = self.next_serial(), dict[tuple[str, int], list[RuleRef]]()
        for ref in reversed(list(idle)):
            known.setdefault((ref.path, id(ref.rule.memo)), []).append(ref)
        self._drafts[serial] = _Draft(known, frozenset(self._tag_names), {}, [])
        return serial

    def discard(self, serial: int) -> None:
        if (draft := self._drafts.pop(serial, None)) is None:
            return
        undone = set(draft.new_ids)
        self._free(
            undone.union(own for own, ids in self._members.copy().items() if not undone.isdisjoint(ids))
        )
        if not self._drafts and (new := self._tag_names.keys() - draft.tags):
            own = (ref for refs in draft.loads.values() for ref in refs)
            others = self._unnamed_tags(own) if draft.loads else set()
            self.free_tags(new & self.idle_tags() - others)
        with self._taking:
            self._serial -= self._serial == serial

    def settle(self, serial: int, coming: Mapping[int, RuleRef]) -> Callable[[], None]:
        """Just before a draft comes into force. Returns what gives the ids back, should that fail.

        A rule that a later change has replaced already is not `coming`, and takes over no id.
        """
        draft = self._drafts.pop(serial)
        new = set(draft.new_ids)
        loads = {
            key: [ref for ref in refs if ref.id in new or coming.get(ref.id) is ref]
            for key, refs in draft.loads.items()
        }
        moved = {ref.id for refs in loads.values() for ref in refs} - new
        former = {
            key: self._refs[key] for key, ids in self._loads.copy().items() if not moved.isdisjoint(ids)
        }
        self._shorten(former, moved)
        for key, refs in loads.items():
            self._hold(key, refs)

        def take_back() -> None:
            self._shorten(loads, moved)
            for key, refs in former.items():
                self._hold(key, refs)

        return take_back

    def _hold(self, key: _Load, refs: list[RuleRef]) -> None:
        if refs:
            self._loads[key], self._refs[key] = [ref.id for ref in refs], refs
            self._rules.update(zip(self._loads[key], refs, strict=True))

    def _shorten(self, keys: Iterable[_Load], gone: set[int]) -> None:
        """A load that has lost an id is no longer in force, so nothing will repeat it."""
        for key in [key for key in list(keys) if not gone.isdisjoint(self._loads.get(key, ()))]:
            self._loads[key] = [own for own in self._loads[key] if own not in gone]
            self._refs[key] = [ref for ref in self._refs.get(key, ()) if ref.id not in gone]
            if not self._loads[key]:
                del self._loads[key], self._refs[key]

    def enroll(self, serial: int, path: str, rules: Sequence[tuple[RuleList, int, Rule]]) -> list[RuleRef]:
        """Give ids to the rules that load number `serial` puts in one anchor."""
        draft, ids = self._drafts.get(serial), self._loads.get((serial, path), [])
        if len(ids) != len(rules):
            idle = draft.idle if draft else {}
            ids = [own.pop().id if (own := idle.get((path, id(each[2].memo)))) else 0 for each in rules]
            with self._taking:
                if len(self._taken) + ids.count(0) > RULE_IDS:
                    cause = f"more than {RULE_IDS - 2} rules, counting old ones that states still use"
                    raise ConfigError.at(rules[-1][2].position, cause)
                fresh = iter(new := self._take(ids.count(0)))
                if draft:
                    draft.new_ids.extend(new)
            ids = [own or next(fresh) for own in ids]
        refs = [
            RuleRef(own, rule, number, path, kind)
            for own, (kind, number, rule) in zip(ids, rules, strict=True)
        ]
        if draft:
            draft.loads.update({(serial, path): refs} if refs else {})
        else:
            self._serial = max(self._serial, serial)
            self._hold((serial, path), refs)
        return refs

    def unneeded(self, keep: Iterable[int]) -> set[int]:
        """Every id but those in `keep` or in a draft, their sets' members, and sets of kept rules."""
        with self._taking:
            kept = {0, DEFAULT_RULE.id, *keep}.union(*(draft.new_ids for draft in self._drafts.values()))
            kept.update(*(ids for own, ids in self._members.items() if own in kept))
            kept.update(own for own, ids in self._members.items() if kept.issuperset(ids))
            return self._taken - kept

    def collect(self, keep: Iterable[int]) -> list[int]:
        """Free and return what is `unneeded`. The caller has zeroed their counters."""
        self._free(freed := self.unneeded(keep))
        return sorted(freed)

    def _free(self, ids: set[int]) -> None:
        self._shorten(self._loads, ids)
        with self._taking:
            for own in ids:
                self._rules.pop(own, None)
                self._sets.pop(self._members.pop(own, ()), None)
            self._taken -= ids

    def _take(self, count: int) -> list[int]:
        """Round robin, so that a freed id rests for as long as it can."""
        end = _LOW_IDS if len(self._taken) + count < _LOW_IDS * 3 // 4 else RULE_IDS
        cursor = self._cursor if self._cursor < end else 0
        ids = list(
            islice(filterfalse(self._taken.__contains__, chain(range(cursor, end), range(cursor))), count)
        )
        self._taken.update(ids)
        self._cursor = ids[-1] if ids else self._cursor
        return ids
