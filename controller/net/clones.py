"""The switch's clone sessions: for the log, for `dup-to`, and for what a bridge floods."""

from __future__ import annotations

from finsy.proto import p4r

from p4pf.compiler.entries import Change
from p4pf.compiler.evaluator import Configuration
from p4pf.controller.errors import WriteError
from p4pf.controller.switch.link import Link
from p4pf.p4src.generated.layout import COPY_SESSIONS, CPU_PORT, FLOOD_SESSIONS, LOG_SESSION, RulesetOption


class Clones:
    """One that is no longer needed stays, since nothing leads to it."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._written: dict[int, list[int]] = {}

    async def follow(self, config: Configuration) -> None:
        network, wanted = config.network, {LOG_SESSION: [CPU_PORT]}
        if RulesetOption.COPIES in config.ruleset_options:
            wanted |= {COPY_SESSIONS + port: [port] for port in (CPU_PORT, *network.ports)}
        for members in () if network.per_link else network.bridges.values():
            for came in members:
                wanted[FLOOD_SESSIONS + came.id] = [each.port or 0 for each in members if each is not came]
        for number, ports in wanted.items():
            if self._written.get(number) != ports:
                await self._write(number, ports)
                self._written[number] = ports

    async def _write(self, number: int, ports: list[int]) -> None:
        entity = p4r.Entity()
        session = entity.packet_replication_engine_entry.clone_session_entry
        session.session_id = number
        for port in ports:
            session.replicas.add(egress_port=port, instance=1)
        try:
            await self._link.write_entities(Change.INSERT, [entity])
        except WriteError:
            await self._link.write_entities(Change.MODIFY, [entity])
