"""The rules of one direction's last full load. A later change only turns them off."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entries import Block, Change, Update
from p4pf.compiler.evaluator import RuleRef
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import Box
from p4pf.compiler.tables.groups import Group
from p4pf.compiler.tables.layout import NoRoom, Room
from p4pf.compiler.tables.numbering import renumber
from p4pf.compiler.tables.origins import LABELLED_RULES
from p4pf.compiler.tables.program import Atom, Point, Program, Stretch
from p4pf.compiler.tables.shelves import Arrangement, Shelf, arrange

Patch = tuple[int, Atom]
"""An atom, after the rank of the first atom of the base that it beats."""
Refs = Mapping[int, RuleRef]


class Base:
    def __init__(
        self, program: Program, direction: Direction, bank: int, room: Room, twin: "Base | None" = None
    ) -> None:
        """`twin` is that of the other direction, whose bitmaps may serve."""
        self.direction, self.bank = direction, bank
        self.atoms = list(dict.fromkeys(atom for each in program.stretches for atom in each.atoms))
        self.boxes: list[Box] = [atom.box for atom in self.atoms]
        self.cuts = renumber({}, program.cuts, 1)
        if len(self.cuts) > layout.CUTS:
            cause = f"more than {layout.CUTS} anchors and match rules have a quick rule after them"
            raise ConfigError.at(program.last, cause)
        self.arrangement: Arrangement = (
            twin.arrangement if twin and twin.boxes == self.boxes else self._arrange(program, room)
        )
        refs = program.refs
        self.groups = [self._group(each, refs if self.is_small else {}) for each in self.arrangement.shelves]
        self._origins = origins_of(self.atoms, refs)
        self._ranks = {atom: rank for rank, atom in enumerate(self.atoms)}
        self._pieces: WeakKeyDictionary[Stretch, list[range | Atom]] = WeakKeyDictionary()
        self.blocks = list(self._blocks())
        sizes: dict[str, int] = {}
        for block in self.blocks:
            sizes[block.table] = sizes.get(block.table, 0) + block.size
        if any(size > room[table] // 2 for table, size in sizes.items()):
            raise self._refusal(program, room)
        self.compared(program)  # now, or the first small change would pay for it

    @property
    def is_small(self) -> bool:
        return len(self.atoms) <= LABELLED_RULES

    def _table(self, name: str) -> str:
        return layout.filter_table(self.direction, name)

    def _shelves(self, room: Room) -> int:
        name = self._table("group0.verdicts")
        return max(1, room[name] // layout.SIZES[name])

    def _arrange(self, program: Program, room: Room) -> Arrangement:
        try:
            return arrange(self.boxes, self._shelves(room))
        except NoRoom:
            raise self._refusal(program, room) from None

    def _refusal(self, program: Program, room: Room) -> ConfigError:
        cause = f"the {len(self.atoms)} {self.direction.value}bound rules don't fit the switch, which holds "
        cause += f"{layout.GROUPS * layout.GROUP_RULES}, or fewer if they have many different ranges"
        if self._shelves(room) > 1:
            cause += "; more must differ in their addresses or destination ports"
        return ConfigError.at(program.last, cause, "put lists of addresses in tables")

    def _group(self, shelf: Shelf, refs: Refs) -> Group:
        rules = (refs.get(self.atoms[rank].rule) for rank in shelf.ranks) if refs else ()
        positions = {bit: ref.rule.position for bit, ref in enumerate(rules) if ref}
        return Group(self._table(f"group{shelf.group}"), self.bank, shelf.sieve, positions, shelf.number)

    def _blocks(self) -> Iterator[Block]:
        for index in self.arrangement.indexes:
            match, results = index.lookups
            params = (0xFF, results) if index.shelves else (results, 0)
            yield Block(
                self._table(f"by_{index.stage.name}"), len(results), (self.bank, *match), "among", params
            )
        for shelf, group in zip(self.arrangement.shelves, self.groups, strict=True):
            yield from group.value_blocks()
            yield self._verdicts(shelf, group, range(len(shelf.ranks)))

    def _verdicts(self, shelf: Shelf, group: Group, bits: Sequence[int]) -> Block:
        ranks = [shelf.ranks[bit] for bit in bits]
        rivals = [0] * len(ranks)
        for other, first in self._firsts().items():
            if other > shelf.group and first < ranks[-1]:
                rivals = [own | (first < rank) << other for own, rank in zip(rivals, ranks, strict=True)]
        atoms, origins = [self.atoms[rank] for rank in ranks], [self._origins[rank] for rank in ranks]
        return verdicts(group, bits, atoms, self.cuts, [2 * rank + 1 for rank in ranks], rivals, origins)

    def _firsts(self) -> dict[int, int]:
        firsts: dict[int, int] = {}
        for each in self.arrangement.shelves:
            firsts[each.group] = min([firsts.get(each.group, len(self.atoms)), *each.ranks[:1]])
        return firsts

    def relabel(self, refs: Refs) -> list[Update]:
        """For the rules that have moved to other lines."""
        old = self._origins
        self._origins = new = [now or was for now, was in zip(origins_of(self.atoms, refs), old, strict=True)]
        return [
            (Change.MODIFY, self._verdicts(shelf, group, bits))
            for shelf, group in zip(self.arrangement.shelves, self.groups, strict=True)
            if (bits := [bit for bit, rank in enumerate(shelf.ranks) if new[rank] != old[rank]])
        ]

    def compared(self, program: Program) -> tuple[list[int], list[Patch], int]:
        """Under a program: the bits of each group that stay in force, what else it needs, and how many go."""
        pieces = [piece for each in program.stretches for piece in self._pieces_of(each)]
        kept: list[tuple[int, range]] = []
        for place, piece in enumerate(pieces):
            if isinstance(piece, range):
                # Of two that have changed places, the smaller has moved.
                while kept and kept[-1][1].stop > piece.start and len(kept[-1][1]) < len(piece):
                    kept.pop()
                if not kept or kept[-1][1].stop <= piece.start:
                    kept.append((place, piece))
        staying, starts, stops = dict(kept), [0], [0]
        wanted: dict[Atom, int] = {}
        for place, piece in enumerate(pieces):
            if place in staying:
                starts.append(staying[place].start)
                stops.append(staying[place].stop)
            elif isinstance(piece, range):
                for rank in piece:
                    if rank >= stops[bisect_right(starts, rank) - 1]:  # else it is there already
                        wanted.setdefault(self.atoms[rank], stops[-1])
            else:
                wanted.setdefault(piece, stops[-1])
        gaps = [each for each in zip(stops, [*starts[1:], len(self.atoms)], strict=True) if each[0] < each[1]]
        live = [
            shelf.sieve.bits
            - sum(
                (1 << bisect_left(shelf.ranks, end)) - (1 << bisect_left(shelf.ranks, first))
                for first, end in gaps
            )
            for shelf in self.arrangement.shelves
        ]
        return live, [(rank, atom) for atom, rank in wanted.items()], sum(end - first for first, end in gaps)

    def _pieces_of(self, stretch: Stretch) -> list[range | Atom]:
        """Its atoms, as runs of the base's ranks where the base has them."""
        if (pieces := self._pieces.get(stretch)) is None:
            pieces = []
            start = stop = 0
            for atom, rank in zip(stretch.atoms, map(self._ranks.get, stretch.atoms), strict=True):
                if rank == stop:
                    stop += 1
                    continue
                pieces += [range(start, stop)] * (start < stop) + [atom] * (rank is None)
                start, stop = (0, 0) if rank is None else (rank, rank + 1)
            pieces += [range(start, stop)] * (start < stop)
            self._pieces[stretch] = pieces
        return pieces


def origins_of(atoms: Sequence[Atom], refs: Refs) -> list[str]:
    return [str(ref.rule.position) if (ref := refs.get(atom.rule)) else "" for atom in atoms]


def verdicts(
    group: Group,
    bits: Sequence[int],
    atoms: Sequence[Atom],
    cuts: Mapping[Point, int],
    ranks: list[int],
    rivals: list[int] | int,
    origins: list[str],
) -> Block:
    params = (
        [atom.verdict for atom in atoms],
        [atom.replaces for atom in atoms],
        [0 if atom.cut is None else cuts[atom.cut] for atom in atoms],
        ranks,
        rivals,
    )
    return Block(
        f"{group.name}.verdicts",
        len(bits),
        (group.key, [1 << bit for bit in bits]),
        "decide",
        params,
        origins,
    )
