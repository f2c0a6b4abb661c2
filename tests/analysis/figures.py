"""Times each analysis on the outside rule sets. docs/benchmarks.md says how to run it."""

import argparse
import contextlib
import io
import sys
import time

from analysis_support import classbench, corpus, subject

from p4pf.cli.analysis_flags import load_subject
from p4pf.compiler.analysis.compare import Result, compare
from p4pf.compiler.analysis.lint import lint
from p4pf.compiler.analysis.optimizer import optimize
from p4pf.compiler.diagnostics import ConfigError


def subjects():
    """All of them, or those whose names start with the arguments."""
    wanted = tuple(sys.argv[1:]) or ""
    for root in sorted(each for each in corpus("real").glob("*-*") if each.name.startswith(wanted)):
        flags = argparse.Namespace(root=root, dialect="auto", macros=[], net=None)
        flags.fixed_anchors = root.name.startswith("06-")
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                loaded = load_subject(flags, str(root / "etc/pf.conf"))
        except ConfigError:
            continue
        yield root.name, loaded
    for name in ("acl1_1k", "fw1_1k"):
        if name.startswith(wanted):
            yield f"ClassBench {name}", subject(classbench(name))


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), f"{time.process_time() - start:.1f}"


if __name__ == "__main__":
    for name, original in subjects():
        findings, linting = timed(lint, original)
        result, optimizing = timed(optimize, original)
        proof, proving = timed(compare, original, original.rewritten(result.text))
        assert proof.result is Result.SAME
        rules, visited = "{} → {}".format(*result.rules), "{:.1f} → {:.1f}".format(*result.visited)
        print(
            f"| {name} | {rules} | {visited} | {len(findings)} | {linting} | {proving} | {optimizing} |",
            flush=True,
        )
