"""Guards this machine, or network namespace, with the kernel switch. See engine/kernel/ebpf/guard.h."""

import contextlib
import os
import socket
import struct
from collections.abc import Collection, Iterator

from p4pf.common import bpf, netlink
from p4pf.common.errors import SetupError
from p4pf.common.netlink import Link
from p4pf.compiler.network import MAX_INTERFACES
from p4pf.topo.guard import hooks, uppers
from p4pf.topo.guard.keeper import Guard
from p4pf.topo.ports import Port

_KEY, _GUARDED = struct.Struct("=I"), struct.Struct("=IHH8sII")
_UPPER = struct.Struct("=II8s")
_BY_PORT = 1 << 30


class MachineGuard(Guard):
    def __init__(self) -> None:
        super().__init__(None, range(1, MAX_INTERFACES - 1))
        self._programs = (0, 0)

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(Port("lo").claimed())
            except SetupError:
                raise SetupError("another p4pf guards this machine already") from None
            # The pipeline that a dead switch has left goes on with the ports that it knows.
            if self._find_programs():
                with contextlib.suppress(KeyError), self._map() as devices:
                    # An earlier release's values are shorter.
                    values = {value.ljust(_GUARDED.size, b"\0") for _, value in devices.values()}
                    for index, port, _, _, bridge, _ in map(_GUARDED.unpack, values):
                        self._keep(index, port, bridge or None)
            self.is_tentative = not self._ports
            bridges = [link.number for link in netlink.links() if link.is_bridge] if self._ports else []
            self._localnet = dict.fromkeys((*self._ports, *bridges), 0)
            with super().guarding():
                yield

    def _find_programs(self) -> bool:
        """The switch keeps both on its loop."""
        numbers = {name: index for index, name in socket.if_nameindex()}
        leaving, arriving = (bpf.attached(numbers.get(name, 0)) for name in bpf.loop_names(bpf.GUARDED))
        self._programs = arriving, leaving
        return all(self._programs)

    @contextlib.contextmanager
    def _map(self, name: str = "guarded") -> Iterator[bpf.Map]:
        found = bpf.open_map(self._programs[0], name)
        try:
            yield found
        finally:
            os.close(found.descriptor)

    def _prepare(self, links: list[Link]) -> dict[int, int] | None:
        """An earlier release's program, which the switch is about to replace, would not filter a member."""
        with contextlib.suppress(KeyError):
            if self._find_programs():
                with self._map("uppers"):
                    return {}
        return None

    def _take(self, link: Link, port: int, links: list[Link]) -> None:
        carries = any(each.parent == link.number and each.is_macvlan for each in links)
        mac, is_upper = link.mac if link.mac and carries else b"", uppers.base(link, links) is not None
        value = _GUARDED.pack(link.number, port, link.mac is None, mac, link.bridge or 0, is_upper)
        with self._map() as devices:
            for key in (link.number, _BY_PORT | port):
                bpf.check(bpf.library().bpf_map_update_elem(devices.descriptor, _KEY.pack(key), value, 0))
        for hook, number in zip(hooks.HOOKS, self._programs, strict=True):
            with bpf.opened(number) as program:
                hooks.attach(link, hook, program)

    def _settle(self, links: list[Link]) -> None:
        wanted = {_UPPER.pack(*claim) for link in self._taken for claim in uppers.claims(link, links)}
        with self._map("uppers") as claimed:
            held = {key for key, _ in claimed.values()}
            for key in held - wanted:
                bpf.library().bpf_map_delete_elem(claimed.descriptor, key)
            for key in wanted - held:
                bpf.check(bpf.library().bpf_map_update_elem(claimed.descriptor, key, b"\1", 0))

    def _attached(self, port: int) -> Collection[int]:
        return self._programs

    def _give_back(self, index: int, port: int) -> None:
        super()._give_back(index, port)
        with contextlib.suppress(OSError), self._map() as devices:
            for key in (index, _BY_PORT | port):
                bpf.library().bpf_map_delete_elem(devices.descriptor, _KEY.pack(key))

    def _release(self) -> None:
        super()._release()
        bpf.evict(bpf.GUARDED)
