"""`--pipeline`: a P4 program to run in place of the built-in one."""

import argparse
from pathlib import Path

from p4pf.common.errors import SetupError
from p4pf.controller.switch.pipeline import Pipeline, PipelineError
from p4pf.p4src.generate import COMPILER, CompileError, compile_program
from p4pf.p4src.generated.layout import DIGEST
from p4pf.p4src.layouts import Layout, LayoutError


def add_pipeline_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pipeline",
        type=Path,
        metavar="PATH",
        help="run a modified P4 program: p4c's JSON with its P4Info beside it, a folder of the two, "
        f"or a .p4 file if {COMPILER} is on PATH",
    )


def load_pipeline(path: Path | None) -> Pipeline:
    if path is None:
        return Pipeline.builtin()
    try:
        pipeline = _load(path)
        pipeline.check()
    except (PipelineError, CompileError, LayoutError) as error:
        raise SetupError(f"--pipeline {path}: {error}") from None
    return pipeline


def _load(path: Path) -> Pipeline:
    if not path.exists():
        raise SetupError(f"--pipeline: {path} does not exist")
    if path.suffix == ".p4":
        _check_fresh(path.parent)
        program, p4info = compile_program(path)
        return Pipeline(program.encode(), p4info)
    if path.is_dir():
        programs = [each for each in path.glob("*.json") if _p4infos(path, each.stem)]
        path = _only(programs or list(path.glob("*.json")), f"p4c JSON file in {path}")
    p4infos = _p4infos(path.parent, path.stem) or _p4infos(path.parent, "*")
    return Pipeline.load(
        path, _only(p4infos, f"P4Info file (such as {path.stem}.p4info.txtpb) beside {path}")
    )


def _check_fresh(folder: Path) -> None:
    """The program includes the generated layout, so an edit to layout.p4 alone would go unnoticed."""
    if (folder / "layout.p4").exists() and Layout(folder).digest != DIGEST:
        raise PipelineError("its layout.p4 has changed: run `make p4` in its checkout, and p4pf from there")


def _p4infos(folder: Path, stem: str) -> list[Path]:
    patterns = (f"{stem}.txtpb", f"{stem}.*p4info*.txt*")
    return sorted({each for pattern in patterns for each in folder.glob(pattern)})


def _only(paths: list[Path], what: str) -> Path:
    if len(paths) != 1:
        raise SetupError(f"--pipeline: expected one {what}, and found {len(paths)}")
    return paths[0]
