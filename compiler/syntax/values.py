"""The values that rules are made of: addresses, ports, protocols, ICMP types, flags and ids."""

import re
from collections.abc import Mapping

from p4pf.compiler import limits, names
from p4pf.compiler.addresses import (
    AddressRange,
    Dynamic,
    Family,
    Operator,
    PortMatch,
    Prefix,
    RouteLabel,
    Special,
    TableRef,
)
from p4pf.compiler.rules import IdMatch, InterfaceMatch, Log, Rate, TcpFlags, probability_of
from p4pf.compiler.syntax.cursor import UINT_MAX, Cursor
from p4pf.compiler.syntax.hosts import Host, HostError, split_modifiers
from p4pf.compiler.syntax.lexer import LimitReached

_UNARY = {text: Operator(text) for text in ("=", "!=", "<", "<=", ">", ">=")}
_BINARY = {"><": Operator.INSIDE, "<>": Operator.OUTSIDE}
_FAMILIES = {"inet": Family.INET, "inet6": Family.INET6}
_C_INTEGER = re.compile(r"0[xX][0-9A-Fa-f]{1,16}|[0-9]{1,20}")
_FRACTION = re.compile(r"([0-9]{1,20}\.?[0-9]{0,40}|\.[0-9]{1,40})(.*)")


def integer(text: str) -> int | None:
    """Decimal or hexadecimal."""
    if not _C_INTEGER.fullmatch(text):
        return None
    return int(text, 16 if text[1:2] in ("x", "X") else 10)


def quantity(text: str) -> tuple[float, str] | None:
    """A number and the unit after it."""
    match = _FRACTION.fullmatch(text)
    return (float(match[1]), match[2]) if match else None


def named_number(src: Cursor, text: str, what: str, known: Mapping[str, int], high: int = 255) -> int:
    number = int(text) if len(text) < 10 and text.isdigit() and text.isascii() else integer(text)
    number = known.get(text) if number is None else number
    if number is None and not re.fullmatch("-?[0-9]+", text):
        raise src.unknown(what, text, known)
    if number is None or number > high:
        raise src.error(f"{what} {text[:64]} is not from 0 to {high}")
    return number


def _accept_modern(src: Cursor, word: str) -> bool:
    """A word that takes a number, and that the classic dialect does not reserve."""
    if not ((src.modern or src.peek().isdigit()) and src.accept(word)):
        return False
    src.modern_only(f"`{word}`")
    return True


# Interfaces.


def family(src: Cursor) -> Family | None:
    return _FAMILIES[src.advance()] if src.word in _FAMILIES else None


def interface(src: Cursor) -> InterfaceMatch | tuple[int, bool]:
    """An interface or, as a pair, a routing domain and whether it is negated."""
    negated = src.accept("!")
    if _accept_modern(src, "rdomain"):
        return src.number("a routing domain", 255), negated
    return InterfaceMatch("any" if src.accept("any") else src.interface_name(), negated)


def interfaces(src: Cursor) -> list[InterfaceMatch | tuple[int, bool]]:
    return src.one_or_list(interface) if src.accept("on") else []


def plain_interfaces(src: Cursor, what: str, *, negatable: bool = False) -> list[InterfaceMatch]:
    found = interfaces(src)
    plain = [each for each in found if isinstance(each, InterfaceMatch) and (negatable or not each.negated)]
    if len(plain) < len(found):
        raise src.error(f"{what} takes only plain interface names")
    return plain


# Addresses.


def host(src: Cursor, *, changing: bool = False, table: bool = False) -> list[Host]:
    """One written address, which a name may turn into several. `changing`: `(name)` would do here."""
    if src.word == "<":
        return [Host(TableRef(src.table_name()))]
    if src.accept("route"):
        return [Host(RouteLabel(src.name("a route label", 31)))]
    try:
        return [_dynamic(src)] if src.word == "(" else _static(src, changing, table)
    except HostError as error:
        raise src.error(error.cause, error.suggestion) from None


def _dynamic(src: Cursor) -> Host:
    src.expect("(")
    text = src.value("an interface name")
    if not text[:1].isalpha():
        raise HostError(f"`{text[:64]}` is not an interface name", "only an interface goes in parentheses")
    name, modifiers = split_modifiers(text)
    src.note_interface(name, "dynamic", modifiers)
    src.expect(")")
    length = src.number("a prefix length", 128) if src.accept("/") else None
    return Host(Dynamic(name, modifiers, None if length == 128 else length))


def _static(src: Cursor, changing: bool, table: bool) -> list[Host]:
    hosts = src.context.hosts
    text = src.value("an address")
    if hosts.surveying:
        _survey(src, text)
    if src.accept("/"):
        text += "/" + src.value("a prefix length")
    if (followed := hosts.followed(text)) is None:
        found = hosts.lookup(text)
    elif changing and src.word != "-" and not {"binat", "binat-to"}.intersection(src.words):
        return [Host(followed)]
    elif not (found := hosts.for_now(followed)) and not table:
        raise HostError(f"`{text}` has no address yet", f"write ({followed.name}:0)")
    if len(found) > 1:
        src.context.spend("addresses from interface and host names", len(found), src.position(src.index - 1))
    if not src.accept("-"):
        return found
    ends = [each.address for each in found + hosts.lookup(src.value("the end of the range"))]
    match ends:
        case [Prefix() as first, Prefix() as last] if first.length == last.length == first.family.bits:
            if first.family is last.family:
                if first.value > last.value:
                    raise HostError("an address range must run from low to high")
                return [Host(AddressRange(first.family, first.value, last.value), first.family)]
    raise HostError("a range needs two single addresses of one family")


def _survey(src: Cursor, text: str) -> None:
    name, *modifiers = text.split(":")
    if "%" in text:
        src.note_interface(text.partition("%")[2], "on")
    elif set(modifiers) <= {"network", "broadcast", "peer", "0"} and src.context.hosts.could_be_interface(
        name
    ):
        src.note_interface(name, "address", split_modifiers(text)[1])


def negatable_host(src: Cursor, table: bool = False) -> list[Host]:
    negated = src.accept("!")
    if negated and src.word == "{":
        raise src.error("a list cannot be negated", "put the addresses in a table, and negate that")
    if src.word in ("any", "no-route", "urpf-failed"):
        return [Host(Special(src.advance()), negated=negated)]
    hosts = host(src, changing=not table, table=table)
    if negated:
        for each in hosts:
            each.negated = True
    return hosts


def weighted(src: Cursor, hosts: list[Host]) -> list[Host]:
    if _accept_modern(src, "weight"):
        weight = src.number("a weight", 65535, 1)
        for each in hosts:
            each.weight = weight
    return hosts


def host_list(src: Cursor, depth: int = 0, *, table: bool = False) -> list[Host]:
    """Lists may nest, since a macro that holds one may stand in another."""
    if src.word != "{":
        return weighted(src, negatable_host(src, table)) if table else negatable_host(src)
    if depth >= limits.LIST_DEPTH:
        raise LimitReached(src.position(src.index), f"lists nest more than {limits.LIST_DEPTH} deep")
    items = src.braces(lambda src: host_list(src, depth + 1, table=table), empty=table and not depth)
    hosts = [each for item in items for each in item]
    if not table and any(each.address is Special.ANY and not each.negated for each in hosts):
        return [Host()]
    return hosts


# Ports and ids.


def port_number(src: Cursor, text: str) -> int:
    return named_number(src, text, "port", src.context.names.services, 65535)


def port_range(src: Cursor) -> tuple[int, int | None]:
    low, colon, high = src.value("a port").partition(":")
    first = port_number(src, low)
    last = port_number(src, high) if colon else first
    return first, None if last == first else last


def single_port(src: Cursor) -> int:
    low, high = port_range(src)
    if high is not None:
        raise src.error("a range with `:` cannot be used here")
    return low


def port(src: Cursor) -> PortMatch:
    if src.word in _UNARY:
        return PortMatch(_UNARY[src.advance()], single_port(src))
    low, high = port_range(src)
    if high is None and src.word not in _BINARY:
        return PortMatch(_UNARY["="], low)
    operator = Operator.RANGE
    if src.word in _BINARY:
        if high is not None:
            raise src.error("a range with `:` cannot be used here")
        operator, high = _BINARY[src.advance()], single_port(src)
    _check_order(src, "a port range", operator, low, high)
    return PortMatch(operator, low, high)


def _check_order(src: Cursor, what: str, operator: Operator, low: object, high: object) -> None:
    if isinstance(low, int) and isinstance(high, int) and low + (operator is Operator.INSIDE) > high:
        raise src.error(f"{what} must run from low to high")


def account(src: Cursor, known: Mapping[str, int]) -> IdMatch:
    def one(text: str) -> int | str:
        if re.fullmatch("-?[0-9]+", text):
            return named_number(src, text, "id", {}, UINT_MAX - 1)
        if not re.fullmatch(r"[\w.$-]{1,32}", text):
            raise src.error(f"`{text[:64]}` is not a user or group name")
        return known.get(text, text)

    operator = _UNARY[src.advance()] if src.word in _UNARY else None
    text = src.value("a name or an id")
    if operator:
        match = IdMatch(operator, one(text))
    elif src.word in _BINARY:
        match = IdMatch(_BINARY[src.advance()], one(text), one(src.value("a name or an id")))
    elif ":" in text:
        match = IdMatch(Operator.RANGE, one(text.partition(":")[0]), one(text.partition(":")[2]))
    else:
        match = IdMatch(Operator.EQ, one(text))
    if "unknown" in (match.low, match.high) and match.operator not in (Operator.EQ, Operator.NE):
        raise src.error("`unknown` can be compared only with = and !=")
    _check_order(src, "a range of ids", match.operator, match.low, match.high)
    return match


# Header fields.


def protocol(src: Cursor) -> int:
    text = src.advance() if src.word == "skip" else src.value("a protocol")
    number = named_number(src, text.lower(), "protocol", src.context.names.protocols)
    if number == 0:
        raise src.error("protocol 0 cannot be matched", "leave out `proto` to match every protocol")
    return number


def icmp_code(src: Cursor, of: Family, icmp_type: int) -> int:
    known = names.ICMP_CODES.get((of, icmp_type), {})
    return named_number(src, src.value("an ICMP code"), "ICMP code", known)


def icmp(src: Cursor, of: Family) -> tuple[Family, int, int | None]:
    text = src.advance() if src.word == "skip" else src.value("an ICMP type")
    icmp_type = named_number(src, text, "ICMP type", names.ICMP_TYPES[of])
    return of, icmp_type, icmp_code(src, of, icmp_type) if src.accept("code") else None


def flags(src: Cursor) -> TcpFlags | None:
    def letters() -> int:
        text = src.value("TCP flags")
        if not text or not set(text) <= set(names.TCP_FLAGS):
            raise src.error(f"`{text[:64]}` is not a set of TCP flags", f"the letters are {names.TCP_FLAGS}")
        return sum(1 << names.TCP_FLAGS.index(letter) for letter in set(text))

    if src.accept("any"):
        return None
    value = 0 if src.word == "/" else letters()
    if not src.accept("/"):
        raise src.error("flags need a mask", "write the flags to look at after a slash, as in S/SA")
    mask = letters()
    if value & ~mask:
        raise src.error("these flags can never match: some are outside the mask")
    return TcpFlags(value, mask)


def tos(src: Cursor) -> int:
    return named_number(src, src.value("a type of service").lower(), "type of service", names.TOS)


def probability(src: Cursor) -> int:
    amount, unit = quantity(src.value("a probability")) or (-1, "")
    fraction = amount * 0.01 if unit == "%" else amount
    if unit not in ("", "%") or not 0 <= fraction <= 1:
        raise src.error("a probability is from 0 to 1, or from 0% to 100%")
    return probability_of(fraction)


def rate(src: Cursor, what: str) -> Rate:
    count = src.number(what, UINT_MAX // 1000, 1)
    src.expect("/")
    return Rate(count, src.number(f"the seconds of {what}", low=1))


def log(src: Cursor) -> Log:
    """What follows the word `log`."""

    def option(src: Cursor) -> str:
        if not src.accept("to"):
            choices = ("all", "matches", "user")
            return src.choose(choices if src.modern else (*choices, "group"), "`to` or a log option")
        match = re.fullmatch("pflog([0-9]{1,3})", src.name("a log interface"))
        if not match or int(match[1]) > 255:
            raise src.error("a log interface is one of pflog0 to pflog255")
        return f"pflog{int(match[1])}"

    options = src.parentheses(option) if src.word == "(" else []
    device = next((each for each in reversed(options) if each.startswith("pflog")), "pflog0")
    return Log("all" in options, "matches" in options, "user" in options or "group" in options, device)
