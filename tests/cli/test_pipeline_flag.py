"""A program given with --pipeline is checked before any switch sees it."""

from pathlib import Path

import pytest

from p4pf.cli.pipeline_flag import load_pipeline
from p4pf.common.errors import SetupError
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.p4src.generated.layout import DIGEST

ROOT = Path(__file__).parents[2]
P4INFO = (ROOT / "p4src/generated/p4pf.p4info.txtpb").read_text()


def load(folder, p4info):
    (folder / "mine.json").write_text("{}")
    (folder / "mine.p4info.txtpb").write_text(p4info)
    return load_pipeline(folder)


def test_a_copy_of_the_built_in_program_is_taken(tmp_path):
    assert load(tmp_path, P4INFO).p4info == Pipeline.builtin().p4info


def test_a_copy_needs_the_index_of_groups(tmp_path):
    with pytest.raises(SetupError, match=r"has no table named filter_in\.index;"):
        load(tmp_path, P4INFO.replace('.index"', '.renamed"'))


def test_a_copy_with_another_layout_is_refused(tmp_path):
    with pytest.raises(SetupError, match=f"has layout 0123, and this controller {DIGEST}: .*make p4"):
        load(tmp_path, P4INFO.replace(DIGEST, "0123"))


def test_an_unrelated_program_is_refused():
    with pytest.raises(SetupError, match="has no table named ruleset; start from a copy of p4src/"):
        load_pipeline(ROOT / "tests/engine/sampler")


@pytest.mark.parametrize(
    ("kind", "name"), [("table", "timeouts"), ("counter", "punts"), ("meter", "source_meters")]
)
def test_what_is_missing_is_named(kind, name, tmp_path):
    with pytest.raises(SetupError, match=f"has no {kind} named {name};"):
        load(tmp_path, P4INFO.replace(f'{name}"', 'renamed"'))
