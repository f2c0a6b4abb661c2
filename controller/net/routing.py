"""The P4 tables `interfaces` and `routes`. A new network goes to their spare bank, unseen by packets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from p4pf.compiler.entries import Entry
from p4pf.compiler.network import Network
from p4pf.compiler.policy import RulesetOption
from p4pf.controller.net.devices import Devices
from p4pf.controller.net.mirror import Mirror
from p4pf.controller.net.topology import Topology

if TYPE_CHECKING:
    from p4pf.controller.switch.link import Link

_BANKS = (0, RulesetOption.BANK.value)


class RoutingTables:
    """A bank is named by its bit in the rule set's options. Without `interfaces`, no frame is taken."""

    def __init__(self, link: Link) -> None:
        self._mirror = Mirror(link, "interfaces", "routes")
        self._banks: dict[int, set[Entry]] = {bank: set() for bank in _BANKS}
        self._networks: dict[int, Network] = {}  # of the banks that this controller has filled
        self.attached = False
        self.devices = Devices(link)

    async def read(self, bank: int) -> None:
        """Take up what the switch holds. `bank` is the one in force."""
        await self.devices.look()
        held = await self._mirror.read()
        self._banks = {own: {each for each in held if each.match and each.match[0] == own} for own in _BANKS}
        self._networks.clear()
        self.attached = any(each.table == "interfaces" for each in self._banks[bank])

    async def prepare(self, network: Network, bank: int) -> int:
        """The bank to put in force for `network`: `bank` if that has it already, or else the other."""
        if self._networks.get(bank) != network:
            entries = self._entries(network, bank)
            if set(self._shown(entries)) != set(self._shown(self._banks[bank])):
                bank ^= RulesetOption.BANK.value
                entries = self._entries(network, bank)
            self._banks[bank], self._networks[bank] = entries, network
            await self._write()
        return bank

    async def clear_spare(self, bank: int) -> None:
        """Empty the bank that is not `bank`, once no packet uses it."""
        spare = bank ^ RulesetOption.BANK.value
        if self._banks[spare]:
            self._banks[spare] = set()
            self._networks.pop(spare, None)
            await self._write()

    async def attach(self, attached: bool) -> None:
        """Have the switch take frames, or take none, as that of a standby firewall must."""
        self.attached = attached
        await self._write()

    def _shown(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        return (each for each in entries if self.attached or each.table != "interfaces")

    async def _write(self) -> None:
        self._mirror.replace(each for entries in self._banks.values() for each in self._shown(entries))
        await self._mirror.flush()

    def topology(self, network: Network) -> Topology:
        return Topology(self.devices.fitted(network))

    def _entries(self, network: Network, bank: int) -> set[Entry]:
        return set({(each.table, each.match): each for each in self.topology(network).entries(bank)}.values())
