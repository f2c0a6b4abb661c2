"""`p4pf trace --tables`: runs the packet through the P4 program, and puts its way into lines."""

import argparse
import textwrap
from collections.abc import Iterator, Mapping

from p4pf.compiler.analysis.journey import Journey
from p4pf.compiler.analysis.probes import Probe
from p4pf.compiler.analysis.subject import Subject
from p4pf.compiler.analysis.treatment import Aspect, Fate
from p4pf.compiler.diagnostics import printable
from p4pf.controller.rulesets.sources import Source
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.controller.switch.variants import read_pipeline
from p4pf.p4src.generate import GENERATED
from p4pf.p4src.generated.layout import CPU_PORT, Op
from p4pf.replay.tracing.steps import Json
from p4pf.replay.tracing.tracer import tracer

_WIDTH, _NAME_WIDTH = 100, 60
_INDENT = " " * 10


def unoptimized() -> Pipeline:
    """The optimizer merges and drops register reads, so only p4c's own output follows the source."""
    return Pipeline.load(GENERATED / "p4pf.json", GENERATED / "p4pf.p4info.txtpb")


def follow(args: argparse.Namespace, subject: Subject, probe: Probe, journey: Journey) -> Json:
    """`journey` is what the rules alone give."""
    pipeline = read_pipeline(args.pipeline) if args.pipeline else unoptimized()
    file = None if args.file == "-" else subject.name
    source = Source(subject.text, file, macros=dict(args.macros), dialect=subject.ruleset.dialect)
    with tracer(source, subject.inputs, subject.network, pipeline, probe.frame.next_mac) as firewall:
        way = firewall.trace(probe)
    return way | {"agrees": agrees(way, journey.treatment), "host_left_out": subject.network.per_link}


def agrees(way: Json, said: Mapping[Aspect, str]) -> bool:
    verdict = Fate.REASSEMBLED if said[Aspect.VERDICT] == Fate.REASSEMBLED_NO_DF else said[Aspect.VERDICT]
    return way["verdict"] == verdict and way["interface"] in (
        None,
        said.get(Aspect.INTERFACE, way["interface"]),
    )


def lines(way: Json) -> Iterator[str]:
    shown: dict[str, str] = {}
    for number, run in enumerate(way["runs"], 1):
        yield ""
        yield f"run {number}: {_origin(run)}"
        for step in run["steps"]:
            yield from _lookup(step) if step["op"] == "lookup" else _access(step, shown)
        yield from (f"  out     {_output(each)}" for each in run["outputs"])
        if not run["outputs"]:
            yield "  out     nothing"
    detail = f" by {way['interface']}" if way["interface"] else f" ({way['reason']})" if way["reason"] else ""
    yield ""
    yield f"pipeline: {way['verdict']}{detail}"
    if way["host_left_out"]:
        yield "  the pipeline routed in the place of the host, which would take one run in and another out"
    if not way["agrees"]:
        yield "  that differs from the result of the rules above"


def _port(end: Json) -> str:
    return f"port {end['port']}" + (f" ({end['interface']})" if end["interface"] else "")


def _origin(run: Json) -> str:
    if run["command"] is None:
        return f"the packet arrives on {_port(run)}"
    if run["command"] == Op.RECEIVE.label:
        return "the controller sends a packet through the pipeline"
    if run["command"] == Op.TRANSMIT.label:
        return "the controller puts a frame on a port"
    return f"the controller's `{run['command']}` command"


def _output(output: Json) -> str:
    if output["port"] != CPU_PORT:
        return f"{_port(output)}, {len(output['frame']) // 2} bytes"
    if output["punt"] == "answer":
        return "the answer, to the controller"
    return f"a punt to the controller: {output['punt'] or 'of no known kind'}"


def _heading(verb: str, text: str, step: Json) -> str:
    place = f"{step['file']}:{step['line']}" if step["file"] else ""
    return f"  {verb:7} {text:{_NAME_WIDTH}}  {place}".rstrip()


def _detail(label: str, text: str) -> list[str]:
    first = f"{_INDENT}{label:7}"
    return textwrap.wrap(
        text, _WIDTH, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )


def pairs(values: list[Json]) -> str:
    """A field's name is its last part, unless two would then be alike."""
    names = [each["name"].rpartition(".")[2] for each in values]
    if len(set(names)) < len(names):
        names = [each["name"] for each in values]
    return ", ".join(f"{name}={each['text']}" for name, each in zip(names, values, strict=True))


def call(step: Json) -> str:
    return f"{step['action'].rpartition('.')[2]}({pairs(step['params'])})"


def _lookup(step: Json) -> Iterator[str]:
    yield _heading("hit" if step["hit"] else "miss" if step["key"] else "default", step["name"], step)
    yield from _detail("key", pairs(step["key"]))
    if entry := step["entry"]:
        # An exact field only repeats the key.
        loose = pairs([each for each in entry["match"] if each["kind"] != "exact"])
        yield from _detail("entry", loose + (f", priority {entry['priority']}" if entry["priority"] else ""))
        yield from _detail("from", printable(entry["metadata"] or ""))
    yield from _detail("action", call(step))


def _access(step: Json, shown: dict[str, str]) -> Iterator[str]:
    """`shown` has the last value of each cell, so that a long one is not repeated."""
    cell = f"{step['name']}[{step['index']}]"
    if not step["in_range"]:
        whole = f"{cell}: out of range"
    elif "value" in step:
        whole = f"{cell} = {step['text']}"
    else:
        whole = f"{cell} ({step['text']})" if "text" in step else cell
    if "value" not in step or len(whole) <= _NAME_WIDTH:
        yield _heading(step["op"], whole, step)
    elif shown.get(cell) == step["value"]:
        yield _heading(step["op"], f"{cell}, as above", step)
    else:
        yield _heading(step["op"], cell, step)
        yield from _detail("value", step["text"])
    shown[cell] = step.get("value", "")
