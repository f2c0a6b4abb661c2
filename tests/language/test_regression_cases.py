"""pfctl's own regression cases."""

import re

import pytest
from language_support import assert_loads_back, corpus, listing, load

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network_file import load_network
from p4pf.compiler.rules import Dialect

FOLDER = corpus("pfctl")
NETWORK = load_network(FOLDER / "net.toml")
DIFFERENT = {"modern/pf113", "classic/pfail26"}
# pfctl stays silent about an error in the first words after another error.
ALSO_REPORTED = {"modern/pfail53": {14}, "classic/pfail53": {5, 20}}


def cases(pattern):
    names = sorted(str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.glob(f"*/{pattern}.in"))
    different = pytest.mark.xfail(strict=True, reason="known to differ")
    return [pytest.param(name, marks=[different] if name in DIFFERENT else []) for name in names]


@pytest.fixture
def case(name, monkeypatch):
    path = FOLDER / name
    monkeypatch.chdir(path.parent)
    options = {"network": NETWORK, "dialect": Dialect(path.parent.name)}
    return path.with_suffix(".in").read_text(), path.with_suffix(".ok").read_text(), options


@pytest.mark.parametrize("name", cases("pf[0-9]*"))
def test_prints_and_prints_back(case):
    written, printed, options = case
    for text in (written, printed):
        assert "".join(f"{line}\n" for line in listing(text, **options)) == printed
    assert_loads_back(load(written, **options), NETWORK)


@pytest.mark.parametrize("name", cases("pfail*"))
def test_fails_at_the_same_lines(name, case):
    written, output, options = case
    wanted = {int(line) for line in re.findall(r"^stdin:(\d+):", output, re.MULTILINE)}
    try:
        load(written, **options)
        lines = set()
    except ConfigError as error:
        lines = {each.position.line for each in error.diagnostics}
    assert bool(lines) == bool(wanted or "pfctl:" in output)
    assert not wanted or lines == wanted | ALSO_REPORTED.get(name, set())
