"""Run the PTF tests on every switch present, each run in namespaces of its own.

A SPEC is a suite (a file of ptf-tests/, without .py), the path of any file, or a folder of such files.
The first two may end in .Class. A file of your own runs in its folder, and so finds the files beside it.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tiers import can_isolate

from p4pf.cli.pipeline_flag import add_pipeline_argument
from p4pf.common.errors import ReportedError, SetupError
from p4pf.topo import bmv2_flags
from p4pf.topo.switch import TARGETS, available_targets, choose_target

SUITES = Path(__file__).resolve().parents[1] / "ptf-tests"
TEST_SECONDS = os.environ.get("P4PF_TEST_SECONDS", "600")
_SKIP = re.compile(r"""^(\w+)\.\w+(?:\n.*)?? \.\.\. skipped ['"](.*)['"]$""", re.MULTILINE)
_TEST = re.compile(rb"^\s+def runTest\b|^class \w+\([\w.]*Test\w*\)", re.MULTILINE)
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


def _expanded(specs):
    """A folder stands for its files that have tests. Others may be modules for them, or scripts."""
    for spec in specs:
        if not Path(spec).is_dir() or spec in all_suites():
            yield spec
            continue
        files = [
            each for each in sorted(Path(spec).absolute().glob("*.py")) if _TEST.search(each.read_bytes())
        ]
        if not files:
            raise SetupError(f"no file in {spec} has a class with a `runTest`")
        yield from map(str, files)


def _module(path):
    """ptf runs a module already loaded, or a group such as `all`, in place of a file of that name."""
    return path.stem if path.parent == SUITES else "file_" + re.sub(r"\W", "_", path.name.removesuffix(".py"))


def run_ptf(target, specs, shard=0, shards=1, live=False, options=None):
    """`options` are for harness/options.py."""
    located = [locate(spec) for spec in specs]
    home = located[0][0].parent
    environment = {**os.environ, "P4PF_PTF_OPTIONS": json.dumps(options or {}, default=str)}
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
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
        with subprocess.Popen(command, **pipes, cwd=None if home == SUITES else home, env=environment) as ptf:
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


def _options(args, folder):
    options = {"bmv2_flags": args.bmv2_flags}
    for name in ("rules", "net", "root"):
        if path := vars(args)[name]:
            if not path.exists():
                raise SetupError(f"{path} does not exist")
            options[name] = path.absolute()
    if args.pipeline:
        from p4pf.controller.switch.variants import load_pipeline, save_pipeline  # slow to import

        options["pipeline"] = save_pipeline(load_pipeline(args.pipeline), folder)
    return options


def main(folder):
    parser = argparse.ArgumentParser(prog="ptf-tests/run", description=__doc__)
    parser.add_argument("--target", choices=TARGETS, help="only this switch")
    parser.add_argument("--shards", type=int, default=1, help="split each switch's tests into parallel runs")
    add, meaning = partial(parser.add_argument, type=Path), "for the tests that name none"
    add("-f", "--file", dest="rules", metavar="PF.CONF", help=f"the rules {meaning}")
    add("--net", metavar="NET.TOML", help=f"the network {meaning}")
    add("--root", metavar="DIR", help="resolve the rules' absolute paths under DIR")
    add_pipeline_argument(parser)
    bmv2_flags.add_argument(parser)
    parser.add_argument("specs", nargs="*", metavar="SPEC")
    args = parser.parse_intermixed_args(bmv2_flags.attached(sys.argv[1:]))
    # A file from elsewhere has a run to itself, so that no other of its name, or beside it, stands in for it.
    batches = defaultdict(list)
    for spec in _expanded(args.specs) if args.specs else all_suites():
        path, _ = locate(spec)
        if not path.is_file():
            parser.error(f"no file {path}; the suites are {', '.join(all_suites())}")
        batches[SUITES if path.parent == SUITES else path].append(spec)
    if not can_isolate():
        raise SetupError("PTF tests make network namespaces, which needs root; use sudo")
    only = args.target or args.bmv2_flags
    targets = [choose_target(args.target or "auto", args.bmv2_flags)] if only else available_targets()
    options, total = _options(args, folder), Counter()
    for target in targets:
        print(f"== PTF on {target}", flush=True)
        live = args.shards == 1
        with ThreadPoolExecutor(args.shards) as pool:
            parts = itertools.product(batches.values(), range(args.shards))
            runs = [pool.submit(run_ptf, target, specs, n, args.shards, live, options) for specs, n in parts]
            for output, counts, _ in (run.result() for run in runs):
                print("" if live else output, end="")
                total += counts
    print(format_counts(total))
    return 1 if total["failed"] or not total else 0


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="ptf-") as scratch:
            sys.exit(main(Path(scratch)))
    except ReportedError as error:
        sys.exit(f"ptf-tests/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
