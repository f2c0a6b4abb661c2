"""-k and -K."""

import ipaddress
import re
from typing import NamedTuple

from p4pf.cli.pfctl.naming import split_end
from p4pf.cli.pfctl.options import Options
from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control.protocol import Json
from p4pf.controller.errors import ControlError

_KEY = re.compile(r"\s*(\S+)\s+(\S+)\s+(->|<-)\s+(\S+)\s*")


class Victims(NamedTuple):
    """The request arguments for -k and for -K; empty for a flag that was not given."""

    states: Json
    sources: Json

    @classmethod
    def of(cls, terminal: Terminal) -> "Victims":
        return cls(_states(terminal, terminal.options.kill), _hosts(terminal, terminal.options.kill_sources))

    def kill(self, terminal: Terminal) -> None:
        if self.states:
            killed = terminal.client.request("kill_states", **where(terminal.options), **self.states)
            terminal.say(f"killed {killed} states{_between(self.states)}")
        if self.sources:
            killed = terminal.client.request("kill_sources", **self.sources)
            terminal.say(f"killed {killed} src nodes{_between(self.sources)}")


def where(options: Options) -> Json:
    """The request arguments for -i, and for the dialect that says which states are on an interface."""
    dialect = options.told_dialect
    return {"interface": options.interface} | ({} if dialect is None else {"dialect": dialect})


def _states(terminal: Terminal, keys: list[str]) -> Json:
    if not keys or keys[0] not in ("label", "id", "key", "nat", "gateway"):
        return _hosts(terminal, keys)
    if len(keys) < 2 or not keys[1]:
        raise ControlError(f"no {keys[0]} specified")
    kind, value = keys
    if kind == "label":
        return {"label": value}
    if kind in ("nat", "gateway"):
        return {kind: _networks(terminal, value)}
    if kind == "id":
        if not re.fullmatch(r"(0x)?[0-9a-f]{1,16}(/(0x)?[0-9a-f]{1,8})?", value, re.IGNORECASE):
            raise ControlError(f"failed to parse id {value}")
        number, _, creator = value.partition("/")
        if not (state_id := int(number, 16)):
            raise ControlError("cannot kill id 0")
        return {"state_id": state_id} | ({"creator": int(creator, 16)} if creator else {})
    key = _KEY.fullmatch(value)
    if key is None:
        raise ControlError("a key reads like 'tcp 10.0.0.1:80 <- 10.0.0.101:32123'")
    protocol, left, arrow, right = key.groups()
    src, dst = (left, right) if arrow == "->" else (right, left)
    direction = "out" if arrow == "->" else "in"
    return {"connection": {"protocol": protocol, "src": _end(src), "dst": _end(dst), "direction": direction}}


def _end(text: str) -> tuple[str, int]:
    address, port = split_end(text)
    if port > 65535:
        raise ControlError(f"invalid host: {text}")
    return address, port


def _hosts(terminal: Terminal, keys: list[str]) -> dict[str, list[str]]:
    return {side: _networks(terminal, key) for side, key in zip(("src", "dst"), keys, strict=False)}


def _between(hosts: Json) -> str:
    if "src" not in hosts:
        return ""
    return f" from {len(hosts['src'])} sources and {len(hosts.get('dst', ()))} destinations"


def _networks(terminal: Terminal, key: str) -> list[str]:
    host, slash, length = key.partition("/")
    if slash and not (length.isascii() and length.isdigit()):
        raise ControlError(f"{key} is neither an address nor a network")
    if slash and re.fullmatch(r"\d+(\.\d+){0,2}", host):
        host += ".0" * (3 - host.count("."))  # 10/8
    if slash or re.fullmatch(r"[\d.]*|.*:.*", host):
        addresses = [host]
    else:
        from p4pf.compiler.diagnostics import ConfigError

        try:
            addresses = terminal.inputs().resolve(host)
        except ConfigError as error:
            raise ControlError(str(error)) from None
    if not addresses:
        raise ControlError(f"no IP address found for {host}")
    try:
        return [str(ipaddress.ip_network(address + slash + length, strict=False)) for address in addresses]
    except ValueError:
        raise ControlError(f"{key} is neither an address nor a network") from None
