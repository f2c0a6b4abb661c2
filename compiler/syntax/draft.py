"""A rule as written, with its lists, and the parts that every kind of rule shares."""

from dataclasses import dataclass, field
from typing import Any

from p4pf.compiler.addresses import Family, PortMatch, Special
from p4pf.compiler.frames import MacMatch
from p4pf.compiler.rules import Action, Direction, IdMatch, InterfaceMatch, RouteKind, Scrub, TagMatch
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.hosts import Host
from p4pf.compiler.syntax.pools import Target

LONGEST_LABEL = 63
_DIRECTIONS = {each.value: each for each in Direction}
_URPF_FAILED = Special.URPF_FAILED


@dataclass(slots=True)
class Draft:
    """An empty list matches anything."""

    action: Action
    fields: dict[str, Any] = field(default_factory=dict)
    """The fields of `Rule` that are the same in every expansion."""
    words: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The first and last word of each part, for errors to point at."""
    family: Family | None = None
    interfaces: list[InterfaceMatch | tuple[int, bool]] = field(default_factory=list)
    protocols: list[int] = field(default_factory=list)
    src_hosts: list[Host] = field(default_factory=list)
    src_ports: list[PortMatch] = field(default_factory=list)
    systems: list[str] = field(default_factory=list)
    dst_hosts: list[Host] = field(default_factory=list)
    dst_ports: list[PortMatch] = field(default_factory=list)
    icmp: list[tuple[Family, int, int | None]] = field(default_factory=list)
    users: list[IdMatch] = field(default_factory=list)
    groups: list[IdMatch] = field(default_factory=list)
    src_macs: list[MacMatch | None] = field(default_factory=list)
    dst_macs: list[MacMatch | None] = field(default_factory=list)
    targets: dict[str, Target] = field(default_factory=dict)
    """By role."""
    route_kind: RouteKind | None = None
    binat: bool = False

    def put(self, src: Cursor, name: str, value: object, start: int) -> None:
        """Set a field that a rule may give only once, from the words since `start`."""
        self.mark(src, name, start)
        self.fields[name] = value

    def mark(self, src: Cursor, name: str, start: int) -> None:
        if name in self.words:
            raise src.error(f"`{src.words[start]}` repeats or contradicts an earlier option", None, start)
        self.words[name] = (start, src.index - 1)

    def settle_family(self) -> None:
        """A side whose addresses are all of one family gives the rule that family."""
        for hosts in (self.src_hosts, self.dst_hosts):
            if self.family is None and hosts and len({host.family for host in hosts}) == 1:
                self.family = hosts[0].family


def direction(src: Cursor, draft: Draft) -> None:
    if src.word in _DIRECTIONS:
        draft.fields["direction"] = _DIRECTIONS[src.advance()]


def log_and_quick(src: Cursor, draft: Draft) -> None:
    while src.word in ("log", "quick"):
        start, word = src.index, src.advance()
        draft.put(src, word, True if word == "quick" else values.log(src), start)


def family_and_protocol(src: Cursor, draft: Draft) -> None:
    draft.family = values.family(src)
    start = src.index
    if src.accept("proto"):
        draft.protocols = src.one_or_list(values.protocol)
        draft.mark(src, "proto", start)


def from_to(src: Cursor, draft: Draft) -> None:
    if src.accept("all"):
        return
    if src.accept("from"):
        draft.src_hosts, draft.src_ports = _side(src, draft)
    start = src.index
    if src.accept("os"):
        draft.systems = src.one_or_list(lambda src: src.name("an operating system"))
        draft.mark(src, "os", start)
    if src.accept("to"):
        draft.dst_hosts, draft.dst_ports = _side(src, draft)
        for host in draft.dst_hosts:
            if host.address is _URPF_FAILED:
                raise src.error("`urpf-failed` can only be a source")


def _side(src: Cursor, draft: Draft) -> tuple[list[Host], list[PortMatch]]:
    hosts = [] if src.word == "port" else values.host_list(src)
    for host in hosts:
        if host.interface:
            raise src.error("`@interface` is only for the next hop of a route")
    start = src.index
    if not src.accept("port"):
        return hosts, []
    ports = src.one_or_list(values.port)
    draft.words["port"] = (start, src.index - 1)
    return hosts, ports


def tag(src: Cursor, draft: Draft) -> None:
    draft.fields["tag"] = src.phrase("a tag", LONGEST_LABEL) or None


def tagged(src: Cursor, draft: Draft, negated: bool = False) -> None:
    name = src.phrase("a tag", LONGEST_LABEL)
    draft.fields["tagged"] = TagMatch(name, negated) if name else None


def rtable(src: Cursor, draft: Draft) -> None:
    draft.fields["rtable"] = src.number("a routing table", 255 if src.modern else 65535)


def add_extra(draft: Draft, name: str, text: str) -> None:
    """They are kept in the order that pfctl prints them."""
    extras = (*draft.fields.get("extras", ()), (name, text))
    draft.fields["extras"] = tuple(sorted(extras, key=lambda each: (each[0] != "label", "dn" in each[0])))


def port_set(src: Cursor, draft: Draft) -> None:
    numbers = [values.named_number(src, src.value("the offset"), "offset", {}, 15)]
    for what in ("length of the port set id", "port set id"):
        src.expect("/")
        numbers.append(values.named_number(src, src.value(f"the {what}"), what, {}, 65535))
    add_extra(draft, "map-e-portset", "/".join(map(str, numbers)))


SCRUB_OPTIONS = ("no-df", "random-id", "min-ttl", "max-mss", "reassemble")


def scrub_option(src: Cursor, options: dict[str, Any]) -> None:
    if src.word not in SCRUB_OPTIONS:
        raise src.unexpected("a scrub option", SCRUB_OPTIONS)
    word = src.advance()
    name = "reassemble_tcp" if word == "reassemble" else word.replace("-", "_")
    if name in options:
        raise src.error(f"`{word}` is given twice")
    if word in ("min-ttl", "max-mss"):
        options[name] = src.number(word, 255 if word == "min-ttl" else 65535) or None
    elif word == "reassemble" and src.value("`tcp`").lower() != "tcp":
        raise src.error("only `tcp` can follow `reassemble`")
    else:
        options[name] = True


def scrub(options: dict[str, Any]) -> Scrub | None:
    return Scrub(**options) if any(options.values()) else None
