"""The options that follow a filter rule's addresses, in any order."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from p4pf.compiler.accounts import id_of
from p4pf.compiler.addresses import Family, Prefix
from p4pf.compiler.printing.addresses import format_string
from p4pf.compiler.rules import Direction, Divert, DivertKind, InterfaceMatch, RouteKind, Scrub, StateKind
from p4pf.compiler.syntax import draft as parts
from p4pf.compiler.syntax import pools, state, values
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import LONGEST_LABEL, Draft

Reader = Callable[[Cursor, Draft, int], None]
"""Reads an option whose first word, at the given index, has just been passed."""


def read(src: Cursor, draft: Draft, only: Collection[str] | None = None) -> None:
    while src.word in (only or _READERS):
        start = src.index
        _READERS[src.advance()](src, draft, start)
    src.refuse_limiter()
    # pfctl expands a later `user` or `group` list before an earlier one.
    draft.users.reverse()
    draft.groups.reverse()
    divert = draft.fields.get("divert")
    if divert and divert.kind is DivertKind.PACKET and src.context.policies.get("reassemble") != "no":
        draft.fields["scrub"] = replace(draft.fields.get("scrub") or Scrub(), reassemble_tcp=True)


def _once_only(field: str, value: Callable[[Cursor], object]) -> Reader:
    return lambda src, draft, start: draft.put(src, field, value(src), start)


def _switch(src: Cursor, draft: Draft, start: int) -> None:
    field = src.words[start].replace("-", "_")
    draft.fields[field], draft.words[field] = True, (start, start)


def _accounts(src: Cursor, draft: Draft, start: int) -> None:
    lists = src.context.names
    found, known = (draft.users, lists.users) if src.words[start] == "user" else (draft.groups, lists.groups)
    if (network := src.context.hosts.network) and network.has_host:
        src.context.unique = True
        # Few of BSD's numbers are this machine's too.
        known = {name: own for name, own in known.items() if id_of(name, src.words[start] != "user") == own}
    found += reversed(src.one_or_list(lambda src: values.account(src, known)))


def _icmp(src: Cursor, draft: Draft, start: int) -> None:
    family = Family.INET if src.words[start] == "icmp-type" else Family.INET6
    draft.icmp = src.one_or_list(lambda src: values.icmp(src, family))
    draft.mark(src, "icmp", start)


def _state(src: Cursor, draft: Draft, start: int) -> None:
    src.expect("state")
    if src.words[start] == "no":
        draft.put(src, "state", None, start)
        return
    options: state.StateOptions = {}
    if src.word == "(":
        src.parentheses(lambda src: state.option(src, options))
    draft.put(src, "state", state.build(src, StateKind(src.words[start]), options), start)


def _label(src: Cursor, draft: Draft, start: int) -> None:
    if "label" in draft.words:
        src.classic_only("a second label")
    label = src.name("a label", LONGEST_LABEL)
    if "label" in draft.words:
        if sum(name == "label" for name, _ in draft.fields.get("extras", ())) >= 4:
            raise src.error("a rule takes at most five labels")
        parts.add_extra(draft, "label", format_string(label))
    else:
        draft.put(src, "label", label or None, start)


def _freebsd_number(src: Cursor, draft: Draft, start: int) -> None:
    word = src.words[start]
    src.mostly_classic()
    if word.startswith("dn") and src.word == "(":
        text = f"({', '.join(src.parentheses(lambda src: str(src.number(word))))})"
    else:
        text = str(src.number(word))
    draft.mark(src, word, start)
    parts.add_extra(draft, word, text)


def _negated(src: Cursor, draft: Draft, start: int) -> None:
    if src.accept("tagged"):
        parts.tagged(src, draft, negated=True)
    elif src.accept("received-on"):
        _received_on(src, draft, start)
    else:
        raise src.unexpected("`tagged` or `received-on` after `!`", ("tagged", "received-on"))


def _received_on(src: Cursor, draft: Draft, start: int) -> None:
    name = "any" if src.accept("any") else src.interface_name()
    draft.put(src, "received_on", InterfaceMatch(name, src.words[start] == "!"), start)


def _scrub(src: Cursor, draft: Draft, start: int) -> None:
    options: dict[str, Any] = {}

    def option(src: Cursor) -> None:
        if src.word == "set-tos":
            src.classic_only("`set-tos` among the scrub options")
            src.advance()
            _SETS["tos"](src, draft, src.index - 1)
        else:
            parts.scrub_option(src, options)

    src.parentheses(option)
    draft.put(src, "scrub", parts.scrub(options), start)


def _queues(src: Cursor) -> tuple[str, ...]:
    def queue(src: Cursor) -> str:
        name, known = src.name("a queue name", 63), src.context.queue_names
        # A listing of rules names queues, and defines none.
        if src.modern and known and name not in known:
            raise src.unknown("queue", name, known)
        return name

    queues = src.parentheses(queue) if src.word == "(" else [queue(src)]
    if len(queues) > 2:
        raise src.error("a rule takes at most two queues")
    return tuple(queues)


def _priorities(src: Cursor) -> tuple[int, int]:
    if src.word != "(":
        only = src.number("prio", 7)
        return only, only
    found = src.parentheses(lambda src: src.number("prio", 7))
    if len(found) != 2:
        raise src.error("`prio (...)` takes two priorities")
    return found[0], found[1]


_SETS = {
    "prio": _once_only("set_prio", _priorities),
    "queue": _once_only("queues", _queues),
    "tos": _once_only("set_tos", values.tos),
    "delay": _once_only("delay", lambda src: src.number("delay", 65535)),
}


def _set(src: Cursor, draft: Draft, start: int) -> None:
    def item(src: Cursor) -> None:
        first = src.index
        _SETS[src.choose(_SETS, "something to set")](src, draft, first)

    if src.word == "(":
        src.parentheses(item)
    else:
        item(src)


def _translation(src: Cursor, draft: Draft, start: int) -> None:
    word = src.words[start]
    src.mostly_modern()
    role = "rdr" if word == "rdr-to" else "nat"
    draft.targets[role] = target = pools.target(src, role)
    draft.mark(src, role, start)
    if word == "binat-to":
        draft.binat = True
        target.switches |= {"static-port"}


def _af_to(src: Cursor, draft: Draft, start: int) -> None:
    src.mostly_modern()
    draft.fields["af_to"] = Family[src.choose(("inet", "inet6"), "an address family").upper()]
    src.expect("from")
    draft.targets["nat"] = pools.target(src, "nat")
    if src.accept("to"):
        draft.targets["rdr"] = pools.target(src, "rdr")
    for role in ("nat", "rdr"):
        draft.mark(src, role, start)
        for host in draft.targets[role].hosts if role in draft.targets else ():
            # An interface's name stands for those of its addresses that fit.
            named = isinstance(host.address, Prefix) and host.address.origin
            if host.family not in (None, draft.fields["af_to"]) and not named:
                raise src.error("the addresses after `af-to` must be of the family that it names")


def _route(src: Cursor, draft: Draft, start: int) -> None:
    src.modern_only(f"`{src.words[start]}` after the addresses")
    draft.route_kind = RouteKind(src.words[start])
    draft.targets["route"] = pools.target(src, "route")
    draft.mark(src, "route", start)


def _divert_address(src: Cursor, family: Family | None) -> Prefix:
    hosts = values.host(src)
    # As for a translation rule, the family does not turn on whose order lo0 has.
    for host in sorted(hosts, key=lambda host: host.family or 0) if src.context.freebsd else hosts:
        address = host.address
        if (
            isinstance(address, Prefix)
            and address.length == address.family.bits
            and family in (None, address.family)
        ):
            return address
    raise src.error("`divert-to` needs a single address of the rule's family")


def _divert(src: Cursor, draft: Draft, start: int) -> None:
    kind, address, port = DivertKind(src.words[start]), None, None
    at_port = src.word.isdigit() or src.word in src.context.names.services
    if kind is DivertKind.TO and at_port and src.peek() not in ("port", "/"):
        cause = "this diverts to a TCP or UDP port of the loopback address: there are no divert sockets"
        src.context.warn(src.position(start, src.index), cause)
    elif kind is not DivertKind.REPLY:
        if kind is DivertKind.TO:
            address = _divert_address(src, draft.family)
            draft.family = address.family
        src.expect("port")
    if kind is not DivertKind.REPLY:
        port = values.single_port(src)
        if not port:
            raise src.error("packets cannot be diverted to port 0")
    draft.put(src, "divert", Divert(kind, address, port), start)
    wrong = {DivertKind.TO: Direction.OUT, DivertKind.REPLY: Direction.IN}.get(kind)
    if wrong and wrong == draft.fields.get("direction"):
        raise src.error(f"`{kind.value}` cannot be used on an {wrong.value}bound rule", None, start)


_READERS: dict[str, Reader] = {
    "flags": _once_only("flags", values.flags),
    # As in pf, `tos 0` is no condition at all.
    "tos": _once_only("tos", lambda src: values.tos(src) or None),
    "prio": _once_only("prio", lambda src: src.number("prio", 7)),
    "probability": _once_only("probability", values.probability),
    "max-pkt-rate": _once_only("max_pkt_rate", lambda src: values.rate(src, "max-pkt-rate")),
    "queue": _SETS["queue"],
    "set-tos": _SETS["tos"],
    "tag": lambda src, draft, start: parts.tag(src, draft),
    "tagged": lambda src, draft, start: parts.tagged(src, draft),
    "rtable": lambda src, draft, start: parts.rtable(src, draft),
    "!": _negated,
    "received-on": _received_on,
    "label": _label,
    "scrub": _scrub,
    "set": _set,
    "af-to": _af_to,
    "map-e-portset": lambda src, draft, start: parts.port_set(src, draft),
    **dict.fromkeys(("fragment", "allow-opts", "once"), _switch),
    **dict.fromkeys(("user", "group"), _accounts),
    **dict.fromkeys(("icmp-type", "icmp6-type"), _icmp),
    **dict.fromkeys(("no", "keep", "modulate", "synproxy"), _state),
    **dict.fromkeys(("nat-to", "rdr-to", "binat-to"), _translation),
    **dict.fromkeys(("route-to", "reply-to", "dup-to"), _route),
    **dict.fromkeys(("divert-to", "divert-reply", "divert-packet"), _divert),
    **dict.fromkeys(("dnpipe", "dnqueue", "ridentifier", "max-pkt-size"), _freebsd_number),
}
