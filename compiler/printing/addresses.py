"""Addresses, ports and pools as pfctl prints them."""

import re

from p4pf.compiler import keywords, names
from p4pf.compiler.addresses import (
    Address,
    AddressRange,
    Dynamic,
    Endpoint,
    Operator,
    PortMatch,
    Prefix,
    RouteLabel,
    Special,
    TableEntry,
    TableRef,
    format_ip,
)
from p4pf.compiler.rules import Dialect, IdMatch, Pool, PoolAddress, PoolType

NAT_PORTS = (50001, 65535)
_BARE_WORD = re.compile(r"[\w:][\w$%&*+.:;?@^|~-]*", re.ASCII)


def format_string(text: str) -> str:
    # Between double quotes, a backslash that stands alone before one would be taken for its escape.
    quote = "'" if '\\"' in text.replace("\\\\", "") else '"'
    return quote + text.replace(quote, "\\" + quote) + quote


def format_word(text: str, reserved: frozenset[str] = keywords.ALL) -> str:
    """Bare, as pfctl prints a name, unless it would then not read back."""
    bare = _BARE_WORD.fullmatch(text) and not text.isdigit() and text not in reserved
    return text if bare else format_string(text)


def format_address(address: Address) -> str:
    match address:
        case Prefix():
            return str(address) if address.length else "any"
        case Special():
            return address.value
        case TableRef(name):
            return f"<{name}>"
        case Dynamic(name, modifiers, length):
            return f"({':'.join((name, *modifiers))})" + ("" if length is None else f"/{length}")
        case AddressRange(family, first, last):
            return f"{format_ip(family, first)} - {format_ip(family, last)}"
        case RouteLabel(label):
            return f"route {format_string(label)}"


def format_table_entry(entry: TableEntry) -> str:
    """As a table file holds it, such as `!10.0.0.0/8` or `10.0.0.1 weight 5`."""
    text = f"{'!' if entry.negated else ''}{entry.prefix}"
    if entry.interface:
        text += f"@{entry.interface}"
    return text if entry.weight is None else f"{text} weight {entry.weight}"


def format_comparison(match: PortMatch | IdMatch) -> str:
    if match.operator is Operator.RANGE:
        return format_word(f"{match.low}:{match.high}")
    low, high = (format_word(each) if isinstance(each, str) else each for each in (match.low, match.high))
    return f"{match.operator.value} {low}" if high is None else f"{low} {match.operator.value} {high}"


def format_endpoint(endpoint: Endpoint, protocol: int | None, port_names: bool) -> str:
    text = ("! " if endpoint.negated else "") + format_address(endpoint.address)
    port = endpoint.port
    if port is None:
        return text
    if port_names and port.operator in (Operator.EQ, Operator.NE):
        return f"{text} port {port.operator.value} {port.name or names.service_name(port.low, protocol)}"
    return f"{text} port {format_comparison(port)}"


def format_pool(pool: Pool, dialect: Dialect, *, nat: bool = False, echo: bool = False) -> str:
    """With `echo`, as `pfctl -nv` has it, which leaves out some of what it takes to load the pool again."""
    parts = [format_pool_addresses(pool, dialect, echo=echo)]
    if pool.ports and not (nat and pool.ports == NAT_PORTS and not pool.ports_reversed):
        first, last = reversed(pool.ports) if pool.ports_reversed else pool.ports
        parts.append(f"port {first}" if first == last else f"port {first}:{last}")
    if pool.type and not (echo and pool.maps_prefix):
        parts.append(pool.type.value)
    if pool.type is PoolType.SOURCE_HASH and pool.key:
        parts.append(f"0x{pool.key.hex()}")
    if pool.sticky:
        parts.append("sticky-address")
    if pool.static_port:
        parts.append("static-port")
    if pool.endpoint_independent:
        parts.append("endpoint-independent")
    return " ".join(parts)


def format_pool_addresses(pool: Pool, dialect: Dialect, *, echo: bool = False) -> str:
    if pool.table and echo:
        return f"<{pool.table}>"
    items = [
        format_pool_address(item, dialect) + (f" weight {item.weight}" if item.weight and not echo else "")
        for item in pool.addresses
    ]
    return items[0] if len(items) == 1 else f"{{ {', '.join(items)} }}"


def format_pool_address(item: PoolAddress, dialect: Dialect) -> str:
    if item.address is None:
        return item.interface or ""
    # A pool takes no `any`.
    text = str(item.address) if isinstance(item.address, Prefix) else format_address(item.address)
    if item.interface is None:
        return text
    return f"{text}@{item.interface}" if dialect is Dialect.MODERN else f"({item.interface} {text})"
