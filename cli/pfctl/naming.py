"""-r and -P: host and service names in place of the numbers of a listing."""

import functools
import ipaddress
import re
import socket

from p4pf.controller.control.protocol import Json

_END = re.compile(r"\[(.+)\]:(\d{1,5})|(.+)\[(\d{1,5})\]|([^:]+):(\d{1,5})|(.+)()")


def split_end(text: str) -> tuple[str, int]:
    """The address and the port, or 0, of one end of a state as it is listed."""
    found = _END.fullmatch(text)
    assert found is not None, "the last alternative takes any word"
    address, port = (group for group in found.groups() if group is not None)
    return address, int(port or 0)


@functools.cache
def _host_name(address: str) -> str | None:
    try:
        return socket.getnameinfo((address, 0), socket.NI_NAMEREQD)[0]
    except OSError:
        return None


def of_entries(listed: list[Json]) -> list[Json]:
    """Only single addresses have a name."""
    return [
        each if "/" in each["address"] else each | {"host": _host_name(each["address"])} for each in listed
    ]


def of_states(listed: list[Json], hosts: bool, ports: bool) -> list[Json]:
    from p4pf.compiler.names import service_name

    def named(word: str, protocol: int) -> str:
        address, port = split_end(word)
        try:
            version = ipaddress.ip_address(address).version
        except ValueError:
            return word
        host = (hosts and _host_name(address)) or address
        service = service_name(port, protocol) if ports and protocol in (6, 17) else port
        return host if not port else f"{host}:{service}" if version == 4 else f"{host}[{service}]"

    def line(state: Json) -> str:
        return re.sub(r"[^\s()]+", lambda word: named(word[0], state["protocol_number"]), state["text"])

    return [state | {"text": line(state)} for state in listed]
