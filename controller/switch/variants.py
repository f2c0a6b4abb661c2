"""A P4 program to run in place of the built-in one: found, compiled, checked and optimized as ours is."""

import json
import os
import sys
from pathlib import Path

from google.protobuf import text_format

from p4pf.common.cache import remembered
from p4pf.common.errors import SetupError
from p4pf.controller.switch.pipeline import Pipeline, PipelineError
from p4pf.p4src import controls, generate
from p4pf.p4src.generate import COMPILER, CompileError
from p4pf.p4src.generated.layout import DIGEST
from p4pf.p4src.layouts import Layout, LayoutError
from p4pf.p4src.optimizer.program import UnsupportedError

OPTIMIZE_VARIABLE = "P4PF_OPTIMIZE"
_CACHE, _KEPT = "pipelines-v1", 20


def load_pipeline(path: Path | None) -> Pipeline:
    """What a switch is to run."""
    if path is None:
        return Pipeline.builtin()
    pipeline = read_pipeline(path)
    if is_optimized(pipeline) or os.environ.get(OPTIMIZE_VARIABLE) == "0":
        return pipeline
    if pipeline.program == (generate.GENERATED / "p4pf.json").read_bytes():
        return with_program(pipeline, Pipeline.builtin().program.decode())

    def optimize() -> str:
        _say(f"optimizing {path}")
        return generate.optimized(pipeline.program.decode())

    try:
        return with_program(pipeline, remembered(_CACHE, _tools() + pipeline.program, optimize, _KEPT))
    except UnsupportedError as error:
        _say(f"warning: {path} runs as p4c wrote it, which is far slower on BMv2: {error}")
        return pipeline


def read_pipeline(path: Path) -> Pipeline:
    """As p4c wrote it, which is how `trace --tables` needs it."""
    try:
        pipeline = _read(path)
        pipeline.check()
    except (PipelineError, CompileError, LayoutError) as error:
        raise SetupError(f"--pipeline {path}: {error}") from None
    return pipeline


def is_optimized(pipeline: Pipeline) -> bool:
    return b'"action_calls":' in pipeline.program  # p4c makes none


def with_program(pipeline: Pipeline, program: str) -> Pipeline:
    return Pipeline(program.encode(), text_format.MessageToString(pipeline.p4info))


def save_pipeline(pipeline: Pipeline, folder: Path) -> Path:
    """For the `--pipeline` of other processes, which then run this very program whatever is edited."""
    (folder / "pipeline.p4info.txtpb").write_text(text_format.MessageToString(pipeline.p4info))
    (path := folder / "pipeline.json").write_bytes(pipeline.program)
    return path


def _say(text: str) -> None:
    print(f"p4pf: {text}", file=sys.stderr, flush=True)


def _tools() -> bytes:
    """Our own code that a cached program depends on."""
    paths = (*generate.SOURCES.glob("*.py"), *generate.SOURCES.glob("optimizer/*.py"))
    return b"".join(path.read_bytes() for path in sorted(paths))


def _read(path: Path) -> Pipeline:
    if not path.exists():
        raise SetupError(f"--pipeline: {path} does not exist")
    if path.is_dir():
        programs = [each for each in path.glob("*.json") if _p4infos(path, each.stem)]
        found = programs or list(path.glob("*.json")) or list(path.glob("p4pf.p4"))
        path = _only(found, f"p4pf.p4 or p4c JSON file in {path}")
    if path.suffix == ".p4":
        return _compile(path)
    p4infos = _p4infos(path.parent, path.stem) or _p4infos(path.parent, "*")
    pipeline = Pipeline.load(
        path, _only(p4infos, f"P4Info file (such as {path.stem}.p4info.txtpb) beside {path}")
    )
    return _with_spans(pipeline, path)


def _with_spans(pipeline: Pipeline, path: Path) -> Pipeline:
    """For the output of a p4c that the user ran, whose sources may be near."""
    if is_optimized(pipeline) or f'"{controls.SPANS}":'.encode() in pipeline.program:
        return pipeline
    try:
        tree = json.loads(pipeline.program)
        controls.add_spans(tree, [path.parent, Path(), path.absolute().parent.parent])
    except json.JSONDecodeError as error:
        raise PipelineError(f"line {error.lineno}: not JSON: {error.msg}") from None
    except (ValueError, KeyError, TypeError):
        raise PipelineError(f"not the JSON that {COMPILER} writes") from None
    return with_program(pipeline, json.dumps(tree, separators=(",", ":")))


def _compile(source: Path) -> Pipeline:
    # The program includes the generated layout, so an edit to layout.p4 alone would go unnoticed.
    if (source.parent / "layout.p4").exists() and Layout(source.parent).digest != DIGEST:
        raise PipelineError("its layout.p4 has changed: run `make p4` in its checkout, and p4pf from there")

    def compile_it() -> str:
        _say(f"compiling {source}, which takes a minute or two after each change")
        return "\0".join(generate.compile_program(source))

    key = _tools() + generate.fingerprint(source)
    program, _, p4info = remembered(_CACHE, key, compile_it, _KEPT).partition("\0")
    return Pipeline(program.encode(), p4info)


def _p4infos(folder: Path, stem: str) -> list[Path]:
    patterns = (f"{stem}.txtpb", f"{stem}.*p4info*.txt*")
    return sorted({each for pattern in patterns for each in folder.glob(pattern)})


def _only(paths: list[Path], what: str) -> Path:
    if len(paths) != 1:
        raise SetupError(f"--pipeline: expected one {what}, and found {len(paths)}")
    return paths[0]
