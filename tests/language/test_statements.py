"""Every row of the manual's table of statements, in every dialect."""

import re
from pathlib import Path

import pytest
from language_support import assert_loads_back, load
from rules_support import NETWORK

from p4pf.compiler import keywords
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.rules import Dialect
from p4pf.compiler.support import unsupported
from p4pf.compiler.syntax import filter_options, settings
from p4pf.compiler.tables import plan_takeover

PAGE = (Path(__file__).parents[2] / "docs" / "pf-conf.md").read_text()
SECTION = PAGE.partition("## Statements")[2].partition("\n## ")[0]
ROWS = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", SECTION, re.M)[2:]]
CASES = [
    pytest.param(
        text, dialect, modern if dialect is Dialect.MODERN else classic, id=f"{dialect.value} {text}"
    )
    for _, examples, modern, classic, _ in ROWS
    for text in re.findall("`(.*?)`", examples)
    for dialect in Dialect
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    (folder / "etc").mkdir()
    (folder / "etc/rules").write_text("block\n")
    (folder / "etc/list").write_text("192.0.2.0/24\n")
    return folder


@pytest.mark.parametrize(("text", "dialect", "claim"), CASES)
def test_a_row_is_true(root, text, dialect, claim):
    try:
        ruleset = load(text.replace("; ", "\n"), NETWORK, root, dialect=dialect)
        remarks = [*ruleset.warnings, *unsupported(ruleset, NETWORK)]
    except ConfigError as error:
        remarks = error.diagnostics
    if refusals := [each for each in remarks if not each.warning]:
        (refusal,) = refusals
        assert {"refused": "not supported", "-": "belongs to the"}[claim] in refusal.cause
        assert refusal.position.line == 1
        return
    assert claim == ("warns" if remarks else "works"), remarks
    assert plan_takeover([], Configuration(NETWORK).load(ruleset)).steps
    assert_loads_back(ruleset, NETWORK)
    if claim == "works":
        assert [*ruleset.all_rules(), *ruleset.tables, *ruleset.options.settings]


def test_the_table_leaves_nothing_out():
    # Every scheduler and option of a queue fares as those in the table do.
    queueing = "cbq hfsc linkshare parent realtime tbrsize upperlimit"
    wanted = {*keywords.ALL, *filter_options._READERS, *settings._READERS} - {*queueing.split(), "!"}
    assert wanted - set(re.findall(r"[\w-]+", " ".join(row[1] for row in ROWS))) == set()
