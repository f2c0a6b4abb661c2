"""`make test`: lint, types, unit tests and PTF tests, several at a time, and one total."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from run_ptf import TEST_SECONDS, all_suites, format_counts, run_ptf

from p4pf.topo.namespaces import can_isolate
from p4pf.topo.switch import BMV2, available_targets

ROOT = Path(__file__).resolve().parents[1]
# A job waits for a third of its time, so it takes this many to keep two cores busy.
PARALLEL_JOBS = 4
PARTS = 3
FLOOD_SUITES = ["fair_shares", "overload"]  # as long as a part of all the others


def tool(*arguments, **environment):
    result = subprocess.run(
        [sys.executable, "-m", *arguments],
        cwd=ROOT,
        env={**os.environ, **environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return result.stdout, Counter(failed=1) if result.returncode else Counter(passed=1)


def pytest(*arguments):
    with tempfile.NamedTemporaryFile(suffix=".xml") as report:
        options = ["-q", "--durations=5", f"--timeout={TEST_SECONDS}", f"--junitxml={report.name}"]
        output, verdict = tool("pytest", *options, *arguments)
        if not os.path.getsize(report.name):
            return output, Counter(failed=1)
        totals = ElementTree.parse(report.name).find("testsuite").attrib
    failed, skipped = int(totals["failures"]) + int(totals["errors"]), int(totals["skipped"])
    passed = int(totals["tests"]) - failed - skipped
    return output, Counter(passed=passed, failed=max(failed, verdict["failed"]), skipped=skipped)


def parts(files):
    """Whole files, because the tests of one file share their firewalls."""
    return [(f"part {number + 1} of {PARTS}", files[number::PARTS]) for number in range(PARTS)]


def jobs():
    """The quick checks first, for early news; then the longest first, so both cores finish together."""
    yield "ruff check", partial(tool, "ruff", "check", ".")
    yield "ruff format", partial(tool, "ruff", "format", "--check", ".")
    yield "unit tests", partial(pytest, "--ignore=tests/lab", "--ignore=tests/analysis")
    for part, files in parts(sorted(ROOT.glob("tests/lab/**/test_*.py"))):
        yield f"lab tests, {part}", partial(pytest, *files)
    others = [suite for suite in all_suites() if suite not in FLOOD_SUITES]
    for part, suites in [("floods", FLOOD_SUITES), *parts(others)]:
        for target in available_targets() if can_isolate() else ():
            yield f"PTF on {target}, {part}", partial(run_ptf, target, suites)
    yield "unit tests of the analysis", partial(pytest, "tests/analysis")
    yield "mypy", partial(tool, "mypy", "-p", "p4pf", "-p", "examples", MYPYPATH=".venv/types")


def omissions():
    if not can_isolate():
        yield "PTF and lab tests: they make network namespaces, which needs root (sudo make test)"
    if "bmv2" not in available_targets():
        yield f"tests on BMv2: {BMV2} is not on PATH"
    if not os.environ.get("P4PF_CORPUS"):
        yield "tests on outside rule sets: P4PF_CORPUS is not set"


def timed(name, job):
    start = time.monotonic()
    output, counts = job()
    return output, counts, f"{name} ({time.monotonic() - start:.0f} s): {format_counts(counts)}"


def main():
    # The tests start p4pf hundreds of times, and compiling it takes almost half of each start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    total, summaries = Counter(), []
    with ThreadPoolExecutor(PARALLEL_JOBS) as pool:
        try:
            for finished in as_completed([pool.submit(timed, *job) for job in jobs()]):
                output, counts, summary = finished.result()
                print(f"== {summary}\n{output}", flush=True)
                total += counts
                summaries.append(summary)
        except KeyboardInterrupt:
            pool.shutdown(cancel_futures=True)
            return 130
    print("== Summary", *summaries, *(f"NOT RUN: {each}" for each in omissions()), sep="\n")
    print(format_counts(total))
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
