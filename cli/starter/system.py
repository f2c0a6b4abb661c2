"""Reads OpenBSD's hostname.* and mygate, and FreeBSD's rc.conf. Nothing in them is run."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

from p4pf.cli.starter.draft import DEFAULT_ROUTES, Draft, DraftInterface
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import MAX_RTABLE, Address
from p4pf.compiler.network_values import (
    parse_address,
    parse_interface_address,
    parse_mac,
    parse_name,
    parse_prefix,
)
from p4pf.compiler.text import check_line_ends

_FAMILIES = {"inet": 4, "inet6": 6}
_LEASES = {"dhcp": 4, "syncdhcp": 4, "nosyncdhcp": 4, "rtsol": 6, "accept_rtadv": 6}
_MASK = re.compile(r"0x[0-9a-fA-F]{8}|255\.[\d.]+")
_RC_SUFFIX = re.compile(r"_(alias\d+|aliases|ipv6)$")


def read_system(root: Path) -> Draft:
    draft = Draft()
    for path in sorted((root / "etc").glob("hostname.*")):
        name = path.name.removeprefix("hostname.")
        # Editors' backups, such as hostname.em0.orig, name no interface.
        if re.fullmatch(r"[a-z]{1,12}\d{1,3}", name):
            _read_hostname(draft, name, path)
    for line in _lines(draft, root / "etc/mygate"):
        with _noting(draft, "mygate", line):
            _add_route(draft, ["default", line])
    settings: dict[str, str] = {}
    for name in ("rc.conf", "rc.conf.local"):
        _read_assignments(draft, root / "etc" / name, settings)
    _apply_rc(draft, settings)
    return draft


@contextlib.contextmanager
def _noting(draft: Draft, file: str, line: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        # Only the first word: the rest of a line may hold a password.
        draft.notes.append(f"{file}: skipped the rest of `{line.split()[0]} ...`: {error}")


def _text(draft: Draft, path: Path) -> str:
    try:
        text = Inputs().read(str(path)).replace("\r\n", "\n")
        check_line_ends(text, str(path))
        return text.replace("\\\n", " ")
    except FileNotFoundError:
        return ""
    except OSError as error:
        draft.notes.append(f"{path.name}: cannot read it: {error.strerror}")
        return ""


def _lines(draft: Draft, path: Path) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in _text(draft, path).split("\n"))
    return [line for line in lines if line]


def _read_hostname(draft: Draft, name: str, path: Path) -> None:
    interface = draft.interface(name)
    interface.origin = path.name
    for line in _lines(draft, path):
        with _noting(draft, path.name, line):
            if route := re.match(r"!\s*(?:/sbin/)?route\s+((?:-\w+\s+|\d+\s+)*)add\s+(.*)", line):
                table = re.search(r"T\s*(\d+)", route[1])
                _add_route(draft, route[2].split(), table[1] if table else "0")
            elif not line.startswith("!"):
                _configure(interface, re.sub(r"\"[^\"]*\"|'[^']*'", "text", line).split())


def _configure(interface: DraftInterface, words: list[str]) -> None:
    """Applies the words of one ifconfig command. Those that do not matter to a firewall are passed over."""
    if words and re.fullmatch(r"\d+(\.\d+){3}(/\d+)?", words[0]):
        words = ["inet", *words]
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if word in _FAMILIES and rest:
            _add_address(interface, _FAMILIES[word], [each for each in rest if each != "alias"])
        elif word.lower() in _LEASES:
            interface.leased.add(_LEASES[word.lower()])
        elif rest:
            _set_option(interface, word, rest[0])


def _set_option(interface: DraftInterface, option: str, value: str) -> None:
    match option:
        case "group":
            interface.groups.append(parse_name(value))
        case "vnetid" | "vlan" if not interface.name.startswith(("svlan", "vxlan", "gre", "egre")):
            interface.vlan = _number(value, 1, 4094)
        case "parent" | "vlandev":
            interface.parent = parse_name(value)
        case "add" | "addm" if option == "addm" or interface.name.startswith(("bridge", "veb", "tpmr")):
            interface.members.append(parse_name(value))
        case "mtu":
            interface.mtu = _number(value, 1280, 9216)
        case "lladdr" | "ether" if value != "random":
            interface.mac = parse_mac(value)
        case "dest" if not value.startswith("0."):
            interface.peers.append(parse_address(value))


def _number(text: str, lowest: int, highest: int) -> int:
    if not text.isdecimal() or not lowest <= int(text) <= highest:
        raise ValueError(f"`{text}` is not a number from {lowest} to {highest}")
    return int(text)


def _add_address(interface: DraftInterface, version: int, words: list[str]) -> None:
    if not words or words[0] in ("autoconf", "0.0.0.0"):
        interface.leased.add(version)
        return
    address, *rest = words
    if not re.search(r"[.:]", address):
        return
    if "/" not in address:
        address = f"{address.partition('%')[0]}/{_prefix_length(version, rest)}"
    interface.addresses.append(parse_interface_address(address))
    if version == 4 and rest and re.fullmatch(r"[\d.]+", rest[0]) and not _MASK.fullmatch(rest[0]):
        interface.peers.append(parse_address(rest[0]))


def _prefix_length(version: int, words: list[str]) -> str:
    for keyword in ("netmask", "prefixlen"):
        if keyword in words:
            words = words[words.index(keyword) + 1 :]
    mask = words[0] if words else ""
    if version == 6:
        return mask if mask.isdecimal() else "64"
    if not _MASK.fullmatch(mask):
        return "24"
    return str(IPv4Address(int(mask, 16))) if mask.startswith("0x") else mask


def _add_route(draft: Draft, words: list[str], table: str = "0") -> None:
    if "-fib" in words[:-1]:
        at = words.index("-fib")
        words, table = words[:at] + words[at + 2 :], words[at + 1]
    if any(word in words for word in ("-reject", "-blackhole", "-iface", "-interface", "-ifp", "-netmask")):
        raise ValueError("only routes of the form `network/length gateway` are read")
    destination, gateway = [word for word in words if not word.startswith("-")][:2]
    address: Address = parse_address(gateway.partition("%")[0])
    prefix = DEFAULT_ROUTES[address.version] if destination == "default" else parse_prefix(destination)
    if prefix.version != address.version:
        raise ValueError(f"{prefix} needs an IPv{prefix.version} gateway")
    number = _number(table, 0, MAX_RTABLE)
    (draft.tables.setdefault(number, {}) if number else draft.routes).setdefault(prefix, gateway)


def _read_assignments(draft: Draft, path: Path, settings: dict[str, str]) -> None:
    assignment = r"""^\s*(\w+)=((?:"[^"]*"|'[^']*'|[^\s"'#\\])*)"""
    for name, quoted in re.findall(assignment, _text(draft, path), re.MULTILINE):
        with _noting(draft, path.name, name):
            value = "".join(shlex.split(quoted))
            settings[name] = re.sub(r"\$\{?(\w+)\}?", lambda use: settings.get(use[1], ""), value)[:4096]


def _apply_rc(draft: Draft, settings: dict[str, str]) -> None:
    names = _rc_names(draft, settings)
    for key, value in settings.items():
        with _noting(draft, "rc.conf", key):
            command = re.fullmatch(r"(?:ifconfig|create_args)_(\w+)", key)
            if command and not key.endswith(("_name", "_descr", "_DEFAULT")):
                name = _RC_SUFFIX.sub("", command[1])
                interface = draft.interface(parse_name(names.get(name, name)))
                interface.origin = "rc.conf"
                _configure(interface, value.split())
                interface.parent = interface.parent and names.get(interface.parent, interface.parent)
                interface.members = [names.get(each, each) for each in interface.members]
            elif key in ("defaultrouter", "ipv6_defaultrouter") and value not in ("", "NO"):
                _add_route(draft, ["default", value])
            elif key in ("static_routes", "ipv6_static_routes"):
                for label in value.split():
                    route = settings.get(key.replace("static_routes", f"route_{label.partition(':')[0]}"), "")
                    _add_route(draft, route.split())


def _rc_names(draft: Draft, settings: dict[str, str]) -> dict[str, str]:
    """Adds the VLANs, and maps each name as a shell variable spells it to the interface's own."""
    renames = ((re.fullmatch(r"ifconfig_(\w+)_name", key), value) for key, value in settings.items())
    names = {match[1]: value for match, value in renames if match}
    for key, value in settings.items():
        for child in value.split() if key.startswith("vlans_") else ():
            with _noting(draft, "rc.conf", key):
                parent = parse_name(names.get(key[6:], key[6:]))
                name = f"{parent}.{child}" if child.isdecimal() else child
                name = names.setdefault(name.replace(".", "_"), name)
                vlan = draft.interface(parse_name(name))
                vlan.parent, vlan.origin = parent, "rc.conf"
                vlan.vlan = _number(child, 1, 4094) if child.isdecimal() else None
    return names
