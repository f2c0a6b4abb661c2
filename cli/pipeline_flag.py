"""`--pipeline`: a P4 program to run in place of the built-in one."""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from p4pf.common.errors import SetupError
from p4pf.compiler.tables.layout import TABLES
from p4pf.controller.switch.pipeline import Pipeline, PipelineError

_P4C = "p4c-bm2-ss"
# What every controller uses. Those of early accept are looked up only when it is on.
_TABLES = (*TABLES, "interfaces", "routes", "neighbors", "sessions", "timeouts")
_COUNTERS = ("addresses", "drops", "punts", "rules", "traffic")
_METERS = ("interface_meters", "source_meters")


def add_pipeline_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pipeline",
        type=Path,
        metavar="PATH",
        help="run a modified P4 program: p4c's JSON with its P4Info beside it, a folder of the two, "
        f"or a .p4 file if {_P4C} is on PATH",
    )


def load_pipeline(path: Path | None) -> Pipeline:
    if path is None:
        return Pipeline.builtin()
    try:
        return _checked(_load(path))
    except PipelineError as error:
        raise SetupError(f"--pipeline {path}: {error}") from None


def _checked(pipeline: Pipeline) -> Pipeline:
    """Once on a switch, an unrelated program would look like a missing CPU port, and have wiped the rules."""
    needs = ((pipeline.table_id, _TABLES), (pipeline.counter_id, _COUNTERS), (pipeline.meter_id, _METERS))
    try:
        for look_up, names in needs:
            for name in names:
                look_up(name)
    except PipelineError as error:
        raise PipelineError(
            f"{error}; start from a copy of p4src/, and keep what the controller uses"
        ) from None
    return pipeline


def _load(path: Path) -> Pipeline:
    if not path.exists():
        raise SetupError(f"--pipeline: {path} does not exist")
    if path.suffix == ".p4":
        return _compile(path)
    if path.is_dir():
        programs = [each for each in path.glob("*.json") if _p4infos(path, each.stem)]
        path = _only(programs or list(path.glob("*.json")), f"p4c JSON file in {path}")
    p4infos = _p4infos(path.parent, path.stem) or _p4infos(path.parent, "*")
    return Pipeline.load(
        path, _only(p4infos, f"P4Info file (such as {path.stem}.p4info.txtpb) beside {path}")
    )


def _p4infos(folder: Path, stem: str) -> list[Path]:
    patterns = (f"{stem}.txtpb", f"{stem}.*p4info*.txt*")
    return sorted({each for pattern in patterns for each in folder.glob(pattern)})


def _only(paths: list[Path], what: str) -> Path:
    if len(paths) != 1:
        raise SetupError(f"--pipeline: expected one {what}, and found {len(paths)}")
    return paths[0]


def _compile(source: Path) -> Pipeline:
    if not shutil.which(_P4C):
        raise SetupError(f"--pipeline: compiling {source} needs {_P4C} on PATH; or give p4c's JSON instead")
    with tempfile.TemporaryDirectory(prefix="p4pf-") as folder:
        program, p4info = Path(folder, "program.json"), Path(folder, "program.p4info.txtpb")
        command = [_P4C, "--p4runtime-files", str(p4info), "-o", str(program), str(source.absolute())]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise SetupError(f"{_P4C} refused {source}:\n{result.stderr.rstrip()}")
        return Pipeline.load(program, p4info)
