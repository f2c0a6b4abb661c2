"""The service, protocol and account names of one load."""

import re
from collections.abc import Mapping
from functools import cached_property

from p4pf.compiler import keywords, names
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.protocols import TCP
from p4pf.compiler.rules import Dialect
from p4pf.compiler.text import rows

_PORT = re.compile(r"([0-9]{1,5})[/,](tcp|udp)")
_PLAIN_NAME = re.compile(r"(?![0-9]+$|0[xX])\w[\w.+*-]*")


class NameLists:
    """A list under the root replaces the built-in one. As in libc, a line that is no entry is skipped."""

    def __init__(self, inputs: Inputs, dialect: Dialect, freebsd: bool = False) -> None:
        self._inputs = inputs
        self._dialect = dialect
        self._freebsd = freebsd
        self.users = names.FREEBSD_USERS if freebsd else names.USERS
        self.groups = names.FREEBSD_GROUPS if freebsd else names.GROUPS

    @cached_property
    def _root_services(self) -> list[tuple[str, int, list[str]]] | None:
        """The protocol, port and names on each line."""
        if (text := self._inputs.read_from_root("etc/services")) is None:
            return None
        return [
            (port[2], int(port[1]), [name, *rest[1:]])
            for name, *rest in rows(text, "etc/services")
            if rest and (port := _PORT.fullmatch(rest[0]))
        ]

    @cached_property
    def services(self) -> Mapping[str, int]:
        """pfctl takes a name's first TCP port, or else its first UDP port, whatever the rule's protocol."""
        if self._root_services is None:
            return names.SERVICES[self._dialect]
        ports: dict[str, dict[str, int]] = {"tcp": {}, "udp": {}}
        for protocol, port, known in self._root_services:
            for name in known:
                ports[protocol].setdefault(name, port)
        return ports["udp"] | ports["tcp"]

    @cached_property
    def _root_service_names(self) -> Mapping[tuple[str, int], str]:
        return {(protocol, port): known[0] for protocol, port, known in reversed(self._root_services or ())}

    def service_name(self, port: int, protocol: int | None) -> str | None:
        """For `PortMatch.name`. It is the number where the name would not read back as this port."""
        if self._root_services is not None:
            name = self._root_service_names.get(("tcp" if protocol == TCP else "udp", port), "")
        elif self._freebsd:
            name = names.freebsd_service_name(port, protocol)
        else:
            return None
        readable = self.services.get(name) == port and name not in keywords.ALL
        return name if readable and _PLAIN_NAME.fullmatch(name) else str(port)

    @cached_property
    def protocols(self) -> Mapping[str, int]:
        """By lower-case name."""
        if (text := self._inputs.read_from_root("etc/protocols")) is None:
            return names.PROTOCOLS
        numbers: dict[str, int] = {}
        for name, *rest in rows(text, "etc/protocols"):
            if rest and re.fullmatch("[0-9]{1,3}", rest[0]):
                for each in (name, *rest[1:]):
                    numbers.setdefault(each.lower(), int(rest[0]))
        return numbers
