"""A packet in a few words: `on lan tcp from 10.0.0.2 port 40000 to 203.0.113.7 port 80`."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from ipaddress import ip_address
from typing import NamedTuple

from p4pf.compiler import names
from p4pf.compiler.addresses import Family, format_ip
from p4pf.compiler.diagnostics import ConfigError, did_you_mean
from p4pf.compiler.evaluator import Descriptor
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.name_lists import NameLists
from p4pf.compiler.network import Address, Network, is_scoped
from p4pf.compiler.protocols import (
    EXTENSIONS,
    ICMP_ANSWERS,
    ICMP_ECHO,
    ICMP_ERRORS,
    ICMP_OF,
    LATER_FRAGMENT,
    SYN,
    TCP,
    UDP,
)
from p4pf.compiler.rules import Dialect, Direction
from p4pf.p4src.generated.layout import IFACE_SELF, FlowKind

CLIENT_PORT = 40000
_EXAMPLE = "for example: on lan tcp from 10.0.0.2 to 203.0.113.7 port 80"
_SWITCHES = ("in", "inet", "inet6", "fragment", "ip-options", "bridged", "routed")
_MACS = ("from-mac", "to-mac", "next-mac")
_KEYS = ("on", "proto", "from", "to", "flags", "icmp-type", "icmp6-type", "code", "tos", "via", *_MACS)
_MAC = re.compile(r"[0-9A-Fa-f]{1,2}(?::[0-9A-Fa-f]{1,2}){5}")
_WITH_PORT = re.compile(r"\[(.+)\]:([\w-]+)|([^:]+):([\w-]+)")
_error = partial(ConfigError.of_file, "packet")


class Framing(NamedTuple):
    """What is said of the frame around a packet. `framing` has the defaults."""

    src_mac: int | None = None
    dst_mac: int | None = None
    next_mac: int | None = None
    """That of the next hop, unless `[neighbors]` lists it."""
    crosses: bool | None = None
    """On a bridge's member: it is not for the bridge's own MAC address."""
    members: tuple[int, ...] = ()
    """For each bridge that it may leave by, the member that its destination is behind."""


class Probe(NamedTuple):
    """A first packet as it arrives. On the interface `self`, the firewall itself sends it."""

    packet: Descriptor
    ip_options: bool = False
    frame: Framing = Framing()


def make_probe(packet: Descriptor, fragment: bool = False, ip_options: bool = False) -> Probe:
    """Clear the fields that such a packet does not have, and fill in those that follow from the rest."""
    family, kind = packet.family, FlowKind.FRAGMENT if fragment else FlowKind.PLAIN
    if fragment or packet.proto not in (TCP, UDP):
        packet = packet._replace(sport=0, dport=0)
    if fragment or packet.proto != TCP:
        packet = packet._replace(tcp_flags=0)
    if fragment or packet.proto != ICMP_OF[family]:
        packet = packet._replace(icmp_type=0, icmp_code=0)
    elif packet.icmp_type in ICMP_ANSWERS[family]:
        kind = FlowKind.ANSWER
    elif packet.icmp_type in ICMP_ERRORS[family]:
        kind = FlowKind.ERROR
    return Probe(packet._replace(kind=kind, received_on=packet.interface), ip_options)


def interface_name(network: Network, interface: int) -> str:
    found = network.by_id(interface)
    return found.name if found else "self"


def format_probe(probe: Probe, network: Network) -> str:
    """The words that `parse_probe` reads."""
    packet, family = probe.packet, Family(probe.packet.family)
    whole = packet.kind != FlowKind.FRAGMENT
    protocol = names.protocol_name(packet.proto)
    words = ["on", interface_name(network, packet.interface)]
    words += [protocol] if packet.proto in (TCP, UDP, ICMP_OF[family]) else ["proto", protocol]
    for word, address, port in (("from", packet.src, packet.sport), ("to", packet.dst, packet.dport)):
        words += [word, format_ip(family, address)]
        words += ["port", str(port)] if whole and packet.proto in (TCP, UDP) else []
    if whole and packet.proto == TCP and packet.tcp_flags != SYN:
        words += ["flags", names.flag_letters(packet.tcp_flags) or "none"]
    if whole and packet.proto == ICMP_OF[family]:
        words += ["icmp-type", names.icmp_type_name(family, packet.icmp_type)]
        words += ["code", str(packet.icmp_code)] if packet.icmp_code else []
    words += ["tos", f"0x{packet.tos:02x}"] if packet.tos else []
    words += ["fragment"] * (not whole) + ["ip-options"] * probe.ip_options
    return " ".join([*words, *_frame_words(probe, network)])


def format_mac(mac: int) -> str:
    return mac.to_bytes(6).hex(":")


def parse_mac(word: str) -> int | None:
    return int.from_bytes(bytes(int(each, 16) for each in word.split(":"))) if _MAC.fullmatch(word) else None


def _frame_words(probe: Probe, network: Network) -> Iterator[str]:
    frame, arrival = probe.frame, probe.packet.interface
    for word, mac in zip(_MACS, frame[:3], strict=True):
        yield from () if mac is None else (word, format_mac(mac))
    if frame.crosses is not None and network.home(arrival) != arrival:
        yield "bridged" if frame.crosses else "routed"
    if members := [interface_name(network, each) for each in frame.members if network.home(each) != each]:
        yield from ("via", ",".join(members))


def parse_probe(text: str, network: Network, lists: NameLists | None = None) -> Probe:
    """Raises ConfigError. `lists` are those of the rule set that the packet is to meet."""
    lists = lists or NameLists(Inputs(), Dialect.MODERN)
    given = _read_words(iter(text.split()), lists)
    for key in ("proto", "from", "to"):
        if key not in given:
            raise _error("it needs a protocol, a source and a destination", _EXAMPLE)
    proto = _number(given["proto"].lower(), "protocol", 255, lists.protocols.get)
    src, dst = _addresses(given, proto, network)
    family = src.version
    proto = ICMP_OF[family] if given["proto"] == "icmp" else proto
    _check_fields(given, proto, family)
    ports = (given.get("from port", str(CLIENT_PORT)), given.get("to port", "0"))
    sport, dport = (_number(each, "port", 65535, lists.services.get) for each in ports)
    types = {names.icmp_type_name(Family(family), number): number for number in range(256)}
    icmp_type = _number(given.get("icmp-type", str(ICMP_ECHO[family])), "ICMP type", 255, types.get)
    codes = {names.icmp_code_name(Family(family), icmp_type, number): number for number in range(256)}
    packet = Descriptor(
        *(Direction.IN, _arrival(given.get("on"), src, network), family, proto, int(src), int(dst)),
        sport=sport,
        dport=dport,
        tcp_flags=_flags(given.get("flags", "S")),
        icmp_type=icmp_type,
        icmp_code=_number(given.get("code", "0"), "ICMP code", 255, codes.get),
        tos=_number(
            given.get("tos", "0"), "tos", 255, {"lowdelay": 16, "throughput": 8, "reliability": 4}.get
        ),
    )
    probe = make_probe(packet, "fragment" in given, "ip-options" in given)
    return probe._replace(frame=_framing(given, packet.interface, network))


def _framing(given: dict[str, str], arrival: int, network: Network) -> Framing:
    for key in given.keys() & _MACS:
        if parse_mac(given[key]) is None:
            raise _error(f"`{given[key]}` is not a MAC address", "write six bytes, as in 02:00:5e:00:53:01")
        if arrival == IFACE_SELF and key != "next-mac":
            raise _error(f"`{key}` is for a frame that arrives on a link")
    bridge, ways = network.by_id(network.home(arrival)), sorted(given.keys() & {"bridged", "routed"})
    if len(ways) > 1:
        raise _error("it is either `bridged` or `routed`")
    if ways and (bridge is None or bridge.members is None):
        raise _error(f"`{ways[0]}` is for a packet that arrives on a bridge's member")
    if bridge and ways == ["routed"] and not (bridge.addresses or network.per_link):
        raise _error(f"{bridge.name} has no addresses, so it routes nothing")
    known = {each.name: each.id for members in network.bridges.values() for each in members}
    named = given["via"].split(",") if "via" in given else []
    for name in (each for each in named if each not in known):
        raise _error(f"`{name}` is not a bridge's member", did_you_mean(name, known))
    if len({network.home(known[name]) for name in named}) < len(named):
        raise _error("`via` takes one member of each bridge", "without it, each is shown")
    src, dst, hop = (parse_mac(given.get(key, "")) for key in _MACS)
    return Framing(src, dst, hop, ways == ["bridged"] if ways else None, tuple(map(known.__getitem__, named)))


def _read_words(words: Iterator[str], lists: NameLists) -> dict[str, str]:
    given: dict[str, str] = {}
    end = "to"
    for word in words:
        key, value = {">": "to", "->": "to", "icmp6-type": "icmp-type"}.get(word, word), ""
        if key in (*_KEYS, "port"):
            if not (value := next(words, "")):
                raise _error(f"`{word}` needs a value")
        elif word.lower() in lists.protocols and "proto" not in given:
            key, value = "proto", word
        elif word not in _SWITCHES:
            if word == "out":
                raise _error(
                    "describe the packet as it arrives", "`on self` is for the firewall's own packets"
                )
            if "proto" not in given or "to" in given:
                known = (*_KEYS, *_SWITCHES, "port", "tcp", "udp", "icmp")
                raise _error(f"unknown word `{word}`", did_you_mean(word, known) or _EXAMPLE)
            key, value = "to" if "from" in given else "from", word
        end = key if key in ("from", "to") else end
        found = {f"{end} port" if key == "port" else key: value}
        if key == end and (joined := _WITH_PORT.fullmatch(value)):
            found = {key: joined[1] or joined[3], f"{key} port": joined[2] or joined[4]}
        if repeated := found.keys() & given.keys():
            raise _error(f"`{min(repeated)}` is given twice")
        given |= found
    return given


def _number(word: str, what: str, most: int, named: Callable[[str], int | None]) -> int:
    numeric = re.fullmatch(r"[0-9]{1,9}|0x[0-9a-fA-F]{1,8}", word)
    value = int(word, 16 if "x" in word else 10) if numeric else named(word)
    if value is None or value > most:
        raise _error(f"`{word}` is not a known {what}, nor a number from 0 to {most}")
    return value


def _flags(word: str) -> int:
    letters = set() if word == "none" else set(word)
    if not letters <= set(names.TCP_FLAGS):
        raise _error(f"`{word}` is not a set of TCP flags", f"use letters from {names.TCP_FLAGS}, or none")
    return sum(1 << names.TCP_FLAGS.index(letter) for letter in letters)


def _candidates(word: str, network: Network) -> list[Address]:
    """An address, or those of an interface, a group or a host of net.toml."""
    try:
        return [ip_address(word)]
    except ValueError:
        owners = [each.addresses for each in network.members(word.strip("()"))]
        owners += [host.addresses for host in network.hosts if host.name == word]
    if found := [own.ip for addresses in owners for own in addresses if not is_scoped(own.ip)]:
        return found
    known = [each.name for each in network.interfaces] + [host.name for host in network.hosts]
    raise _error(
        f"`{word}` is not an address, and has none in net.toml", did_you_mean(word, set(known) - {word})
    )


def _addresses(given: dict[str, str], proto: int, network: Network) -> tuple[Address, Address]:
    sources, destinations = (_candidates(given[end], network) for end in ("from", "to"))
    for family in (4,) if "inet" in given else (6,) if "inet6" in given or proto == ICMP_OF[6] else (4, 6):
        src, dst = ([each for each in end if each.version == family] for end in (sources, destinations))
        if src and dst:
            return src[0], dst[0]
    raise _error("its addresses and its protocol are not all of one family")


def _check_fields(given: dict[str, str], proto: int, family: int) -> None:
    if proto in EXTENSIONS[family] and not ("fragment" in given and proto == LATER_FRAGMENT[family]):
        hint = "name the protocol behind it; for a header other than AH, add `ip-options` or `fragment`"
        raise _error(f"{proto} is an extension header, and the rules see what follows it", hint)
    owners = {"from port": (TCP, UDP), "to port": (TCP, UDP), "flags": (TCP,)}
    for key, protocols in (owners | dict.fromkeys(("icmp-type", "code"), (ICMP_OF[family],))).items():
        if key in given and (proto not in protocols or "fragment" in given):
            what = "a fragment" if "fragment" in given else f"protocol {names.protocol_name(proto)}"
            raise _error(f"`{key.split()[-1]}` does not go with {what}")
    if proto in (TCP, UDP) and "fragment" not in given and "to port" not in given:
        raise _error("it needs a destination port", _EXAMPLE)


def _arrival(name: str | None, src: Address, network: Network) -> int:
    """Unless it is named, the interface that leads to the source."""
    links = {each.name: each.id for each in network.links.values()}
    if name is None:
        way = network.exit(src.version, int(src)).interface
        if way in links.values() or network.owner(src):
            return way
        if way in network.bridges or (not way and network.bridges):
            return _member_of(src, network)
        raise _error(f"no route leads to {src}, so the interface is unknown", "name it with `on`")
    if name == "self":
        return IFACE_SELF
    members = [each.id for each in network.members(name) if each.port is not None]
    if len(members) != 1:
        raise _error(
            f"`{name}` is not one interface with a port", f"use one of: {', '.join([*links, 'self'])}"
        )
    return members[0]


def _member_of(src: Address, network: Network) -> int:
    members = {each.name: each.id for own in network.bridges.values() for each in own}
    for host in network.hosts:
        if host.on in members and any(own.ip == src for own in host.addresses):
            return members[host.on]
    hint = f"name it with `on`: {', '.join(members)}"
    raise _error(f"no route tells which member of a bridge {src} is behind", hint)
