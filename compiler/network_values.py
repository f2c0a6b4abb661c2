"""The strings of net.toml. Each parser raises ValueError with a cause fit to print."""

import re
from ipaddress import ip_address, ip_interface

from p4pf.compiler.network import Address, InterfaceAddress, Prefix

_RESERVED = ("self", "any", "all")


def parse_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,14}", text):
        raise ValueError(f"`{text}` is not a name: use a letter, then up to 14 letters, digits or `_.-`")
    if text in _RESERVED:
        raise ValueError(f"`{text}` is one of pf's own words; choose another name")
    return text


def parse_device(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,14}", text):
        raise ValueError(f"`{text}` is not a Linux device name")
    return text


def parse_mac(text: str) -> bytes:
    if not re.fullmatch(r"[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}", text):
        raise ValueError(f"`{text}` is not a MAC address such as 02:00:00:00:01:01")
    mac = bytes.fromhex(text.replace(":", ""))
    if mac[0] & 1 or not any(mac):
        raise ValueError(f"`{text}` is not a unicast MAC address")
    return mac


def parse_family(text: str) -> int:
    if text not in ("inet", "inet6"):
        raise ValueError(f"`{text}` is neither inet nor inet6")
    return 4 if text == "inet" else 6


def parse_address(text: str) -> Address:
    own = _parse(text)
    if own is None or "/" in text:
        raise ValueError(f"`{text}` is not an IPv4 or IPv6 address")
    return _unicast(ip_address(text))


def parse_interface_address(text: str) -> InterfaceAddress:
    own = _parse(text)
    if own is None:
        raise ValueError(f"`{text}` is not an address with a prefix length, such as 10.0.0.1/24")
    if "/" not in text:
        raise ValueError(f"`{text}` needs a prefix length, such as {text}/{24 if own.version == 4 else 64}")
    _unicast(own.ip)
    edges = (own.network.network_address, own.network.broadcast_address)
    if own.version == 4 and own.network.prefixlen < 31 and own.ip in edges:
        raise ValueError(f"`{text}` names a network or its broadcast address; give a host's address on it")
    return own


def parse_prefix(text: str) -> Prefix:
    own = _parse(text)
    if own is None:
        raise ValueError(f'`{text}` is not a network in quotes, such as "10.1.0.0/16", "0.0.0.0/0" or "::/0"')
    if own.ip != own.network.network_address:
        raise ValueError(f"`{text}` has host bits set; did you mean `{own.network}`?")
    return own.network


def _parse(text: str) -> InterfaceAddress | None:
    try:
        return None if "%" in text else ip_interface(text)
    except ValueError:
        return None


def _unicast(address: Address) -> Address:
    if address.is_multicast or address.is_unspecified:
        raise ValueError(f"`{address}` is not a unicast address")
    return address
