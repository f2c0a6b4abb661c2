"""What skipping saves in one direction, for packets that are made from its rules."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from math import prod
from typing import NamedTuple

from p4pf.compiler.aligned import unalign
from p4pf.compiler.analysis.probes import CLIENT_PORT, make_probe
from p4pf.compiler.evaluator import Configuration, Descriptor, evaluate
from p4pf.compiler.explain.lookups import FilterTables, Spared, Walk
from p4pf.compiler.protocols import ICMP_ECHO, ICMP_OF, TCP
from p4pf.compiler.rules import Direction
from p4pf.compiler.spans import Spans, holds, intersection, prefixes
from p4pf.compiler.tables.boxes import Box, Needs, address_key, address_set, address_span, flags_of
from p4pf.compiler.tables.image import Image
from p4pf.compiler.tables.layout import VALUE_STAGES
from p4pf.compiler.tables.origins import bits_of

SAMPLES = 100
# For what a rule leaves open: documentation addresses, as source and destination.
_ANYONE = {4: (0xC0000209, 0xCB007107), 6: (0x20010DB8_0077 << 80 | 9, 0x20010DB8_0099 << 80 | 7)}
_WEB, _SYN_SHAPE = 80, 0x480


class Savings(NamedTuple):
    """The figures from `made` on are sums over the packets."""

    bits: int
    ternary_entries: int
    packets: int
    made: int
    indexes: int
    spared: Counter[Spared]
    visited: int
    """The rules that the evaluator looks at."""
    visited_without_skips: int


def savings(tables: FilterTables, direction: Direction) -> Savings:
    classifier, configuration = tables.image.classifiers[direction], tables.image.configuration
    boxes = [*classifier.base.boxes, *(mark.box for mark in classifier.marks)]
    packets = samples(tables.image, direction)
    walks = [Walk(tables, each) for each in packets]
    return Savings(
        len(boxes),
        _ternary_entries(boxes),
        len(packets),
        sum(len(each.made) for each in walks),
        sum(len(each.indexes) for each in walks),
        sum((each.spared for each in walks), Counter()),
        *(
            sum(evaluate(configuration, each, skip_steps=skips).visited for each in packets)
            for skips in (True, False)
        ),
    )


def _ternary_entries(boxes: list[Box]) -> int:
    """In one table, a rule takes the cross product of its prefixes. Only addresses and ports count here."""

    @cache
    def count(spans: Spans | None, width: int) -> int:
        return 1 if spans is None else len(prefixes(spans, width))

    stages = [stage for stage in VALUE_STAGES if stage.name in ("dst", "src", "service", "sport")]
    return sum(prod(count(getattr(box, each.name), each.width) for each in stages) for box in boxes)


def samples(image: Image, direction: Direction) -> list[Descriptor]:
    """One for each deciding rule, or for so many that are evenly spread. Another rule may win it."""
    boxes = image.classifiers[direction].base.boxes
    count = min(SAMPLES, len(boxes))
    chosen = (boxes[place * len(boxes) // count] for place in range(count))
    found = (next(_packets(image.configuration, direction, box), None) for box in chosen)
    return [each for each in found if each]


def _packets(configuration: Configuration, direction: Direction, box: Box) -> Iterator[Descriptor]:
    links = sum(1 << each.id for each in configuration.network.interfaces if each.port is not None)
    for family, scope in ((4, box.scope), (6, box.scope >> 256)):
        src = _address(configuration, family, box.src, box.src_class, _ANYONE[family][0])
        dst = _address(configuration, family, box.dst, box.dst_class, _ANYONE[family][1])
        if src is None or dst is None:
            continue
        proto, detail = divmod(_value(box.service, TCP << 16 | _WEB), 1 << 16)
        if proto == ICMP_OF[family]:
            detail = _value(box.service, proto << 16 | ICMP_ECHO[family] << 8) & 0xFFFF
        tcp = intersection(box.shape, ((1 << 10, 1 << 10 | 0xFF),))
        flags = flags_of(_value(tcp, _SYN_SHAPE))
        fields = _value(box.sport, CLIENT_PORT), detail, flags, *divmod(detail, 256), _value(box.tos, 0)
        for interface in bits_of(scope & links & ~configuration.skipped):
            packet = make_probe(Descriptor(direction, interface, family, proto, src, dst, *fields)).packet
            if direction is Direction.OUT:
                packet = packet._replace(received_on=_value(box.received, interface))
            yield packet


def _value(spans: Spans | None, usual: int) -> int:
    """Failing the usual one, the last of the first range: the first is often 0, which no packet has."""
    return usual if not spans or holds(spans, usual) else spans[0][1]


def _address(
    configuration: Configuration, family: int, spans: Spans | None, needs: Needs, usual: int
) -> int | None:
    for name in sorted((name for name, wanted in needs if wanted), key=repr):
        members = (each for each in address_set(configuration, name) if each.family == family)
        return next((each.prefix.last for each in members if not each.negated), None)
    own = intersection(spans, (address_span(family, 0, (1 << (32 if family == 4 else 128)) - 1),))
    return unalign(family, _value(own, address_key(family, usual)) % (1 << 128)) if own else None
