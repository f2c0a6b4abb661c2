"""Run the PTF tests on every switch present, each run in namespaces of its own.

A SPEC is a suite (a file of ptf-tests/, without .py) or suite.Class.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from p4pf.topo.errors import SetupError
from p4pf.topo.namespaces import can_isolate
from p4pf.topo.switch import TARGETS, available_targets, choose_target

SUITES = Path(__file__).resolve().parents[1] / "ptf-tests"
TEST_SECONDS = os.environ.get("P4PF_TEST_SECONDS", "600")


def all_suites():
    return sorted(path.stem for path in SUITES.glob("*.py"))


def run_ptf(target, specs, shard=0, shards=1, live=False):
    """Returns ptf's output, and the counts of tests passed, failed and skipped."""
    with tempfile.TemporaryDirectory(prefix="ptf-") as folder:
        # ptf imports every file of its test folder, so it gets one with only the suites asked for.
        for suite in {spec.partition(".")[0] for spec in specs}:
            Path(folder, f"{suite}.py").symlink_to(SUITES / f"{suite}.py")
        command = [sys.executable, "-m", "p4pf.topo.namespaces", str(Path(sys.executable).with_name("ptf"))]
        command += ["--test-dir", folder, "--pypath", str(SUITES), "--platform", "dummy", "--quiet"]
        command += ["--log-file", f"{folder}/ptf.log", "--test-params", f"target={target!r}"]
        command += ["--num-shards", str(shards), "--shard-id", str(shard)]
        command += ["--test-case-timeout", TEST_SECONDS, *specs]
        lines = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as ptf:
            for line in ptf.stdout:
                lines.append(line)
                if live:
                    print(line, end="", flush=True)
    return "".join(lines), _count("".join(lines), ptf.returncode)


def _count(output, status):
    summary = re.search(r"^Ran (\d+) tests? in .*\n\n(.*)", output, re.MULTILINE)
    if not summary:
        return Counter(failed=1)
    kinds = Counter({kind: int(number) for kind, number in re.findall(r"(\w+)=(\d+)", summary[2])})
    failed = max(kinds["failures"] + kinds["errors"], int(status != 0))
    passed = max(0, int(summary[1]) - failed - kinds["skipped"])
    return Counter(passed=passed, failed=failed, skipped=kinds["skipped"])


def format_counts(counts):
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"


def main():
    parser = argparse.ArgumentParser(prog="ptf-tests/run", description=__doc__)
    parser.add_argument("--target", choices=TARGETS, help="only this switch")
    parser.add_argument("--shards", type=int, default=1, help="split each switch's tests into parallel runs")
    parser.add_argument("specs", nargs="*", metavar="SPEC")
    args = parser.parse_args()
    specs = [Path(spec).name.removesuffix(".py") for spec in args.specs] or all_suites()
    if unknown := {spec.partition(".")[0] for spec in specs} - set(all_suites()):
        parser.error(f"no suite {', '.join(unknown)}; the suites are {', '.join(all_suites())}")
    if not can_isolate():
        raise SetupError("PTF tests make network namespaces, which needs root; use sudo")
    total = Counter()
    for target in [choose_target(args.target)] if args.target else available_targets():
        print(f"== PTF on {target}", flush=True)
        live = args.shards == 1
        with ThreadPoolExecutor(args.shards) as pool:
            runs = [pool.submit(run_ptf, target, specs, n, args.shards, live) for n in range(args.shards)]
            for output, counts in (run.result() for run in runs):
                print("" if live else output, end="")
                total += counts
    print(format_counts(total))
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SetupError as error:
        sys.exit(f"ptf-tests/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
