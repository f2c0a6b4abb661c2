"""One whole replay, from files to a result."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from p4pf.compiler.diagnostics import did_you_mean
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.network import Interface, Network
from p4pf.compiler.rules import Syncookies
from p4pf.controller.rulesets import startup
from p4pf.controller.rulesets.files import Startup
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.replay.capture import Capture, CaptureError, Writer
from p4pf.replay.correlation import correlated
from p4pf.replay.notes import UNJUDGED, Note
from p4pf.replay.observations import Source, observations
from p4pf.replay.player import Player
from p4pf.replay.rig import Rig
from p4pf.replay.sides import Sides, Way, named
from p4pf.replay.tally import Tally

PROGRESS_EVERY = 512  # packets
_SUFFIXES = {"_in.pcap": Way.ARRIVED, "_out.pcap": Way.SENT}


class Input(NamedTuple):
    path: str  # a capture, `-`, or a folder that `--pcap` filled
    on: str | None = None


@dataclass(frozen=True)
class Job:
    startup: Startup
    inputs: Sequence[Input]
    passed: Path | None = None
    pflog: Path | None = None
    trust_checksums: bool = False
    seed: int = 0
    pipeline: Pipeline | None = None  # in place of the built-in one


class Result(NamedTuple):
    config: Configuration
    sources: list[Source]
    tally: Tally
    notes: Counter[Note]
    logged: int
    warnings: list[str]
    comparable: bool  # whether the captures show what the live firewall made of any flow

    def gaps(self) -> Iterator[str]:
        """What of the traffic the rules never saw."""
        yield from (f"{source.capture.name} is cut short" for source in self.sources if source.capture.cut)
        yield from (f"{note.value}: {self.notes[note]}" for note in UNJUDGED if self.notes[note])


def replay(job: Job, progress: Callable[[Sequence[Capture]], None]) -> Result:
    config = startup.check(job.startup)
    sources = [source for each in job.inputs for source in _sources(each, config.network)]
    _check_files(job, sources)
    notes: Counter[Note] = Counter()
    with contextlib.ExitStack() as stack:
        captures = [stack.enter_context(source.capture) for source in sources]
        for capture, _, way in sources:
            # BMv2 writes not even a header until a port has its first frame.
            if capture.position == 0 and way is None:
                raise CaptureError(f"{capture.name}: is empty")

        def create(path: Path | None) -> BinaryIO | None:
            return None if path is None else stack.enter_context(path.open("wb"))

        rig = stack.enter_context(Rig(job.startup, job.seed, create(job.pflog), pipeline=job.pipeline))
        config = rig.firewall.rules.config
        sides = Sides(config, [each.on for each in sources if each.on and each.way is not Way.SENT])
        links = (*config.network.links.values(), *config.network.ports.values())
        devices = list(dict.fromkeys(link.name for link in links))
        passed = create(job.passed)
        player = Player(rig, sides, notes, Writer(passed, devices) if passed else None)
        stream = observations(sources, sides, notes, trust_checksums=job.trust_checksums)
        for count, observation in enumerate(
            correlated(player.stations.placed(stream), notes, sides.changes_family), 1
        ):
            player.play(observation)
            if count % PROGRESS_EVERY == 0:
                progress(captures)
        player.finish()
        warnings = [*rig.firewall.manager.notes, *_warnings(captures, config)]
        whole = [flow for flow in player.tally.flows if not flow.midstream]
        comparable = any(flow.shown_sent or sides.shows_sent for flow in whole)
        return Result(config, sources, player.tally, +notes, rig.logged, warnings, comparable)


def _interface(network: Network, name: str) -> Interface:
    if found := named(network, name):
        return found
    if (named_bridge := network.interface(name)) and named_bridge.members:
        raise CaptureError(f"--on {name}: capture on a bridge's members: {', '.join(named_bridge.members)}")
    if network.interface(name):
        raise CaptureError(f"--on {name}: that interface has no port in net.toml")
    names = [each.name for each in network.interfaces if each.port is not None]
    hint = did_you_mean(name, names) or f"it has {', '.join(names) or 'none with a port'}"
    raise CaptureError(f"--on {name}: net.toml has no such interface; {hint}")


def _sources(given: Input, network: Network) -> Iterator[Source]:
    if given.path == "-" or not Path(given.path).is_dir():
        yield Source(Capture(given.path), None if given.on is None else _interface(network, given.on))
        return
    if given.on is not None:
        raise CaptureError(f"{given.path}: is a folder, whose files name their interfaces; leave out --on")
    files = [(path, end) for end in _SUFFIXES for path in sorted(Path(given.path).glob(f"*{end}"))]
    if not files:
        raise CaptureError(f"{given.path}: holds no DEVICE_in.pcap, as `--pcap` writes them")
    for path, end in files:
        device = path.name.removesuffix(end)
        if (on := named(network, device)) is None:
            raise CaptureError(f"{path}: net.toml has no device {device}; give each file with --on")
        yield Source(Capture(path), on, _SUFFIXES[end])


def _check_files(job: Job, sources: Sequence[Source]) -> None:
    if [each.path for each in job.inputs].count("-") > 1:
        raise CaptureError("standard input can hold only one capture")
    taken = [
        job.startup.file,
        *filter(None, [job.startup.net]),
        *(Path(source.capture.name) for source in sources),
    ]
    if any(each.path == "-" for each in job.inputs):
        taken.append(Path("/dev/stdin"))
    for output in filter(None, (job.passed, job.pflog)):
        if not output.is_char_device() and any(_same_file(output, other) for other in taken):
            raise CaptureError(f"{output}: this replay already uses that file; write to another")
        taken.append(output)


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _warnings(captures: Sequence[Capture], config: Configuration) -> Iterator[str]:
    for capture in captures:
        if capture.cut:
            yield f"{capture.name}: warning: the file ends inside a record, after {capture.frames} packets"
    if config.options.syncookies is not Syncookies.NEVER:
        yield "warning: a connection that meets a syncookie is blocked, since the live secret is unknown"
