"""A firewall in this process that tells what its pipeline does with a packet."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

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
from p4pf.p4src.generated.layout import CPU_PORT, Kind, Op, Reason
from p4pf.replay.rig import Effects, Rig
from p4pf.replay.tracing.packets import packet_of
from p4pf.replay.tracing.steps import Json, Steps
from p4pf.replay.verdicts import verdict_of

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
def tracer(source: Source, inputs: Inputs, network: Network, pipeline: Pipeline) -> Iterator["Tracer"]:
    switch = _RecordingSwitch(cpu_port=CPU_PORT, seed=_SEED)
    startup = _AsRead(Path(source.name), None, follows=False, source=source, inputs=inputs, network=network)
    with Rig(startup, _SEED, None, captured=False, pipeline=pipeline, switch=switch) as rig:
        rig.allocator.lucky = True
        yield Tracer(rig, switch, pipeline)


class Tracer:
    def __init__(self, rig: Rig, switch: _RecordingSwitch, pipeline: Pipeline) -> None:
        self.rig = rig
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
        runs: list[_Run] = []
        self._switch.runs = runs
        effects = self.rig.arrive(link, packet.family, packet_of(probe))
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
            **self._verdict(effects, runs),
        }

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

    def _verdict(self, effects: Effects, runs: list[_Run]) -> Json:
        verdict = verdict_of(effects, self.rig.firewall.rules.config.registry)
        reason, interface = None, None
        if verdict.reason is Reason.SYNPROXY:
            fate, reason = Fate.FORWARDED, verdict.reason.label
        elif verdict.to_self and any(each is Reason.NO_HOST for _, each in effects.drops):
            # As for the rules' own verdict, a packet has arrived if it is addressed to the firewall alone.
            fate, reason = Fate.DROPPED if self._is_for_many(runs) else Fate.DELIVERED, Reason.NO_HOST.label
        elif verdict.to_self or _TO_DISCOVERY in effects.runs[0]:
            fate = Fate.DELIVERED
        elif verdict.reason:
            fate, reason = Fate.DROPPED, verdict.reason.label
        elif verdict.held:
            fate = Fate.REASSEMBLED
        elif not effects.sent:
            fate = Fate.DROPPED
        elif (interface := self._interface(*effects.sent[0])) == "self":
            fate, interface = Fate.DELIVERED, None
        else:
            fate = Fate.FORWARDED
        return {"verdict": fate.value, "reason": reason, "interface": interface}
