"""A program given with --pipeline is checked before any switch sees it."""

import asyncio
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from p4pf.common.errors import SetupError
from p4pf.controller.firewall import running
from p4pf.controller.switch.pipeline import Pipeline, PipelineError
from p4pf.controller.switch.variants import is_optimized, load_pipeline, save_pipeline
from p4pf.p4src import generate
from p4pf.p4src.generated.layout import DIGEST

ROOT = Path(__file__).parents[2]
P4INFO = (ROOT / "p4src/generated/p4pf.p4info.txtpb").read_text()


def tiny(*primitives, **more):
    """The least that the optimizer takes. Its one block runs the primitives."""
    table = {"name": "tbl_a", "key": [], "actions": ["a"], "action_ids": [0], "next_tables": {"a": None}}
    ingress = {"init_table": "tbl_a", "tables": [table | {"default_entry": {"action_data": []}}]}
    state = {"name": "start", "parser_ops": [], "transition_key": [], "transitions": []}
    empty = "headers header_types header_stacks register_arrays field_lists calculations checksums"
    tree = {
        **{name: [] for name in empty.split()},
        "name": f"layout_{DIGEST}",
        "parsers": [{"init_state": "start", "parse_states": [state]}],
        "actions": [{"id": 0, "runtime_data": [], "primitives": list(primitives)}],
        "pipelines": [each | {"conditionals": []} for each in (ingress, {"init_table": None, "tables": []})],
    }
    return json.dumps(tree | more)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


TINY = tiny()


def load(folder, p4info, program=TINY):
    (folder / "mine.json").write_text(program)
    (folder / "mine.p4info.txtpb").write_text(p4info)
    return load_pipeline(folder)


def test_a_copy_of_the_built_in_program_is_taken(tmp_path):
    assert load(tmp_path, P4INFO).p4info == Pipeline.builtin().p4info


def test_a_variant_is_optimized_once(tmp_path, capsys):
    first = load(tmp_path, P4INFO)
    assert is_optimized(first) and "optimizing" in capsys.readouterr().err
    assert load(tmp_path, P4INFO).program == first.program
    assert load_pipeline(save_pipeline(first, tmp_path)).digest == first.digest
    assert capsys.readouterr().err == ""


def test_our_own_program_comes_out_as_the_built_in_one():
    assert load_pipeline(generate.GENERATED).program == Pipeline.builtin().program


def test_optimizing_can_be_turned_off(tmp_path, monkeypatch):
    monkeypatch.setenv("P4PF_OPTIMIZE", "0")
    assert not is_optimized(load(tmp_path, P4INFO))


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (tiny({"op": "log_msg", "parameters": []}), "the primitive log_msg"),
        (tiny(meter_arrays=[{"is_direct": True}]), "direct meters"),
    ],
    ids=["primitive", "meter"],
)
def test_what_the_optimizer_cannot_follow_runs_as_it_is(program, cause, tmp_path, capsys):
    assert not is_optimized(load(tmp_path, P4INFO, program))
    assert f"far slower on BMv2: the optimizer does not know {cause}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("program", "cause"), [('{\n"a" 1}', "line 2: not JSON"), ("[]", "not the JSON that")]
)
def test_other_files_are_refused(program, cause, tmp_path):
    with pytest.raises(SetupError, match=cause):
        load(tmp_path, P4INFO, program)


@pytest.mark.skipif(not shutil.which(generate.COMPILER), reason="p4c is not on PATH")
def test_p4c_runs_again_only_after_an_edit_to_any_source(tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(generate, "compile_program", lambda source: runs.append(source) or (TINY, P4INFO))
    (tmp_path / "p4pf.p4").write_text('#include "stage.p4"\n')
    for value, expected in (1, 1), (1, 1), (2, 2), (1, 2):
        (tmp_path / "stage.p4").write_text(f"const bit<8> A = {value};\n")
        load_pipeline(tmp_path)
        assert len(runs) == expected


def test_a_copy_needs_the_index_of_groups(tmp_path):
    with pytest.raises(SetupError, match=r"has no table named filter_in\.by_dst;"):
        load(tmp_path, P4INFO.replace('.by_dst"', '.renamed"'))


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
        load_pipeline(ROOT / "tests/engine/sampler/sampler.json")


@pytest.mark.parametrize(
    ("kind", "name"), [("table", "neighbors"), ("counter", "punts"), ("meter", "source_meters")]
)
def test_what_is_missing_is_named(kind, name, tmp_path):
    with pytest.raises(SetupError, match=f"has no {kind} named {name};"):
        load(tmp_path, P4INFO.replace(f'{name}"', 'renamed"'))
