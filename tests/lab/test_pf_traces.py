"""Packets recorded from OpenBSD's own pf, played through p4pf by the corpus's player."""

import functools
import importlib
import json
import os
import select
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from lab_support import needs_bmv2, needs_kernel, needs_root

from p4pf.cli.pfctl.main import run as pfctl

FOLDER = Path(os.environ.get("P4PF_CORPUS", ""), "pf-traces")
if "P4PF_CORPUS" not in os.environ or not FOLDER.is_dir():
    pytest.skip("the traces of pf are in P4PF_CORPUS, which is not set", allow_module_level=True)

pytestmark = needs_root
TRACES = [
    trace
    for name in ("traces.jsonl", "differences.jsonl", "refused.jsonl")
    for trace in map(json.loads, (FOLDER / name).read_text().splitlines())
    if trace["kind"] != "pf-quirk"
]
FIREWALLS = {"embedded": 3, "kernel": 3, "bmv2": 2}  # at once: most of a trace is spent listening to silence
SHARES = {"sample": TRACES[::6], "rest": [trace for number, trace in enumerate(TRACES) if number % 6]}
RUNS = [(target, share) for target in FIREWALLS for share in SHARES]

# docs/differences.md gives the reasons. In none of these does a packet pass that pf blocks.
DIFFERENT = {
    "documented-difference/binat-network-plain": "networks map host for host",
    "documented-difference/block-return-outbound-after-rdr": "the answer hides the inner address",
    "documented-difference/blocked-outbound-leaves-state": "a blocked packet leaves no state",
    "documented-difference/fragments-smaller-link-v6": "no fragment of a refused datagram leaves",
    "documented-difference/fragments-tiny-first-v6": "the first fragment must hold all headers",
    "documented-difference/fragments-two-interfaces": "fragments of two interfaces are not joined",
    "documented-difference/kill-one-state": "both states are killed",
    "documented-difference/modulate-synproxy-syncookies-blocked": "a blocked SYN gets no cookie",
    "documented-difference/modulate-synproxy-synproxy-blocked-out": "a blocked SYN is not proxied",
    "documented-difference/pools-routing-round-robin-blocked": "a blocked packet takes no turn",
    "documented-difference/tcp-syn-fin": "SYN with FIN is dropped",
    "documented-difference/tcp-syn-fin-bare": "SYN with FIN is dropped",
    "documented-difference/translation-nat-timestamp-query": "every query gets a new id",
}


@pytest.fixture(scope="module")
def player():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        patch.setattr(sys, "dont_write_bytecode", True)
        check = importlib.import_module("check")

    class Firewall(check.Firewall):
        patience = 0

        def control(self, arguments, text=""):
            """In this process, which saves most of a trace's time."""
            status, _, errors = pfctl(["--socket", str(self.folder / "ctl"), *arguments], stdin=text)
            if status:
                raise check.Difference(f"p4pfctl {' '.join(arguments)} failed: {errors}")

        def receive(self, due, quiet):
            if due:
                select.select(self.taps.values(), [], [], self.patience)
            return super().receive(due, quiet)

        def blocked_by_pf(self, trace):
            """Plays on past every difference, and returns the steps at which only we let something out."""
            choices, steps = check.Choices(trace.get("chosen", {})), []
            self.load(trace["rules"])
            for number, step in enumerate(trace["steps"], 1):
                if "pfctl" in step:
                    self.control(step["pfctl"], step.get("input", ""))
                    continue
                self.send(step["in"], choices.packet(step))
                got = self.receive(0, check.LINGER)
                for recorded, emitted in zip(step["out"], got, strict=False):
                    choices.learn(recorded, emitted.packet)
                steps += [number] * bool(got and not step["out"])
            return steps

    def play(target, traces):
        found = {}
        with Firewall(traces[0]["net"], target, Path(sys.executable).parent) as firewall:
            for trace in traces:
                assert trace["net"] == firewall.net
                known = trace["name"] in DIFFERENT
                firewall.patience = 0 if known else 10
                found[trace["name"]] = check.play(trace, firewall), known and firewall.blocked_by_pf(trace)
        return found

    return play


@pytest.fixture(scope="module")
def results(player):
    @functools.cache
    def play(target, share):
        count = FIREWALLS[target]
        try:
            with ThreadPoolExecutor(count) as pool:
                parts = pool.map(lambda start: player(target, SHARES[share][start::count]), range(count))
                return {name: result for part in parts for name, result in part.items()}
        except (Exception, pytest.fail.Exception) as error:  # or each trace would try them all again
            return error

    def played(target, share):
        if isinstance(found := play(target, share), BaseException):
            raise found
        return found

    return played


def marks(target, share):
    needs = {"bmv2": [needs_bmv2], "kernel": [needs_kernel]}.get(target, [])
    return needs + [pytest.mark.slow(minutes=1 if share == "sample" else 2)] * (
        (target, share) != ("embedded", "sample")
    )


def case(target, share, name):
    known = [pytest.mark.xfail(reason=DIFFERENT[name], strict=True)] if name in DIFFERENT else []
    return pytest.param(target, share, name, marks=marks(target, share) + known, id=f"{target}-{name}")


@pytest.mark.parametrize(
    ("target", "share", "name"), [case(*run, trace["name"]) for run in RUNS for trace in SHARES[run[1]]]
)
def test_agrees_with_pf(results, target, share, name):
    difference, _ = results(target, share)[name]
    assert difference is None, difference


@pytest.mark.parametrize(("target", "share"), [pytest.param(*run, marks=marks(*run)) for run in RUNS])
def test_where_they_differ_nothing_passes_that_pf_blocks(results, target, share):
    leaks = {name: steps for name, (_, steps) in results(target, share).items() if name in DIFFERENT}
    assert leaks and leaks == {name: [] for name in leaks}
