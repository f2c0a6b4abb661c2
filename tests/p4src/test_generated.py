"""What `make p4` writes is that of the sources, and a layout is stated once."""

import json
import random
import re
import shutil

import pytest

from p4pf.p4src import generate
from p4pf.p4src.generated import layout
from p4pf.p4src.layouts import Layout, LayoutError

PROGRAM = sorted(set(generate.SOURCES.rglob("*.p4")) - set(generate.GENERATED.iterdir()))


def edited(folder, old, new):
    shutil.copy(generate.SOURCES / "protocols.p4", folder)
    text = (generate.SOURCES / "layout.p4").read_text()
    assert old in text
    (folder / "layout.p4").write_text(text.replace(old, new))
    return Layout(folder)


def test_the_generated_files_are_those_of_the_sources():
    for name, text in Layout(generate.SOURCES).files().items():
        assert (generate.GENERATED / name).read_text() == text, "run `make p4`"
    stamp = json.loads((generate.GENERATED / "stamp.json").read_text())
    assert stamp["sources_sha256"] == generate.source_digest(), "run `make p4`"


@pytest.mark.parametrize("name", ["p4pf.json", "p4pf.optimized.json", "p4pf.p4info.txtpb", "stamp.json"])
def test_a_generated_file_holds_no_absolute_path(name):
    assert re.findall(r"""(?<![\w:/.])/[\w.-]+/[\w./-]*""", (generate.GENERATED / name).read_text()) == []


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("// who started it", "// whose it is", True),
        ("\n", "\r\n", True),
        (
            "const slot_t  SLOTS       = 1048576;",
            "const slot_t SLOTS = 32w4 << 20 >> 2; /*\nconst slot_t SLOTS = 5; */",
            True,
        ),
        ("time_t   created;", "time_t created; bit<32> more;", False),
        ("time_t   created;", "bit<64> created;", False),
        ("bool    no_df;\n    bool    random_id;", "bool random_id; bool no_df;", False),
        ("NO_HOST = 27", "NO_HOST = 28", False),
        ("= 1048576", "= 1048576 - 256", False),
    ],
)
def test_the_digest_changes_with_the_layout_and_nothing_else(old, new, same, tmp_path):
    assert (edited(tmp_path, old, new).digest == layout.DIGEST) == same


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("bool more;", r"\d+: its bools must be adjacent"),
        ("int<8> more;", r"\d+: 'int<8>' is not known"),
        ("bit<8> timeout;", r"\d+: two of its parts have a field `timeout`"),
        ("Uses uses;", r"\d+: `uses` starts as 0"),
        ("bit<(4 + 4)> more;", r"\d+: expected a typedef"),
        ("bit<8> from;", "won't do for Python: from"),
        ("bit<8> _more;", "won't do for Python: .*_more"),
        ("bit<8> pack;", "won't do for Python: `pack` is taken"),
    ],
)
def test_a_field_that_python_could_not_share_is_refused(more, cause, tmp_path):
    with pytest.raises(LayoutError, match=f"layout.p4:.*{cause}"):
        edited(tmp_path, "time_t   created;", f"time_t created; {more}").files()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("#if 0", "expected a typedef"),
        ("struct empty_t { }", "expected a typedef"),
        ("enum Mood { GOOD, BAD }", "expected a typedef"),
        ("const bit<8> ODD = 7 % 2;", "may use only numbers"),
        ("struct flag_t { bit<8> more; }", "`Flag` is taken"),
        ("enum bit<8> Mood { GOOD = 0, FINE = 0 }", "duplicate values"),
    ],
)
def test_a_declaration_that_python_could_not_share_is_refused(more, cause, tmp_path):
    with pytest.raises(LayoutError, match=f"layout.p4:.*{cause}"):
        edited(tmp_path, "// ---- Rules", more).files()


def test_a_value_that_would_spill_into_its_neighbor_is_refused():
    for offset in (1 << 32, -1):
        with pytest.raises(ValueError, match="out of range"):
            layout.Record(initiator_offset=offset).pack()


def test_a_policy_survives_packing():
    word = random.Random(1).getrandbits(127)
    assert layout.Policy.unpack(word).pack() == word


def test_every_reason_has_a_counter_and_no_punt_looks_like_an_answer():
    assert max(layout.Kind) < 16 <= layout.Op.ANSWER
    assert max(layout.Reason) < layout.REASONS


@pytest.mark.parametrize("path", PROGRAM, ids=lambda path: path.name)
def test_no_slice_outside_packing_and_parsing_and_no_statement_macro(path):
    text = re.sub(r"//.*", "", path.read_text()).replace("\\\n", "")
    if path.parent.name != "parser" and path.name != "index.p4":
        assert re.findall(r"\[[^\]]*:[^\]]*\]", text) == []
    assert re.findall(r"#define .*(?:;|[^=!<>]=[^=]|\bif\b|\.apply\b|\bhash\().*", text) == []
