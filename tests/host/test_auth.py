import asyncio
import os
import sys
from ipaddress import ip_address
from types import SimpleNamespace
from unittest import mock

import pytest
from analysis_support import NETWORK

from p4pf.cli import auth
from p4pf.common.unix import make_folder
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator.flow import Flow
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.network_file import parse_network
from p4pf.controller.auth.files import Folder, RootFiles, User
from p4pf.controller.auth.grants import Grant, Grants, as_text
from p4pf.controller.auth.protocol import Refused
from p4pf.controller.auth.sshd import Connection, watch_sshd
from p4pf.controller.control.arguments import anchor_path
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.state.session import Side

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make root's files")
ANN = User("ann", "staff", ("staff", "audio"))
CONNECTION = Connection(ip_address("10.0.0.2"), 50000, 22)


def write(path, text=""):
    path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o644)
    return path


@pytest.mark.parametrize(
    "name", ['a" pass all #', "a\npass all", "../..", "*", "$if", "a\\", "any", "é" * 99, "\udcff"]
)
def test_a_name_stays_text(name):
    macros = {"user_id": f'"{as_text(name[:9])}"'}
    (rule,) = load_ruleset("block label $user_id", parse_network(""), macros=macros).all_rules()
    assert rule.label == as_text(name[:9])
    anchor = Grant(name, Loader(1000, 4194304), CONNECTION).anchor
    assert anchor_path(anchor) == anchor
    assert anchor.count("/") == 1


def test_ssh_client():
    assert Connection.parse("::ffff:10.0.0.2 50000 22") == CONNECTION
    for text in ("", "10.0.0.2", "any 1 22", "10.0.0.0/8 1 22", "10.0.0.2 x 22"):
        with pytest.raises(Refused):
            Connection.parse(text)


@pytest.mark.parametrize("pid", [os.getpid(), 0])
def test_a_claim_without_such_a_connection(pid):
    assert watch_sshd(pid, os.getuid(), CONNECTION._replace(address=ip_address("192.0.2.1"))) is None


@pytest.mark.parametrize(
    ("sport", "server", "killed"),
    [
        (50000, "10.0.0.1", False),
        (50000, "127.0.0.1", False),
        (50001, "10.0.0.1", True),
        (50000, "203.0.113.7", True),
    ],
)
def test_a_logout_spares_only_its_own_connection(sport, server, killed):
    states = mock.AsyncMock()
    grants = Grants(mock.AsyncMock(active=SimpleNamespace(network=NETWORK)), states)
    asyncio.run(grants.take_back([Grant("ann", Loader(1000, 7), CONNECTION)]))
    flow = Flow(4, 6, int(CONNECTION.address), sport, int(ip_address(server)), 22)
    (select,) = states.kill.call_args.args
    assert select(1, None, Side(None, False, flow, flow)) == killed


@pytest.mark.parametrize("mask", [0, 0o077])
def test_users_can_reach_the_socket_and_not_replace_it(tmp_path, mask):
    previous = os.umask(mask)
    try:
        make_folder(tmp_path / "run/p4pf")
    finally:
        os.umask(previous)
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("run", "run/p4pf")] == [0o755, 0o755]


def test_the_login_shell_heeds_no_arguments(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["-p4pf-auth", "-c", "--help"])
    monkeypatch.delenv("SSH_CLIENT", raising=False)
    assert auth.shell() == 1
    assert "SSH_CLIENT is not set" in capsys.readouterr().err


@as_root
def test_the_most_particular_rules_win(tmp_path):
    folder = Folder(tmp_path)
    with pytest.raises(Refused, match="no rules"):
        folder.rules(ANN)
    for place in (".", "groups/staff", "users/ann"):
        assert write(tmp_path / place / "authpf.rules") == folder.rules(ANN)
    for name in ("../users/ann", "ann/", "."):
        assert folder.rules(User(name)) == tmp_path / "authpf.rules"


@as_root
def test_allow_and_ban(tmp_path):
    folder = Folder(tmp_path)
    folder.admit(ANN)
    for listed in ("bob\nann\n", "bob\r\nann\r\n", "%audio\n", "*\n"):
        write(tmp_path / "authpf.allow", listed)
        folder.admit(ANN)
    write(tmp_path / "authpf.allow", "anna\n%wheel\naudio\n# was:\rann\n# was:\fann\n")
    with pytest.raises(Refused, match="not among"):
        folder.admit(ANN)
    write(tmp_path / "banned/ann", "Ask Bob.")
    with pytest.raises(Refused, match="Ask Bob"):
        folder.admit(ANN)


@as_root
@pytest.mark.parametrize("spoiled", ["real", "real/inner", "real/inner/rules", "links", "links/rules"])
def test_every_step_to_a_file_must_be_roots(tmp_path, spoiled):
    write(tmp_path / "real/inner/rules", "pass")
    (tmp_path / "links").mkdir(mode=0o755)
    link = tmp_path / "links/rules"
    link.symlink_to("../real/inner/rules")
    assert RootFiles().read(str(link)) == "pass"
    step = tmp_path / spoiled
    os.lchown(step, 1000, 0)
    with pytest.raises(PermissionError, match="must belong to root"):
        RootFiles().read(str(link))
    os.lchown(step, 0, 0)
    step.chmod(0o775)
    with pytest.raises(PermissionError, match="must belong to root"):
        RootFiles().read(str(link))


@as_root
@pytest.mark.parametrize("line", ['include "{}"', 'table <t> file "{}"'])
def test_so_must_what_a_rule_file_names(tmp_path, line):
    named = write(tmp_path / "named")
    load_ruleset(line.format(named), parse_network(""), inputs=RootFiles())
    os.chown(named, 1000, 0)
    with pytest.raises(ConfigError, match="must belong to root"):
        load_ruleset(line.format(named), parse_network(""), inputs=RootFiles())
