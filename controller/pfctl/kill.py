"""-k and -K."""

import ipaddress
import re

from p4pf.controller.control.protocol import ControlError, Json
from p4pf.controller.pfctl.terminal import Terminal

_KEY = re.compile(r"\s*(\S+)\s+(\S+)\s+(->|<-)\s+(\S+)\s*")
_END = re.compile(r"\[(.+)\]:(\d{1,5})|(.+)\[(\d{1,5})\]|([^:]+):(\d{1,5})|(.+)()")


def kill_states(terminal: Terminal) -> None:
    kind, *rest = terminal.options.kill
    interface = terminal.options.interface
    if kind not in ("label", "id", "key", "nat"):
        hosts = _hosts(terminal, terminal.options.kill)
        killed = terminal.client.request("kill_states", interface=interface, **hosts)
        terminal.say(f"killed {killed} states {_between(hosts)}")
        return
    if not rest or not rest[0]:
        raise ControlError(f"no {kind} specified")
    selection = _selection(terminal, kind, rest[0])
    terminal.say(f"killed {terminal.client.request('kill_states', interface=interface, **selection)} states")


def kill_sources(terminal: Terminal) -> None:
    hosts = _hosts(terminal, terminal.options.kill_sources)
    terminal.say(f"killed {terminal.client.request('kill_sources', **hosts)} src nodes {_between(hosts)}")


def _selection(terminal: Terminal, kind: str, value: str) -> Json:
    if kind == "label":
        return {"label": value}
    if kind == "nat":
        return {"nat": _networks(terminal, value)}
    if kind == "id":
        if not re.fullmatch(r"(0x)?[0-9a-f]{1,16}(/(0x)?[0-9a-f]{1,8})?", value, re.IGNORECASE):
            raise ControlError(f"failed to parse id {value}")
        return {"state_id": int(value.partition("/")[0], 16)}
    key = _KEY.fullmatch(value)
    if key is None:
        raise ControlError("a key reads like 'tcp 10.0.0.1:80 <- 10.0.0.101:32123'")
    protocol, left, arrow, right = key.groups()
    src, dst = (left, right) if arrow == "->" else (right, left)
    direction = "out" if arrow == "->" else "in"
    return {"connection": {"protocol": protocol, "src": _end(src), "dst": _end(dst), "direction": direction}}


def _end(text: str) -> tuple[str, int]:
    found = _END.fullmatch(text)
    assert found is not None, "the last alternative takes any word"
    address, port = (group for group in found.groups() if group is not None)
    return address, int(port or 0)


def _hosts(terminal: Terminal, keys: list[str]) -> dict[str, list[str]]:
    return {side: _networks(terminal, key) for side, key in zip(("src", "dst"), keys, strict=False)}


def _between(hosts: dict[str, list[str]]) -> str:
    return f"from {len(hosts['src'])} sources and {len(hosts.get('dst', ()))} destinations"


def _networks(terminal: Terminal, key: str) -> list[str]:
    host, slash, length = key.partition("/")
    if slash and re.fullmatch(r"\d+(\.\d+){0,2}", host):
        host += ".0" * (3 - host.count("."))  # 10/8
    if re.fullmatch(r"[\d.]*|.*:.*", host):
        addresses = [host]
    else:
        from p4pf.compiler.inputs import Inputs

        addresses = Inputs(terminal.options.root).resolve(host)
    if not addresses:
        raise ControlError(f"no IP address found for {host}")
    try:
        return [str(ipaddress.ip_network(address + slash + length, strict=False)) for address in addresses]
    except ValueError:
        raise ControlError(f"{key} is neither an address nor a network") from None
