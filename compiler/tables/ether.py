"""`ether` rules as first-match ternary entries. Mirrors p4src/stages/ether.p4.

A walk in the rules' order finds the frames that each rule matches, and the tag that they have there. The
rules are then laid over each other: first those that are not `quick`, then the others from the last up.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate

from p4pf.compiler.addresses import Dynamic, Endpoint, Prefix, TableEntry, TableRef
from p4pf.compiler.aligned import align
from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.entries import Entry
from p4pf.compiler.evaluator import AddressSet, Anchor, Configuration, RuleList, RuleRef
from p4pf.compiler.evaluator.criteria import interface_mask
from p4pf.compiler.frames import ETHER_TYPES, MAC_BITS
from p4pf.compiler.network import Network
from p4pf.compiler.rules import Action, Direction, InterfaceMatch
from p4pf.compiler.spans import complement, points, prefixes
from p4pf.compiler.tables import layout
from p4pf.compiler.tables.boxes import address_set
from p4pf.compiler.tables.ternary import ANY, Budget, FirstMatch, Key, TooIntricate, meet
from p4pf.p4src.generated.layout import EtherVerdict, EtherVerdictFlag

# The P4 table's keys after the version, side by side in one number.
_WIDTHS = {
    "iface": 8,
    "src_mac": MAC_BITS,
    "dst_mac": MAC_BITS,
    "type": 16,
    "tag": 16,
    "src": 128,
    "dst": 128,
}
_SHIFTS = dict(zip(_WIDTHS, accumulate(_WIDTHS.values(), initial=0), strict=False))
_STEPS = 8_000_000

_Test = list[tuple[Key, bool]]
"""The first key that a frame matches says whether it passes the test. With none, it fails."""
_Layer = tuple[RuleRef, list[tuple[Key, tuple[int, str] | None]]]
"""A rule, with its verdict and its line wherever it matches."""


@dataclass(frozen=True, eq=False)
class EtherTables:
    entries: list[Entry] = field(default_factory=list)
    """Without the first key, which is the version."""
    basis: tuple[object, ...] = ()
    sets: dict[Hashable, AddressSet] = field(default_factory=dict)
    """Those that `l3` names."""

    def revised(self, configuration: Configuration) -> "EtherTables":
        """Itself, unless something that the `ether` rules depend on has changed. Raises ConfigError."""
        if not configuration.main.lists[RuleList.ETHER]:
            return EtherTables() if self.basis else self
        lists = [refs for each in configuration.anchors.values() if (refs := each.lists[RuleList.ETHER])]
        basis = lists, configuration.network
        if basis == self.basis and all(address_set(configuration, n) is s for n, s in self.sets.items()):
            return self
        sets: dict[Hashable, AddressSet] = {}
        entries = [
            each for direction in Direction for each in _Pass(configuration, direction, sets).entries()
        ]
        return EtherTables(entries, basis, sets)


def _key(name: str, value: int, mask: int = -1) -> Key:
    mask &= (1 << _WIDTHS[name]) - 1
    return (value & mask) << _SHIFTS[name], mask << _SHIFTS[name]


def _columns(key: Key) -> Iterator[Key]:
    for name, shift in _SHIFTS.items():
        mask = key[1] >> shift & (1 << _WIDTHS[name]) - 1
        yield key[0] >> shift & mask, mask


def _address_key(end: str, prefix: Prefix | TableEntry) -> Key:
    address = _key(end, align(prefix.family, prefix.value), -1 << 128 - prefix.length)
    family = _key("type", ETHER_TYPES[prefix.family])
    return address[0] | family[0], address[1] | family[1]


_IP: _Test = [(_key("type", number), True) for number in ETHER_TYPES.values()]
_NOT_IP: _Test = [
    (_key("type", value, -1 << 16 - length), True)
    for value, length in prefixes(complement(points(ETHER_TYPES.values()), 16), 16)
]


def _interface_test(network: Network, match: InterfaceMatch | None) -> _Test:
    """A key may take in ids that no interface has, so a group often needs just one."""
    members, ids = interface_mask(network, match), [each.id for each in network.interfaces]
    others, keys = [own for own in ids if not members >> own & 1], list[Key]()
    for own in ids:
        if members >> own & 1 and not any(own & mask == value for value, mask in keys):
            mask = 0xFF
            for bit in range(8):
                if all((own ^ other) & mask & ~(1 << bit) for other in others):
                    mask &= ~(1 << bit)
            keys.append((own & mask, mask))
    return [(_key("iface", *key), True) for key in keys]


class _Pass:
    def __init__(
        self, configuration: Configuration, direction: Direction, sets: dict[Hashable, AddressSet]
    ) -> None:
        self._configuration = configuration
        self._direction = direction
        self._sets = sets
        self._interfaces = cache(partial(_interface_test, configuration.network))
        self._budget = Budget(_STEPS)
        self._tags = FirstMatch(0, self._budget)
        """Each frame's tag, as far as the walk has come."""
        self._quick: list[_Layer] = []
        self._at: Position | None = None

    def entries(self) -> list[Entry]:
        try:
            return self._entries()
        except TooIntricate:
            cause = "the `ether` rules overlap in too many ways to be worked out"
            raise ConfigError.at(self._at, cause, "use fewer negations, masks and tests of tags") from None

    def _entries(self) -> list[Entry]:
        configuration = self._configuration
        if self._direction is Direction.OUT:
            refs = (ref for each in configuration.anchors.values() for ref in each.lists[RuleList.ETHER])
            tested = {configuration.registry.tag_id(ref.rule.tagged.name) for ref in refs if ref.rule.tagged}
            self._tags.overlay((_key("tag", tag), tag) for tag in sorted(tested))
        lingering = self._walk(configuration.main, [(ANY, True)])
        verdicts = FirstMatch((0, "no ether rule"), self._budget)
        for ref, layer in (*lingering, *reversed(self._quick)):
            self._at = ref.rule.position
            verdicts.overlay(layer)
            self._check(len(verdicts))
        table = layout.ether_table(self._direction)
        return [
            Entry(table, tuple(_columns(key)), "judge", (word,), rank + 1, origin)
            for key, (word, origin), rank in verdicts.ranked()
            if word or key != ANY
        ]

    def _check(self, count: int) -> None:
        if count > layout.ETHER_ENTRIES:
            cause = f"the {self._direction.value}bound `ether` rules need more than "
            cause += f"{layout.ETHER_ENTRIES} entries on the switch"
            hint = "give the rules a direction, and test large tables in filter rules"
            raise ConfigError.at(self._at, cause, hint)

    def _walk(self, anchor: Anchor, outer: _Test) -> list[_Layer]:
        """Returns the rules that leave the walk to go on. The others join `_quick`."""
        lingering: list[_Layer] = []
        for ref in anchor.lists[RuleList.ETHER]:
            rule, self._at = ref.rule, ref.rule.position
            if rule.direction not in (None, self._direction) or not (test := self._test(ref, outer)):
                continue
            if rule.anchor:
                children = self._configuration.tree.called(rule.anchor)
                layers = [layer for child in children for layer in self._walk(child, test)]
            else:
                layers = [self._layer(ref, test)]
            if rule.quick:
                self._quick += reversed(layers)
            else:
                lingering += layers
        return lingering

    def _layer(self, ref: RuleRef, test: _Test) -> _Layer:
        rule, registry = ref.rule, self._configuration.registry
        passes, own = rule.action is Action.ETHER_PASS, registry.tag_id(rule.tag) if rule.tag else 0
        # Outbound, nothing comes after these rules that could see a tag.
        shows_tag = passes and self._direction is Direction.IN
        tagged = rule.tagged and (registry.tag_id(rule.tagged.name), rule.tagged.negated)
        tags: list[tuple[Key, int | None]] = []
        for key, holds in test:
            if not holds:
                tags.append((key, None))
            elif tagged or (shows_tag and not own):
                tags += [
                    (part, None if tagged and (tag == tagged[0]) == tagged[1] else own or tag)
                    for part, tag in self._tags.within(key)
                ]
            else:
                tags.append((key, own))
        if own and not rule.quick:
            self._tags.overlay(tags)
        queues = registry.queues_id(rule.queues) if passes and rule.queues else 0
        flags = EtherVerdictFlag(0) if passes else EtherVerdictFlag.BLOCK
        verdict, origin = EtherVerdict(flags, ref.id, 0, queues), str(rule.position)
        return ref, [
            (key, None if tag is None else (verdict._replace(tag=tag * shows_tag).pack(), origin))
            for key, tag in tags
        ]

    def _test(self, ref: RuleRef, outer: _Test) -> _Test:
        """All but `tagged`. What is plain comes first, to narrow the exceptions of the rest."""
        rule, match = ref.rule, ref.rule.ether
        assert match
        tests = [self._interfaces(rule.interface), outer]
        tests += [[(_key("type", match.type), True)]] if match.type else []
        for name, mac in (("src_mac", match.src), ("dst_mac", match.dst)):
            if mac:
                key = _key(name, mac.value, mac.mask)
                tests.append([(key, False), (ANY, True)] if mac.negated else [(key, True)])
        tests += [self._addresses(ref, "src", rule.src), self._addresses(ref, "dst", rule.dst)]
        whole, *rest = sorted(tests, key=len)
        for test in rest:
            self._budget.spend(len(whole) * len(test))
            whole = [
                (both, holds and also)
                for key, holds in whole
                for other, also in (test if holds else [(ANY, False)])
                if (both := meet(key, other))
            ]
            self._check(len(whole))
        return whole

    def _addresses(self, ref: RuleRef, end: str, endpoint: Endpoint) -> _Test:
        address, negated = endpoint.address, endpoint.negated
        if isinstance(address, Prefix):
            test = [(_address_key(end, address), not negated)]
        elif isinstance(address, TableRef | Dynamic):
            name = (ref.path, address.name) if isinstance(address, TableRef) else address
            self._sets[name] = members = address_set(self._configuration, name)
            self._check(len(members))
            longest = sorted(members, key=lambda each: -each.length)
            test = [(_address_key(end, each), each.negated == negated) for each in longest]
        else:
            return [(ANY, True)]
        return test + _IP * negated + _NOT_IP
