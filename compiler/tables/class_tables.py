"""The P4 tables of classes. An entry holds its class from before an epoch, and from that epoch on.

So the entries of a large change can be written ahead of it, a share at a time, and small changes can
come into force in between. Where one of those has written over a share, the large one's last step mends it.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.addresses import Dynamic
from p4pf.compiler.entries import Block, Change, Entry, Update
from p4pf.compiler.prefix_keys import NO_KEYS, Keys
from p4pf.compiler.printing import format_address
from p4pf.compiler.tables.classes import NO_PREFIXES, OWNER, Classes, Numbers, Revision, Shift

NOW, AHEAD = 1, 2
"""The first number for a new class. What is written ahead takes even ones, so that the two never meet."""
_NO_CLASSES = Classes()


class ClassChange(NamedTuple):
    table: "ClassTable"
    writes: list[Update]
    """For before the new epoch."""
    deletes: list[Update]
    """For after it."""


@dataclass(frozen=True, eq=False)
class ClassTable:
    """It has an entry for each prefix of `classes`, `spare` and `loose`.

    In the epoch that is in force, one of the last two gives what the prefix around it gives.
    """

    name: str
    action: str
    classes: Classes = _NO_CLASSES
    spare: Keys = field(default_factory=lambda: NO_KEYS)
    """What a large change has written ahead, or has left behind."""
    loose: Keys = field(default_factory=lambda: NO_KEYS)
    """What small changes have left behind meanwhile."""
    reserved: frozenset[int] | None = None
    """While a large change is on its way, the classes that it has started from."""
    disturbed: Keys = field(default_factory=lambda: NO_KEYS)
    """The prefixes that small changes have changed since."""

    def entries(self, epoch: int) -> list[Update]:
        """For an empty table."""
        keys = self.classes.prefixes.arrays()[0]
        return ClassTable(self.name, self.action)._writes(keys, self.classes, epoch)

    def changed(self, revision: Revision, epoch: int) -> ClassChange:
        """In one go."""
        classes, changed, keys, shift = revision
        if not len(keys):
            return ClassChange(replace(self, classes=classes), [], [])
        if not self.is_swept:
            keys = prefix_keys.union(keys, *self._extras_inside(changed))
            shift = self.classes.shift(classes, keys)
        writes, gone = self._writes(keys, classes, epoch, shift), keys.compress(~shift.stays)
        if self.reserved is None and self.is_swept:
            return ClassChange(replace(self, classes=classes), writes, self._deletes(gone))
        disturbed = NO_KEYS if self.reserved is None else prefix_keys.union(self.disturbed, changed)
        loose = prefix_keys.union(self.loose, gone)
        return ClassChange(replace(self, classes=classes, loose=loose, disturbed=disturbed), writes, [])

    # A large change: reserve, write ahead, finish, sweep

    def reserve(self) -> "ClassTable":
        assert self.reserved is None and self.is_swept
        return replace(self, reserved=frozenset(self.classes.facts))

    def release(self) -> "ClassTable":
        """For one that is given up before it has written anything."""
        assert not len(self.spare)
        return replace(self, reserved=None, disturbed=NO_KEYS)

    def written_ahead(self, target: Revision, epoch: int, share: int) -> ClassChange:
        part = slice(len(self.spare), len(self.spare) + share)
        shift = None if len(self.disturbed) else target.shift.part(part)
        writes = self._writes(target.touched[part], target.classes, epoch, shift)
        return ClassChange(replace(self, spare=target.touched[: part.stop]), writes, [])

    def finished(self, target: Revision, revision: Revision, epoch: int) -> ClassChange:
        """`revision` leads from the target to what comes into force."""
        assert len(self.spare) == len(target.touched)
        classes, outer = revision.classes, prefix_keys.union(self.disturbed, revision.changed)
        inner = (each.prefixes.inside(outer) for each in (self.classes, classes))
        keys = prefix_keys.union(*inner, *self._extras_inside(outer))
        loose = prefix_keys.union(self.loose, keys.compress(~classes.has(keys)))
        table = ClassTable(
            self.name, self.action, classes, target.touched.compress(~target.shift.stays), loose
        )
        return ClassChange(table, self._writes(keys, classes, epoch, anyway=True), [])

    @property
    def is_swept(self) -> bool:
        return not len(self.spare) and not len(self.loose)

    def swept(self, share: int) -> ClassChange:
        keys = (self.spare if len(self.spare) else self.loose)[:share]
        table = replace(
            self, spare=self.spare[share:], loose=self.loose[~prefix_keys.among(self.loose, keys)]
        )
        return ClassChange(table, [], self._deletes(keys.compress(~self.classes.has(keys))))

    # A takeover

    def found(self, entries: Iterable[Entry], epoch: int) -> ClassChange:
        """Its entries among those read from a switch, with any change that never took effect undone."""
        numbers: dict[int, int] = {}
        origins: dict[int, set[str]] = {}
        writes: list[Update] = []
        for entry in entries:
            match entry:
                case Entry(self.name, (int(family), (value, length)), _, (since, before, after)):
                    number = before if since > epoch else after
                    numbers[family << 136 | value << 8 | length] = OWNER + number
                    origins.setdefault(number, set()).add(entry.origin)
                    if since > epoch and before != after:
                        writes.append((Change.MODIFY, entry._replace(params=(0, before, before))))
        # All that is known of its classes is what the entries call them.
        facts = {number: frozenset[Hashable](own) for number, own in origins.items()}
        classes = Classes(prefixes=NO_PREFIXES.with_items(numbers), facts=facts)
        return ClassChange(ClassTable(self.name, self.action, classes), writes, [])

    def replaced(self, classes: Classes, epoch: int) -> ClassChange:
        """For one that was `found`."""
        keys = prefix_keys.union(*(each.prefixes.arrays()[0] for each in (self.classes, classes)))
        renamed = [number for number, own in self.classes.facts.items() if own != {_origin(classes, number)}]
        writes = self._writes(keys, classes, epoch, anyway=np.isin(classes.of(keys), renamed))
        return ClassChange(
            replace(self, classes=classes), writes, self._deletes(keys.compress(~classes.has(keys)))
        )

    def _extras_inside(self, outer: Keys) -> Iterator[Keys]:
        return (prefix_keys.inside(each, outer) for each in (self.spare, self.loose))

    def _writes(
        self,
        keys: Keys,
        new: Classes,
        epoch: int,
        shift: Shift | None = None,
        anyway: bool | NDArray[np.bool_] = False,
    ) -> list[Update]:
        """One block for each class, which gives its entries their origin."""
        if not len(keys):
            return []
        before, after, held, _ = shift or self.classes.shift(new, keys)
        # A share comes after all that is spare, which spares the search.
        if len(self.spare) and self.spare[-1:] >= keys[:1]:
            held = held | prefix_keys.among(keys, self.spare)
        held = held | prefix_keys.among(keys, self.loose)
        wanted = np.flatnonzero(~held | (before != after) | anyway)
        cases = 2 * after[wanted] + held[wanted]
        writes: list[Update] = []
        for case in np.flatnonzero(np.bincount(cases)).tolist():
            rows = wanted[cases == case]
            origin = _origin(new, case >> 1)
            block = self._block(keys.take(rows))._replace(params=(epoch, _column(before[rows]), case >> 1))
            writes.append((Change.MODIFY if case & 1 else Change.INSERT, block._replace(origin=origin)))
        return writes

    def _deletes(self, keys: Keys) -> list[Update]:
        return [(Change.DELETE, self._block(keys)._replace(action=""))] if len(keys) else []

    def _block(self, keys: Keys) -> Block:
        cells = prefix_keys.rows(keys)
        return Block(self.name, len(keys), (cells[:, :1], (cells[:, 1:17], cells[:, 17:])), self.action)


def _origin(classes: Classes, number: int) -> str:
    return " ".join(sorted(map(name_of, classes.facts.get(number, ()))))


def _column(numbers: Numbers) -> NDArray[np.uint8]:
    return numbers.astype(">u2").view(np.uint8).reshape(-1, 2)


def name_of(fact: Hashable) -> str:
    """A set of addresses, as pf.conf names it. See `boxes.address_set`."""
    if isinstance(fact, tuple):
        return f"{fact[0]}/<{fact[1]}>".lstrip("/")
    if isinstance(fact, Dynamic):
        return format_address(fact)
    return "urpf-failed" if isinstance(fact, int) else "no-route"
