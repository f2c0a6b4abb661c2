"""Lint, types, unit tests and PTF tests, several at a time, with one total and a list of what did not run."""

import argparse
import ast
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from xml.etree import ElementTree

from run_ptf import TEST_SECONDS, Outcome, all_suites, format_counts, run_ptf
from tiers import DEADLINE_VARIABLE, OTHER_TIER, OUT_OF_TIME, TIER_VARIABLE, can_isolate

from p4pf.common import bpf
from p4pf.topo.switch import BMV2, available_targets

ROOT = Path(__file__).resolve().parents[1]
# A job waits for a third of its time, so it takes this many to keep two cores busy.
PARALLEL_JOBS = 4


def tool(name, *arguments, **environment):
    result = subprocess.run(
        [Path(sys.executable).with_name(name), *arguments],
        cwd=ROOT,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return Outcome(result.stdout, Counter(failed=1) if result.returncode else Counter(passed=1), [])


def reason_of(skip):
    """For a whole file, pytest has the reason only in the element's text, after the path and the line."""
    if skip.get("message") == "collection skipped":
        return ast.literal_eval(skip.text)[2].removeprefix("Skipped: ")
    return skip.get("message")


def pytest(files):
    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        options = ["-q", "-rfE", "--durations=5", f"--timeout={TEST_SECONDS}", f"--junitxml={report.name}"]
        output, verdict, _ = tool("pytest", *options, *files)
        if not os.path.getsize(report.name):
            return Outcome(output, Counter(failed=1), [])
        suite = ElementTree.parse(report.name).find("testsuite")
    failed, skipped = int(suite.get("failures")) + int(suite.get("errors")), int(suite.get("skipped"))
    passed = int(suite.get("tests")) - failed - skipped
    skips = [
        (case.get("classname") or case.get("name"), reason_of(skip))
        for case in suite.iter("testcase")
        for skip in case.iter("skipped")
        if skip.get("type") != "pytest.xfail"
    ]
    return Outcome(
        output, Counter(passed=passed, failed=max(failed, verdict["failed"]), skipped=skipped), skips
    )


def parts(title, job, files, count):
    """Whole files, because the tests of one file share their firewalls."""
    for number in range(count):
        yield f"{title}, part {number + 1} of {count}", partial(job, files[number::count])


def jobs(tier):
    """Kinds take turns, so that some compute while others wait. Short jobs come last, to finish together."""
    files = sorted(ROOT.glob("tests/**/test_*.py"))
    lab = [file for file in files if file.is_relative_to(ROOT / "tests/lab")]
    targets = available_targets() if can_isolate() else ()

    def ptf(target):
        job = partial(run_ptf, target)
        return parts(f"PTF on {target}", job, all_suites(), 3) if target in targets else ()

    if tier != "slow":
        yield "ruff check", partial(tool, "ruff", "check", ".")
        yield "ruff format", partial(tool, "ruff", "format", "--check", ".")
        yield "layers", partial(tool, "lint-imports", "--no-cache")
        yield "mypy", partial(tool, "mypy", "-p", "p4pf", "-p", "examples", MYPYPATH=".venv/types")
    units = parts("unit tests", pytest, [file for file in files if file not in lab], 5)
    kinds = units, parts("lab tests", pytest, lab, 3), ptf("embedded"), ptf("kernel")
    yield from filter(None, chain(*zip_longest(*kinds)))
    yield from ptf("bmv2")


def omissions(tier, skips):
    files = defaultdict(Counter)
    for file, reason in skips:
        files[reason][file] += 1
    if (others := files.pop(OTHER_TIER, None)) and tier == "quick":
        yield f"{others.total()} slow tests, such as floods, crashes and installs (make test-full)"
    for reason, counts in files.items():
        where = ", ".join(f"{file} ({count})" for file, count in sorted(counts.items()))
        yield f"{reason}: {where}" if reason == OUT_OF_TIME else f"{counts.total()} skipped: {reason}"
    if not can_isolate():
        yield "all PTF tests: they make network namespaces, which needs root (sudo make test)"
    if "bmv2" not in available_targets():
        yield f"all tests on BMv2: {BMV2} is not on PATH"
    if cause := bpf.obstacle():
        yield f"all tests on the kernel switch: {cause}"
    if not os.environ.get("P4PF_CORPUS"):
        yield "all tests on outside rule sets and pf's traces: P4PF_CORPUS is not set"


def timed(name, job):
    start = time.monotonic()
    output, counts, skips = job()
    # The tier that was not asked for gets one line at the end.
    counts["skipped"] -= sum(reason == OTHER_TIER for _, reason in skips)
    output = "".join(
        line for line in output.splitlines(keepends=True) if f"skipped '{OTHER_TIER}'" not in line
    )
    return Outcome(
        output, counts, skips
    ), f"{name} ({time.monotonic() - start:.0f} s): {format_counts(counts)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tier", choices=["quick", "slow", "all"])
    parser.add_argument("--seconds", type=float, default="inf", help="start no test after this long")
    args = parser.parse_args()
    start = time.time()
    os.environ |= {TIER_VARIABLE: args.tier, DEADLINE_VARIABLE: str(start + args.seconds)}
    # The tests start p4pf hundreds of times, and compiling it takes almost half of each start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    total, summaries, skips = Counter(), [], []
    with ThreadPoolExecutor(PARALLEL_JOBS) as pool:
        try:
            for finished in as_completed([pool.submit(timed, *job) for job in jobs(args.tier)]):
                outcome, summary = finished.result()
                print(f"== {summary}\n{outcome.output}", flush=True)
                total += outcome.counts
                skips += outcome.skips
                summaries.append(summary)
        except KeyboardInterrupt:
            pool.shutdown(cancel_futures=True)
            return 130
    print(f"== Summary ({time.time() - start:.0f} s)", *summaries, sep="\n")
    print(*(f"NOT RUN: {each}" for each in omissions(args.tier, skips)), format_counts(total), sep="\n")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
