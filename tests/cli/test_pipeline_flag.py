"""A program given with --pipeline is checked before any switch sees it."""

import asyncio
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from p4pf.cli.pipeline_flag import load_pipeline
from p4pf.common.errors import SetupError
from p4pf.controller.firewall import running
from p4pf.controller.switch.pipeline import Pipeline, PipelineError
from p4pf.p4src.generated.layout import DIGEST

ROOT = Path(__file__).parents[2]
P4INFO = (ROOT / "p4src/generated/p4pf.p4info.txtpb").read_text()


def load(folder, p4info, program=f'{{"name": "layout_{DIGEST}"}}'):
    (folder / "mine.json").write_text(program)
    (folder / "mine.p4info.txtpb").write_text(p4info)
    return load_pipeline(folder)


def test_a_copy_of_the_built_in_program_is_taken(tmp_path):
    assert load(tmp_path, P4INFO).p4info == Pipeline.builtin().p4info


def test_a_copy_needs_the_index_of_groups(tmp_path):
    with pytest.raises(SetupError, match=r"has no table named filter_in\.index;"):
        load(tmp_path, P4INFO.replace('.index"', '.renamed"'))


@pytest.mark.parametrize("theirs", ["0123456789abcdef", "none"])
def test_a_program_with_another_layout_is_refused_whatever_its_p4info(theirs, tmp_path):
    program = Pipeline.builtin().program.decode().replace(DIGEST, theirs)
    with pytest.raises(SetupError, match=f"has layout {theirs}, and this controller {DIGEST}: .*make p4"):
        load(tmp_path, P4INFO, program)


def test_a_controller_sends_no_switch_a_program_with_another_layout():
    link = SimpleNamespace(pipeline=Pipeline(b"{}", P4INFO))
    with pytest.raises(PipelineError, match="has layout none"):
        asyncio.run(running(link, None, None, None).__aenter__())


def test_a_copy_whose_layout_was_edited_is_refused(tmp_path):
    shutil.copytree(ROOT / "p4src", tmp_path / "copy", ignore=shutil.ignore_patterns("*.json"))
    layout = tmp_path / "copy/layout.p4"
    layout.write_text(layout.read_text().replace("NO_HOST = 27", "NO_HOST = 28"))
    with pytest.raises(SetupError, match=r"its layout\.p4 has changed: run `make p4`"):
        load_pipeline(tmp_path / "copy/p4pf.p4")


def test_an_unrelated_program_is_refused():
    with pytest.raises(SetupError, match="has no table named ruleset; start from a copy of p4src/"):
        load_pipeline(ROOT / "tests/engine/sampler")


@pytest.mark.parametrize(
    ("kind", "name"), [("table", "neighbors"), ("counter", "punts"), ("meter", "source_meters")]
)
def test_what_is_missing_is_named(kind, name, tmp_path):
    with pytest.raises(SetupError, match=f"has no {kind} named {name};"):
        load(tmp_path, P4INFO.replace(f'{name}"', 'renamed"'))
