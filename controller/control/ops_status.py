"""Requests about the firewall as a whole."""

from __future__ import annotations

import time
from collections import Counter

from p4pf.compiler.queues import links_of
from p4pf.controller.control.context import Call, Context
from p4pf.controller.control.protocol import Json
from p4pf.controller.rulesets.counters import Cells, Counts
from p4pf.p4src.generated.layout import TrafficCell

# The cells of one interface in the switch's `traffic` counter, in the order that pfctl prints them.
_CELLS = {
    f"{way}{family}/{verdict}": (outbound, ipv6, blocked)
    for ipv6, family in enumerate((4, 6))
    for outbound, way in enumerate(("In", "Out"))
    for blocked, verdict in enumerate(("Pass", "Block"))
}
_INTERFACES = Cells("traffic", TrafficCell, _CELLS)


class StatusOps:
    def __init__(self, firewall: Context) -> None:
        self._firewall = firewall
        self._cleared = firewall.manager.live.since
        self._cleared_alone: dict[int, float] = {}  # since then, by interface id

    async def info(self, call: Call) -> Json:
        firewall, now = self._firewall, time.time()
        rules, options = firewall.rules, firewall.rules.options
        states = await firewall.states.info()
        traffic = await self._traffic()
        logged = None
        if options.loginterface not in (None, "none"):
            members = rules.network.members(str(options.loginterface))
            logged = {
                "name": options.loginterface,
                "traffic": _INTERFACES.total([traffic[each.id] for each in members]),
            }
        trial = firewall.manager.live.trial
        return {
            "enabled": rules.config.enabled,
            "since_seconds": max(0.0, now - firewall.manager.live.since),
            "counted_seconds": max(0.0, now - self._cleared),
            "confirm_seconds": None if trial is None else trial.timer.left,
            "debug": options.debug or "err",
            "hostid": firewall.hostid,
            "loginterface": logged,
            "states": {
                "current": states.states,
                "half_open": states.half_open,
                "searches": sum(count["packets"] for count in _INTERFACES.total(traffic.values()).values()),
                "inserts": states.inserts,
                "removals": states.removals,
            },
            "source_nodes": states.source_nodes,
            "drops": await self.drops(call),
            "punts": {
                kind.name.lower(): count._asdict()
                for kind, count in (await firewall.switch.statistics.punts()).items()
            },
            "limit_hits": dict(states.limit_hits),
            "ports": await self._ports(),
            "entries_written": firewall.manager.writer.written,
            "net": dict(firewall.net.stats()),
            **firewall.extras(),
        }

    async def drops(self, call: Call) -> dict[str, int]:
        return {reason.label: n for reason, n in (await self._firewall.switch.statistics.drops()).items()}

    async def zero_info(self, call: Call, *, interface: str | None = None) -> None:
        firewall = self._firewall
        if interface is not None:
            ids = firewall.interface_ids(interface)
            await _INTERFACES.zero(firewall.switch, ids)
            self._cleared_alone |= dict.fromkeys(ids, time.time())
            return
        firewall.states.zero()
        await firewall.switch.statistics.zero()
        await _INTERFACES.zero(firewall.switch, (each.id for each in firewall.rules.network.interfaces))
        self._cleared, self._cleared_alone = time.time(), {}

    async def queues(self, call: Call, *, interface: str | None = None, counters: bool = False) -> list[Json]:
        rows = await self._firewall.queues.listing(bool(counters))
        if interface is None:
            return rows
        network = self._firewall.rules.network
        self._firewall.interface_ids(interface)
        names = {interface, *(each.name for each in links_of(interface, network))}
        return [row for row in rows if row["interface"] in names]

    async def timeouts(self, call: Call) -> dict[str, int]:
        return self._firewall.rules.options.timeouts

    async def memory(self, call: Call) -> dict[str, int]:
        return self._firewall.rules.options.limits

    async def interfaces(
        self, call: Call, *, interface: str | None = None, counters: bool = False
    ) -> list[Json]:
        """Interfaces and groups. A group's counts are those of its members together."""
        config = self._firewall.rules.config
        network = config.network
        names = {"all", *network.groups, *(each.name for each in network.interfaces)}
        if interface is not None:
            chosen = self._firewall.interface_ids(interface)
            names = {interface, *(each.name for each in network.interfaces if each.id in chosen)}
        members = {name: [each.id for each in network.members(name)] for name in sorted(names)}
        rows: list[Json] = [
            {"name": name, "skip": bool(ids) and all(config.skipped >> own & 1 for own in ids)}
            for name, ids in members.items()
        ]
        if counters:
            traffic = await self._traffic()
            states = Counter(await self._firewall.states.list(lambda state: state.side.policy.iface))
            rules = Counter(ref.rule.interface.name for ref in config.refs() if ref.rule.interface)
            for row, (name, ids) in zip(rows, members.items(), strict=True):
                row["traffic"] = _INTERFACES.total([traffic[own] for own in ids])
                row |= {
                    "cleared": min(
                        (self._cleared_alone.get(own, self._cleared) for own in ids), default=self._cleared
                    ),
                    "states": sum(states[own] for own in ids),
                    "rules": rules[name],
                }
        return rows

    async def _ports(self) -> list[Json]:
        known = await self._firewall.switch.link.ports()
        rows = []
        for number, interface in sorted(self._firewall.rules.network.ports.items()):
            status = (known or {}).get(number)
            if status is None:
                device, health, mtu = None, None if known is None else "no device", None
            else:
                device, health, mtu = status.device, status.health_for(interface.mtu), status.mtu
            rows.append(
                {"port": number, "interface": interface.name, "device": device, "health": health, "mtu": mtu}
            )
        return rows

    async def _traffic(self) -> dict[int, Counts]:
        firewall = self._firewall
        return await _INTERFACES.read(
            firewall.switch, (each.id for each in firewall.rules.network.interfaces)
        )
