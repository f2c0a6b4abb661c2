"""FreeBSD's `ether` rules, and the head of an `ether anchor`."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from p4pf.compiler.addresses import ANYWHERE, Dynamic, Endpoint, Family, Prefix, Special, TableRef
from p4pf.compiler.frames import ETHER_TYPES, MAC_BITS, WHOLE_MAC, EtherMatch, MacMatch
from p4pf.compiler.rules import Action, Rule
from p4pf.compiler.syntax import draft as parts
from p4pf.compiler.syntax import filter_options, pools, values
from p4pf.compiler.syntax.context import EXPANSIONS
from p4pf.compiler.syntax.cursor import Cursor
from p4pf.compiler.syntax.draft import Draft
from p4pf.compiler.syntax.hosts import Host
from p4pf.compiler.syntax.lexer import END

_MAC = re.compile(r"[0-9A-Fa-f]{1,2}(?::[0-9A-Fa-f]{1,2}){5}")
_OPTIONS = ("queue", "label", "ridentifier", "tag", "tagged", "!", "dnpipe", "dnqueue")
_FAMILIES = {number: family for family, number in ETHER_TYPES.items()}
_ORDER = "the order is: action, in or out, quick, on, proto, from, to, l3, options"


def rule(src: Cursor) -> None:
    """What follows the word `ether`."""
    passes = src.choose(("pass", "block", "anchor"), "an action") == "pass"
    if not passes and src.word.startswith("return"):
        raise src.error("an `ether` rule drops a frame, and sends no answer", None, src.index)
    if not passes:
        src.accept("drop")
    draft = head(src, Action.ETHER_PASS if passes else Action.ETHER_BLOCK)
    filter_options.read(src, draft, only=_OPTIONS)
    if len(draft.fields.get("queues", ())) > 1:
        raise src.rule_error("an `ether` rule takes one queue", draft.words["queues"])
    if "received_on" in draft.words:
        raise src.rule_error("an `ether` rule cannot test `received-on`", draft.words["received_on"])
    finish(src)
    src.enter("ether rules")
    expand(src, draft)


def finish(src: Cursor) -> None:
    if src.word != END:
        raise src.error(src.unexpected(None).diagnostic.cause, _ORDER, src.index)


def head(src: Cursor, action: Action) -> Draft:
    """From the direction to the end of `l3`."""
    draft = Draft(action)
    parts.direction(src, draft)
    draft.fields["quick"] = src.accept("quick")
    draft.interfaces += values.plain_interfaces(src, "an `ether` rule", negatable=True)
    if src.word == "bridge-to":
        cause = "`bridge-to` is not supported: a frame leaves only by a route or a bridge"
        raise src.error(cause, "make both interfaces members of a bridge in net.toml", src.index)
    if src.accept("proto"):
        draft.protocols = src.one_or_list(_ether_type)
    if not src.accept("all"):
        draft.src_macs = src.one_or_list(_mac) if src.accept("from") else []
        draft.dst_macs = src.one_or_list(_mac) if src.accept("to") else []
    start = src.index
    if src.accept("l3"):
        parts.from_to(src, draft)
        plain = all(map(_is_plain, draft.src_hosts + draft.dst_hosts))
        if draft.src_ports or draft.dst_ports or draft.systems or not plain:
            cause = "`l3` takes only addresses, networks, interfaces and tables"
            raise src.rule_error(cause, (start, src.index - 1))
    return draft


def _is_plain(host: Host) -> bool:
    return not host.negated if _is_any(host) else isinstance(host.address, Prefix | TableRef | Dynamic)


def _is_any(host: Host) -> bool:
    return host.address is Special.ANY or (isinstance(host.address, Prefix) and not host.address.length)


def _ether_type(src: Cursor) -> int:
    text = src.value("an EtherType")
    if values.integer(text) is None:
        raise src.error(f"`{text[:64]}` is not an EtherType", "write its number, as in 0x0806 for ARP")
    if not (number := values.named_number(src, text, "EtherType", {}, 0xFFFF)):
        raise src.error("EtherType 0 cannot be matched", "leave out `proto` to match every frame")
    return number


def _mac(src: Cursor) -> MacMatch | None:
    def number(text: str) -> int:
        if not _MAC.fullmatch(text):
            hint = "write six bytes, as in 02:00:5e:00:53:01; IP addresses follow `l3`"
            raise src.error(f"`{text[:64]}` is not a MAC address", hint)
        return int.from_bytes(bytes(int(byte, 16) for byte in text.split(":")))

    if src.accept("any"):
        return None
    negated = src.accept("!")
    text, masked, given = src.value("a MAC address").partition("&")
    value, mask = number(text), number(given) if masked else WHOLE_MAC
    if not masked and src.accept("/"):
        mask ^= WHOLE_MAC >> src.number("the length of a MAC prefix", MAC_BITS)
    return MacMatch(value, mask, negated)


def expand(src: Cursor, draft: Draft) -> None:
    """Add a rule for each combination of the lists, in pfctl's order."""
    position, scope = src.position(0, src.index - 1), src.context.scope
    lists: list[Sequence[Any]] = [
        draft.interfaces or [None],
        draft.protocols or [None],
        draft.src_macs or [None],
        draft.dst_macs or [None],
        draft.src_hosts or [Host()],
        draft.dst_hosts or [Host()],
    ]
    src.context.spend(EXPANSIONS, math.prod(map(len, lists)), position)
    before = scope.count
    for interface, written, src_mac, dst_mac, source, target in itertools.product(*lists):
        types = _types(written, source, target)
        if len(types) > 1:
            src.context.spend(EXPANSIONS, 1, position)
        for number in types:
            ends = [_endpoint(src, host, _FAMILIES.get(number or 0)) for host in (source, target)]
            ether = EtherMatch(number, src_mac, dst_mac)
            fields = {"interface": interface, "src": ends[0], "dst": ends[1], "ether": ether}
            scope.extend((Rule(draft.action, position, **draft.fields, **fields),))
    if scope.count == before:
        raise src.rule_error("the rule can match nothing: its addresses and its EtherType differ in family")


def _types(written: int | None, *hosts: Host) -> list[int | None]:
    """Without `proto`, an address gives the EtherType. A table gives none."""
    families = {host.family for host in hosts if host.family}
    if len(families | ({_FAMILIES[written]} if written in _FAMILIES else set())) > 1:
        return []
    if written or not (families or any(isinstance(host.address, Dynamic) for host in hosts)):
        return [written]
    return [ETHER_TYPES[family] for family in families or Family]


def _endpoint(src: Cursor, host: Host, family: Family | None) -> Endpoint:
    address = pools.fit(host.address, family)
    if isinstance(address, Prefix) and address.length > address.family.bits:
        raise src.rule_error(f"/{address.length} is too long for an IPv4 address")
    return ANYWHERE if _is_any(host) else Endpoint(address, host.negated)
