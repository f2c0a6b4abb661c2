"""Published rule sets, against a network made from the names in each."""

import pytest
from language_support import assert_loads_back, corpus, load

from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.compiler.load import interface_uses
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.rules import Dialect
from p4pf.compiler.support import unsupported

ROOTS = sorted(corpus("real").iterdir())
REFUSED = {
    "04": ({104, 105, 109}, "address"),
    "15": ({180, 182}, "macro"),
}


def network_for(root):
    uses = interface_uses(root / "etc/pf.conf", inputs=Inputs(root, lambda name: []))
    names = dict.fromkeys(["wan0", *(use.name for use in uses if use.name not in ("lo", "lo0", "egress"))])
    text = '[routes]\n"0.0.0.0/0" = "10.1.0.2"\n'
    for port, name in enumerate(names, 1):
        addresses = [f"10.{port}.0.1/24", *([] if root.name.startswith("02") else [f"2001:db8:{port}::1/64"])]
        text += f"[interfaces.{name if name[-1].isdigit() else name + '99'}]\n"
        text += f"port = {port}\naddresses = {addresses}\ngroups = {[] if name[-1].isdigit() else [name]}\n"
    return parse_network(text)


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: root.name)
def test_loads_or_is_refused_for_the_known_reason(root):
    network = network_for(root)
    try:
        ruleset = load(root / "etc/pf.conf", network, root)
        problems = [each for each in unsupported(ruleset, network) if not each.warning]
        assert ruleset.rules
        assert_loads_back(ruleset, network)
        assert ruleset.dialect is (Dialect.MODERN if root.name < "10" else Dialect.CLASSIC)
    except ConfigError as error:
        problems = error.diagnostics
    lines, word = REFUSED.get(root.name[:2], (set(), ""))
    assert {each.position.line for each in problems} == lines
    assert all(word in each.cause for each in problems)
