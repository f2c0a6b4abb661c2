"""Run the PTF tests on every switch present, each run in namespaces of its own.

A SPEC is a suite (a file of ptf-tests/, without .py) or the path of any file. Either may end in .Class.
"""

import argparse
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from tiers import can_isolate

from p4pf.common.errors import SetupError
from p4pf.topo.switch import TARGETS, available_targets, choose_target

SUITES = Path(__file__).resolve().parents[1] / "ptf-tests"
TEST_SECONDS = os.environ.get("P4PF_TEST_SECONDS", "600")
_SKIP = re.compile(r"""^(\w+)\.\w+(?:\n.*)?? \.\.\. skipped ['"](.*)['"]$""", re.MULTILINE)
# Not a link, so that a suite finds the data and the modules beside it, as a script does.
LOADER = """\
import os, sys
__file__ = {!r}
sys.path.insert(0, os.path.dirname(__file__))
with open(__file__, "rb") as _file:
    exec(compile(_file.read(), __file__, "exec"))
"""


class Outcome(NamedTuple):
    output: str
    counts: Counter  # of tests passed, failed and skipped
    skips: list  # the file and the reason of each test that did not run


def all_suites():
    return sorted(path.stem for path in SUITES.glob("*.py"))


def locate(spec):
    """The file that a spec means, and `.Class` or nothing. Only a bare name means a suite of ours."""
    if "/" not in spec and "py" not in spec.split(".")[1:]:
        suite, dot, test = spec.partition(".")
        return SUITES / f"{suite}.py", dot + test
    path = Path(spec).absolute()
    if path.is_file() or path.suffix == ".py":
        return path, ""
    stem = path.with_suffix("")
    return Path(f"{str(stem).removesuffix('.py')}.py"), path.suffix


def _module(path):
    """ptf runs a module already loaded, or a group such as `all`, in place of a file of that name."""
    return path.stem if path.parent == SUITES else "file_" + re.sub(r"\W", "_", path.name.removesuffix(".py"))


def run_ptf(target, specs, shard=0, shards=1, live=False):
    located = [locate(spec) for spec in specs]
    with tempfile.TemporaryDirectory(prefix="ptf-") as folder:
        # ptf imports every file of its test folder, so it gets one with only the suites asked for.
        for path, _ in located:
            Path(folder, f"{_module(path)}.py").write_text(LOADER.format(str(path)))
        command = [sys.executable, "-P", "-m", "p4pf.topo.namespaces"]
        command += [str(Path(sys.executable).with_name("ptf"))]
        command += ["--test-dir", folder, "--platform", "dummy", "--quiet"]
        command += ["--pypath", str(SUITES), "--pypath", str(Path(__file__).resolve().parent)]
        command += ["--log-file", f"{folder}/ptf.log", "--test-params", f"target={target!r}"]
        command += ["--num-shards", str(shards), "--shard-id", str(shard)]
        command += ["--test-case-timeout", TEST_SECONDS, *(_module(path) + test for path, test in located)]
        lines = []
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as ptf:
            for line in ptf.stdout:
                lines.append(line)
                if live:
                    print(line, end="", flush=True)
    output = "".join(lines)
    skips = [(f"{suite} on {target}", reason) for suite, reason in _SKIP.findall(output)]
    return Outcome(output, _count(output, ptf.returncode), skips)


def _count(output, status):
    summary = re.search(r"^Ran (\d+) tests? in .*\n\n(.*)", output, re.MULTILINE)
    if not summary:
        return Counter(failed=1)
    kinds = Counter({kind: int(number) for kind, number in re.findall(r"(\w[\w ]*)=(\d+)", summary[2])})
    failed = max(kinds["failures"] + kinds["errors"] + kinds["unexpected successes"], int(status != 0))
    skipped = kinds["skipped"] + kinds["expected failures"]
    return Counter(passed=max(0, int(summary[1]) - failed - skipped), failed=failed, skipped=skipped)


def format_counts(counts):
    return f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped"


def main():
    parser = argparse.ArgumentParser(prog="ptf-tests/run", description=__doc__)
    parser.add_argument("--target", choices=TARGETS, help="only this switch")
    parser.add_argument("--shards", type=int, default=1, help="split each switch's tests into parallel runs")
    parser.add_argument("specs", nargs="*", metavar="SPEC")
    args = parser.parse_args()
    # A file from elsewhere has a run to itself, so that no other of its name, or beside it, stands in for it.
    batches = defaultdict(list)
    for spec in args.specs or all_suites():
        path, _ = locate(spec)
        if not path.is_file():
            parser.error(f"no file {path}; the suites are {', '.join(all_suites())}")
        batches[SUITES if path.parent == SUITES else path].append(spec)
    if not can_isolate():
        raise SetupError("PTF tests make network namespaces, which needs root; use sudo")
    total = Counter()
    for target in [choose_target(args.target)] if args.target else available_targets():
        print(f"== PTF on {target}", flush=True)
        live = args.shards == 1
        with ThreadPoolExecutor(args.shards) as pool:
            parts = itertools.product(batches.values(), range(args.shards))
            runs = [pool.submit(run_ptf, target, specs, n, args.shards, live) for specs, n in parts]
            for output, counts, _ in (run.result() for run in runs):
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
