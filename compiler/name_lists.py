"""The service and protocol names of one load."""

import re
from collections.abc import Mapping
from functools import cached_property

from p4pf.compiler import names
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.rules import Dialect
from p4pf.compiler.text import rows

_PORT = re.compile(r"([0-9]{1,5})[/,](tcp|udp)")


class NameLists:
    """A list under the root replaces the built-in one. As in libc, a line that is no entry is skipped."""

    def __init__(self, inputs: Inputs, dialect: Dialect) -> None:
        self._inputs = inputs
        self._dialect = dialect

    @cached_property
    def services(self) -> Mapping[str, int]:
        """pfctl takes a name's first TCP port, or else its first UDP port, whatever the rule's protocol."""
        if (text := self._inputs.read_from_root("etc/services")) is None:
            return names.SERVICES[self._dialect]
        ports: dict[str, dict[str, int]] = {"tcp": {}, "udp": {}}
        for name, *rest in rows(text, "etc/services"):
            if rest and (port := _PORT.fullmatch(rest[0])):
                for each in (name, *rest[1:]):
                    ports[port[2]].setdefault(each, int(port[1]))
        return ports["udp"] | ports["tcp"]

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
