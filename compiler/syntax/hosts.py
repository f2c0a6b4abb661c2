"""From a word to addresses: literals, interfaces with their modifiers, and host names."""

import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass, replace

from p4pf.compiler.addresses import Address, Dynamic, Family, Prefix, Special
from p4pf.compiler.diagnostics import did_you_mean
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Interface, Modifier, Network, is_scoped

_MODES: tuple[Modifier, ...] = ("network", "broadcast", "peer")
_INET, _INET6 = (Family.INET, socket.AF_INET), (Family.INET6, socket.AF_INET6)
_DOTTED = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){0,3}")
_HOST_NAME = re.compile(r"(?=.*[A-Za-z])[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}")
_LIKE_IPV6 = re.compile(r"[0-9A-Fa-f]{0,4}:[0-9A-Fa-f]*:.*")
_FOLLOWED = re.compile(r"([A-Za-z][^/@%]*)(?:/([0-9]{1,3}))?")
_DEVICE = re.compile(
    r"(?:eth|en[opsx]|wl[a-z]*|wwan|ppp|wg|tun|tap|br|virbr|docker|bond|vlan)[0-9][0-9a-z]*(?:\.[0-9]+)?"
)
_INTERFACE_NAME = re.compile(r"[A-Za-z][\w-]*(?:\.[0-9]+)?", re.ASCII)


@dataclass(eq=False)
class HostError(Exception):
    cause: str
    suggestion: str | None = None


@dataclass(slots=True)
class Host:
    """One item of an address list."""

    address: Address = Special.ANY
    family: Family | None = None
    negated: bool = False
    scope: str | None = None
    """The interface that a link-local address belongs to."""
    weight: int | None = None
    interface: str | None = None
    """From `address@interface`."""


def parse_ip(text: str, partial: bool = False) -> tuple[Family, int] | None:
    """A literal address. With `partial`, as before a prefix length, `10.1` stands for 10.1.0.0."""
    family, code = _INET6 if ":" in text else _INET
    try:
        return family, int.from_bytes(socket.inet_pton(code, text))
    except (OSError, ValueError):
        if not _DOTTED.fullmatch(text):
            return None
    octets = [int(part) for part in text.split(".")]
    if max(octets) > 255 or (len(octets) < 4 and not partial):
        return None
    return Family.INET, int.from_bytes(bytes(octets).ljust(4, b"\0"))


def masked(family: Family, value: int, length: int | None) -> Prefix:
    """A length too great for the family is kept: it is an error only if the address comes to be used."""
    if length is None:
        return Prefix(family, value, family.bits)
    spare = family.bits - length
    return Prefix(family, value >> spare << spare if spare > 0 else value, length)


def split_modifiers(text: str) -> tuple[str, tuple[str, ...]]:
    name, *given = text.split(":")
    for modifier in given:
        if modifier not in (*_MODES, "0"):
            hint = did_you_mean(modifier, _MODES) or "the modifiers are :network, :broadcast, :peer and :0"
            raise HostError(f"unknown interface modifier `:{modifier}`", hint)
    if sum(mode in given for mode in _MODES) > 1:
        raise HostError("only one of :network, :broadcast and :peer can be given")
    return name, tuple(modifier for modifier in (*_MODES, "0") if modifier in given)


class Hosts:
    """Without a network this only surveys: every name that could be an interface is taken for one."""

    def __init__(self, network: Network | None, inputs: Inputs, loopback6_first: bool = True) -> None:
        self.network = network
        self.surveying = network is None
        self.follows = network is not None and network.per_link
        self._inputs = inputs
        self.loopback6_first = loopback6_first
        """FreeBSD and modern OpenBSD give a loopback interface its IPv6 addresses first, and list them so."""
        self.asked = 0
        """How often an answer came from outside the network, or told the inputs something."""
        self._known: dict[object, list[tuple[Prefix, str | None]]] = {}

    def lookup(self, text: str) -> list[Host]:
        """The addresses of `word`, `word/length` or `word@interface`; never none."""
        text, _, via = text.partition("@")
        word, slash, digits = text.partition("/")
        if slash and not (digits.isascii() and digits.isdigit() and len(digits) < 4 and int(digits) <= 128):
            raise HostError(f"`/{digits[:64]}` is not a prefix length", "write the number of bits, as in /24")
        length = int(digits) if slash else None
        hosts = self._literal(word, length) or self._named(word, length)
        if via:
            for host in hosts:
                host.interface = via
        return hosts

    def followed(self, text: str) -> Dynamic | None:
        """Where the firewall follows its host, the interface that a word names, as if in parentheses.

        Rules are loaded before there are addresses or devices, so a device's usual name is enough.
        """
        found = _FOLLOWED.fullmatch(text) if self.follows else None
        if found is None or _LIKE_IPV6.fullmatch(text) or self.network is None:
            return None
        name, modifiers = split_modifiers(found[1])
        length = int(found[2] or 128)
        if name in ("lo", "lo0") and self.network.addresses_of(name):
            return None
        is_device = set(modifiers) - {"0"} or (
            _DEVICE.fullmatch(name) and not self._inputs.in_hosts_file(name)
        )
        if length > 128 or not (self.network.knows(name) or is_device):
            return None
        return Dynamic(name, modifiers, None if length == 128 else length)

    def for_now(self, followed: Dynamic) -> list[Host]:
        """Its addresses, where it can't stand itself. The file is read again when they change."""
        self._inputs.copies_addresses = True
        self.asked += 1
        return self.interface_addresses(followed.name, followed.modifiers, followed.length)

    def interface_addresses(self, name: str, modifiers: tuple[str, ...], length: int | None) -> list[Host]:
        if self.network is None:
            return [Host(Prefix(family, 1, family.bits), family) for family in Family]
        key = name, modifiers, length, self.loopback6_first
        if key not in self._known:
            self._known[key] = list(self._select(self.network, *key))
        return [Host(address, address.family, scope=scope) for address, scope in self._known[key]]

    def _select(
        self, network: Network, name: str, modifiers: tuple[str, ...], length: int | None, six_first: bool
    ) -> Iterator[tuple[Prefix, str | None]]:
        mode = next((mode for mode in _MODES if mode in modifiers), None)
        for interface in network.members(name):
            prefixes = list(interface.select(mode, no_alias="0" in modifiers))
            if six_first and is_loopback(interface):
                prefixes.sort(key=lambda prefix: -prefix.version)
            for prefix in prefixes:
                family, first = Family(prefix.version), prefix.network_address
                address = masked(family, int(first), prefix.prefixlen if length is None else length)
                address = replace(address, origin=":".join((name, *modifiers)))
                yield address, interface.name if is_scoped(first) else None

    def could_be_interface(self, name: str) -> bool:
        return bool(len(name) < 16 and _INTERFACE_NAME.fullmatch(name)) and not self._inputs.in_hosts_file(
            name
        )

    def _literal(self, word: str, length: int | None) -> list[Host]:
        text, _, scope = word.partition("%")
        found = parse_ip(text, partial=length is not None)
        if found is None:
            return []
        family, value = found
        if length is not None and length > family.bits:
            raise HostError(f"/{length} is too long for an IPv4 address")
        if scope and (family is Family.INET or (self.network and not self.network.interface(scope))):
            raise HostError(f"`%{scope}` must follow an IPv6 address and name an interface")
        return [Host(masked(family, value, length), family, scope=scope or None)]

    def _named(self, word: str, length: int | None) -> list[Host]:
        if not _HOST_NAME.fullmatch(word.partition(":")[0]) or _LIKE_IPV6.fullmatch(word):
            hint = "a range has spaces: first - last" if re.fullmatch(r"[0-9.]+-[0-9.]+", word) else None
            raise HostError(f"`{word[:64]}` is not an address", hint)
        name, modifiers = split_modifiers(word)
        if length is not None and ("network" in modifiers or "broadcast" in modifiers):
            raise HostError(f"`{word}` cannot take a prefix length")
        if self.network is None or self.network.knows(name):
            hosts = self.interface_addresses(name, modifiers, length)
            if not hosts:
                raise HostError(f"`{word}` has no address", f"give it one in net.toml, or write ({word})")
            return hosts
        hosts = self._resolved(name, bool(modifiers), length) if modifiers in ((), ("0",)) else []
        if not hosts:
            known = [*(each.name for each in self.network.interfaces), *self.network.groups, "any", "self"]
            cause = f"`{name}` is neither an interface or group in {self.network.source} nor a known host"
            raise HostError(cause, did_you_mean(name, known))
        return hosts

    def _resolved(self, name: str, first_only: bool, length: int | None) -> list[Host]:
        self.asked += 1
        hosts: list[Host] = []
        for text in self._inputs.resolve(name):
            found = parse_ip(text.partition("%")[0])
            if found and not (first_only and any(host.family is found[0] for host in hosts)):
                hosts.append(Host(masked(*found, length), found[0]))
        return hosts


def is_loopback(interface: Interface) -> bool:
    return "lo" in interface.groups or re.fullmatch(r"lo[0-9]+", interface.name) is not None
