"""Runs experiments one after another, and keeps what each has measured whatever happens to the next."""

import dataclasses
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from p4pf.bench.experiments import EXPERIMENTS
from p4pf.bench.run import Run
from p4pf.bench.wiring import Cores
from p4pf.common.errors import SetupError
from p4pf.common.tools import find_tool
from p4pf.topo.switch import BMV2


def _version(tool: str) -> str:
    try:
        result = subprocess.run([find_tool(tool), "--version"], capture_output=True, text=True, check=False)
    except SetupError:
        return "none"
    return next(iter(re.findall(r"\d+(?:\.\d+)+", result.stdout)), "unknown")


def describe_machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)$", cpuinfo, re.MULTILINE)
    return {
        "p4pf": version("p4pf"),
        "cpu": model[1] if model else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "virtual": " hypervisor" in cpuinfo,
        "cores": dataclasses.asdict(Cores.choose()),
        "linux": platform.release().partition("-")[0],
        "python": platform.python_version(),
    }


def run_suite(names: Sequence[str], run_in: Callable[[Path], Run], path: Path) -> bool:
    """Returns whether every experiment finished. Call it inside a private namespace."""
    tools = {"bmv2": BMV2, "iptables": "iptables-legacy", "nftables": "nft"}
    with tempfile.TemporaryDirectory() as folder:
        run = run_in(Path(folder))
        results = run.results
        results.about |= describe_machine() | {name: _version(tool) for name, tool in tools.items()}
        results.about["effort"] = dataclasses.asdict(run.effort)
        results.write(path)
        run.on_record = lambda: results.write(path)
        for place, name in enumerate(names, 1):
            run.say(f"[{place}/{len(names)}] {name}: {EXPERIMENTS[name].__doc__}")
            _attempt(run, name)
            results.write(path)
    return all(name in results.seconds for name in names)


def _attempt(run: Run, name: str) -> None:
    results, began = run.results, time.monotonic()
    results.forget(name)
    run.experiment = name
    try:
        EXPERIMENTS[name](run)
    except Exception as error:
        if os.environ.get("P4PF_DEBUG"):
            raise
        run.remark(f"Failed: {error if isinstance(error, SetupError) else repr(error)}")
    else:
        results.seconds[name] = round(time.monotonic() - began, 1)
