"""A firewall in this process that tells what its pipeline does with a packet."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from p4pf.compiler.analysis import framing
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.analysis.treatment import Fate
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.network import Network
from p4pf.compiler.spans import holds
from p4pf.compiler.topology import Topology
from p4pf.controller import wire
from p4pf.controller.ethernet import link_header
from p4pf.controller.net.packet import Packet
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.rulesets.live import Net
from p4pf.controller.rulesets.sources import Source
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine.watching import Access, Lookup, WatchedSwitch
from p4pf.p4src.generated.layout import CPU_PORT, IFACE_SELF, Kind, Op, Reason, RulesetOption
from p4pf.replay.rig import Effects, Header, Rig
from p4pf.replay.tracing.packets import packet_of
from p4pf.replay.tracing.steps import Json, Steps
from p4pf.replay.verdicts import departures, verdict_of

_SEED = 0
_TO_DISCOVERY = ("punts", 2 * Kind.NEIGHBOR)


class _Run(NamedTuple):
    port: int
    frame: bytes
    steps: list[Lookup | Access]
    output: list[tuple[int, bytes]]


class _RecordingSwitch(WatchedSwitch):
    runs: list[_Run] | None = None

    def inject(self, port: int, frame: bytes) -> list[tuple[int, bytes]]:
        output = super().inject(port, frame)
        if self.runs is not None and (port, frame[0]) != (CPU_PORT, Op.POLL):
            self.runs.append(_Run(port, frame, list(self.steps()), output))
        return output


@dataclass(frozen=True, kw_only=True, eq=False)
class _AsRead(Startup):
    """No file is read and no name resolved again. A pipe, for one, would now be empty."""

    source: Source
    inputs: Inputs
    network: Network

    def written_rules(self) -> tuple[Source, Inputs]:
        return self.source, self.inputs

    def written_net(self, ids: Mapping[str, int] | None = None) -> Net:
        return Net(self.net_name, "", self.network)


@contextlib.contextmanager
def tracer(
    source: Source, inputs: Inputs, network: Network, pipeline: Pipeline, next_mac: int | None = None
) -> Iterator["Tracer"]:
    """`next_mac` is that of every neighbor that net.toml does not list."""
    unlisted = (framing.UNLISTED_HOP if next_mac is None else next_mac).to_bytes(6)
    switch = _RecordingSwitch(cpu_port=CPU_PORT, seed=_SEED)
    startup = _AsRead(Path(source.name), None, follows=False, source=source, inputs=inputs, network=network)
    with Rig(
        startup, _SEED, None, captured=False, pipeline=pipeline, switch=switch, neighbor_mac=unlisted
    ) as rig:
        rig.allocator.lucky = True
        yield Tracer(rig, switch, pipeline, unlisted)


class Tracer:
    def __init__(self, rig: Rig, switch: _RecordingSwitch, pipeline: Pipeline, unlisted: bytes) -> None:
        self.rig = rig
        self._unlisted = unlisted
        self._switch = switch
        self._p4info = pipeline.p4info

    @property
    def _network(self) -> Network:
        return self.rig.firewall.rules.network

    def trace(self, probe: Probe) -> Json:
        """Each run of the pipeline that the packet causes, and its verdict."""
        packet = probe.packet
        link = self._network.links.get(packet.interface)
        if link is None and (host := self._network.own_host):
            link = host.link
        src, dst = (each.to_bytes(6) for each in framing.arriving_macs(self.rig.firewall.rules.config, probe))
        header = Header(dst, src) if packet.interface in self._network.links else Header()
        self._place_destination(probe, dst)
        runs: list[_Run] = []
        self._switch.runs = runs
        effects = self.rig.arrive(link, packet.family, ip := packet_of(probe), header)
        self._switch.runs = None
        steps = Steps(self._p4info, packet.family)
        return {
            "runs": [
                {
                    **self._origin(run),
                    "steps": list(map(steps.json, run.steps)),
                    "outputs": [self._output(*each) for each in run.output],
                }
                for run in runs
            ],
            **self._verdict(effects, runs, probe, Packet(ip)),
        }

    def _place_destination(self, probe: Probe, dst: bytes) -> None:
        """Puts whichever station the frame may be for behind the member that the probe names."""
        network = self._network
        # The bridge learns only from frames that the `ether` rules pass, and ours stand for any that do.
        hindered = (
            probe.frame.members and RulesetOption.ETHER_IN in self.rig.firewall.rules.config.ruleset_options
        )
        if hindered:
            self._enable(False)
        for member in probe.frame.members:
            listed = (each.mac for each in network.neighbors if each.interface.id == network.home(member))
            own = [dst] if framing.crosses(network, probe) and member != probe.packet.interface else []
            for mac in (*own, self._unlisted, *listed):
                self.rig.introduce(network.links[member], mac)
        if hindered:
            self._enable(True)

    def _enable(self, on: bool) -> None:
        self.rig.do(lambda: asyncio.ensure_future(self.rig.firewall.manager.enable(on)))

    def _interface(self, port: int, frame: bytes) -> str | None:
        host = self._network.own_host
        if host and port == host.link.port:
            return "self"
        link = self._network.by_port(port, link_header(frame)[1] or None)
        return link.name if link else None

    def _origin(self, run: _Run) -> Json:
        if run.port != CPU_PORT:
            return {"port": run.port, "interface": self._interface(run.port, run.frame), "command": None}
        return {"port": run.port, "interface": None, "command": Op(run.frame[0]).label}

    def _output(self, port: int, frame: bytes) -> Json:
        found: Json = {"port": port, "interface": None, "punt": None, "frame": frame.hex()}
        if port != CPU_PORT:
            return found | {"interface": self._interface(port, frame)}
        if frame[0] == Op.ANSWER:
            return found | {"punt": "answer"}
        # A modified program may send the controller anything.
        with contextlib.suppress(KeyError):
            found["punt"] = wire.Punt.parse(frame).kind.label
        return found

    def _is_for_many(self, runs: list[_Run]) -> bool:
        """Whether what reached the firewall is a broadcast or a multicast, as translated."""
        punts = [frame for run in runs for port, frame in run.output if port == CPU_PORT]
        local = next(each for each in punts if each[0] == Kind.LOCAL)
        packet = Packet.parse(wire.Punt.parse(local).frame)
        return holds(Topology(self._network).crowds[packet.family], packet.dst)

    def _verdict(self, effects: Effects, runs: list[_Run], probe: Probe, packet: Packet) -> Json:
        verdict = verdict_of(effects, self.rig.firewall.rules.config.registry)
        reason, interface, bridged = None, None, framing.crosses(self._network, probe)
        left = [link for link, _ in departures(effects, verdict, self._network, packet)]
        if bridged and not verdict.reason:
            # A flood leaves by several.
            left.sort(key=lambda each: each.id not in probe.frame.members)
        if verdict.reason is Reason.SYNPROXY and (left or not bridged):
            fate, reason = Fate.FORWARDED, verdict.reason.label
        elif verdict.to_self and any(each is Reason.NO_HOST for _, each in effects.drops):
            # As for the rules' own verdict, a packet has arrived if it is addressed to the firewall alone.
            fate, reason = Fate.DROPPED if self._is_for_many(runs) else Fate.DELIVERED, Reason.NO_HOST.label
        elif verdict.to_self or (_TO_DISCOVERY in effects.runs[0] and not bridged):
            fate = Fate.DELIVERED
        elif verdict.reason:
            fate, reason = Fate.DROPPED, verdict.reason.label
        elif verdict.held:
            fate = Fate.REASSEMBLED
        elif not left:
            fate = Fate.DROPPED
        elif left[0].id == IFACE_SELF:
            fate = Fate.DELIVERED
        else:
            fate, interface = Fate.FORWARDED, left[0].name
        return {"verdict": fate.value, "reason": reason, "interface": interface}
