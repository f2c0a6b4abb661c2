"""The cases of FreeBSD's sbin/pfctl/tests/files. One without a `.ok` file must be refused."""

import re

import pytest
from language_support import assert_loads_back, corpus, errors, listing, load

from p4pf.compiler.network_file import load_network
from p4pf.compiler.rules import Dialect

FOLDER = corpus("pfctl/freebsd")
if not FOLDER.is_dir():
    pytest.skip(f"{FOLDER} does not hold FreeBSD's pfctl cases", allow_module_level=True)

# FreeBSD's `divert-to` leads to a divert socket, so it drops the address that p4pf needs.
MISSING = re.compile(
    r"^[^#\n]*\b(divert-to|map-e-portset|max-pkt-size|prefer-ipv6-nexthop"
    r"|limiter)\b",
    re.MULTILINE,
)
DIFFERENT = {
    "pf0089": "pfctl prints port 8080 as `http-alt`, which it reads as 591",
    "pf1067": "a block rule may have a route, as before FreeBSD 15",
}


def marks(path):
    if feature := MISSING.search(path.read_text()):
        return pytest.mark.skip(reason=f"needs `{feature[1]}`")
    return pytest.mark.xfail(path.stem in DIFFERENT, strict=True, reason=DIFFERENT.get(path.stem, ""))


@pytest.mark.parametrize(
    "path", [pytest.param(path, id=path.stem, marks=marks(path)) for path in sorted(FOLDER.glob("pf*.in"))]
)
def test_prints_as_pfctl(path, monkeypatch):
    monkeypatch.chdir(FOLDER)
    # A case that makes an interface for itself has its own network.
    network = load_network(own if (own := path.with_suffix(".toml")).exists() else FOLDER / "net.toml")
    text, options = path.read_text(), {"network": network, "dialect": Dialect.FREEBSD}
    if not path.with_suffix(".ok").exists():
        assert errors(text, **options)
        return
    assert "".join(f"{line}\n" for line in listing(text, **options)) == path.with_suffix(".ok").read_text()
    assert_loads_back(load(text, **options), network)
