"""What pfctl refuses is refused, and a command line with a mistake anywhere in it changes nothing."""

import shlex
import tempfile
from pathlib import Path

import pytest
from pfctl_support import Controller

from p4pf.cli.pfctl.main import run
from p4pf.controller.control import Client, ControlError

RULES = "table <t> persist { 10.0.0.9 }\nblock all\nanchor {\nblock from <t>\n}\n"


@pytest.fixture(scope="module")
def shared():
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder)).start(RULES)
        yield controller
        controller.close()


@pytest.fixture
def untouched(shared):
    before = shared.rules.live
    yield shared
    assert shared.rules.live is before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-a '' -f -", "anchor name must not be empty"),
        ("-a '' -F rules", "anchor name must not be empty"),
        ("-a '' -t t -T flush", "anchor name must not be empty"),
        ("-a / -f -", "anchor name must not be empty"),
        ("-a '/*' -F all", "anchor name must not be empty"),
        ("-a _1 -f -", "beginning with '_'"),
        ("-a _1 -F rules", "beginning with '_'"),
        ("-d -a x/_y -f -", "beginning with '_'"),
        (f"-d -a {'x' * 64} -F rules", "too long"),
        ("-a x", "nothing to do"),
        ("-i lan -Fall", "don't specify an interface with -F all"),
        ("-i lan -F rules", "don't specify an interface with -F rules"),
        ("-i lan -F Sources", "don't specify an interface with -F Sources"),
        ("-d -i '' -F states", "interface name must not be empty"),
        ("-d -i wna -F states", "no interface or group is named wna"),
        ("-d -t '' -T flush", "table name must not be empty"),
        (f"-d -t {'t' * 32} -T flush", "too long"),
        ("-t t -T expire 4294967296", "number of seconds"),
        ("-F Tables -t t -T add 10.0.0.256", "not an address"),
        ("-F Tables -t t -T add -f /nowhere/list", "No such file"),
        ("-F all -k label", "no label specified"),
        ("-F all -k gateway", "no gateway specified"),
        ("-F all -k nat -k 10.0.0.0/33", "neither an address nor a network"),
        ("-F all -X 7", "token invalid"),
        ("-F all --confirmed", "no load awaits confirmation"),
        ("-F all -Nrss", "mutually exclusive"),
        ("-F all -k id -k 0", "cannot kill id 0"),
        ("-F all -k id -k x", "failed to parse id"),
        ("-F all -k ''", "neither an address nor a network"),
        ("-F all -K localhost/8", "neither an address nor a network"),
        ("-F all -k 10.0.0.0/0.0.0.255", "neither an address nor a network"),
        ("-F all -k key -k 'tpc 10.0.0.1:1 -> 10.0.0.2:2'", "unknown protocol"),
        ("-F all -k key -k 'tcp 10.0.0.1:1 -> 10.0.0.2:65536'", "invalid host"),
        ("-F all -f /nowhere/pf.conf", "No such file"),
        ("-F all --net /nowhere/net.toml", "No such file"),
        ("-f - --root /nowhere", "not a folder"),
    ],
)
def test_a_refusal_changes_nothing(untouched, line, cause):
    code, out, err = untouched.run(*shlex.split(line), stdin="pass\n")
    assert code and not out and cause in err


@pytest.mark.parametrize("first", ["-Fall", "-Frules", "-d"])
@pytest.mark.parametrize("text", ["blok all\n", 'block proto tcp from any os "Linux"\n'])
def test_rules_that_cannot_load_stop_the_flags_before_them(untouched, first, text):
    code, _, err = untouched.run(first, "-f-", stdin=text)
    assert code == 1 and err.startswith("stdin:1: ")


@pytest.mark.parametrize("anchor", ["/", "_1", "x/_y"])
def test_the_client_is_refused_too(untouched, anchor):
    with pytest.raises(ControlError, match="anchor name"):
        Client(untouched.socket).load("pass", anchor=anchor)
    with pytest.raises(ControlError, match="anchor"):
        Client(untouched.socket).remove_anchor(anchor)


def test_an_unnamed_anchor_can_be_shown(untouched):
    assert untouched.out("-a", "_1", "-sr") == "block drop from <t> to any\n"


def test_a_check_refuses_what_the_load_would():
    assert run(["-a", "_1", "-nf-"], "pass\n")[0] == 1


def test_a_flush_before_a_load_never_leaves_the_firewall_without_rules(controller):
    too_many = "set limit tables 1\ntable <t> persist\ntable <u> persist\n"
    assert controller.run("-Fall", "-f-", stdin=too_many)[0] == 1
    assert controller.out("-sr") == "block drop all\n"
    controller.out("-Fall", "-f-", stdin="block in\n")
    assert controller.out("-sr") == "block drop in all\n"
