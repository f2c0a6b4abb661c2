import pytest

from p4pf.cli.pfctl.main import run
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.network_file import parse_network

BARE = '[interfaces.lan]\nport = 1\ndevice = "eth1"\naddresses = ["10.0.0.1/24", "2001:db8::1/64"]\n'
HOSTED = BARE + "[self]\nport = 9\n"


def check(tmp_path, net, rule):
    (tmp_path / "net.toml").write_text(net)
    status, _, error = run(["--net", str(tmp_path / "net.toml"), "-nf", "-"], stdin=f"# first\n{rule}\n")
    return status, error


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("block out proto tcp user 1000", "`user` could apply"),
        ("pass in proto udp to 10.0.0.0/24 group 5", "`group` could apply"),
        ("pass in proto tcp to <servers> user 0", "`user` could apply"),
        ("pass in proto tcp to ! 10.0.0.2 user 0", "`user` could apply"),
        ("pass proto tcp from 10.0.0.1 to 203.0.113.7 user 0", "`user` could apply"),
        ("pass in proto tcp to 203.0.113.7 user 0 rdr-to 127.0.0.1", "`user` could apply"),
        ("pass in inet6 proto tcp rdr-to ::1", "::1 cannot be reached"),
        ("pass in inet6 proto tcp rdr-to (lo0)", "::1 cannot be reached"),
        ("pass in inet6 proto tcp divert-to ::1 port 80", "::1 cannot be reached"),
        ("pass in inet proto tcp divert-to 10.0.0.2 port 80", "`divert-to` needs one of the firewall's"),
    ],
)
def test_refused_only_with_a_host_port(tmp_path, rule, cause):
    status, error = check(tmp_path, HOSTED, rule)
    assert status == 1
    assert f"stdin:2: {cause}" in error
    assert check(tmp_path, BARE, rule)[0] == 0


@pytest.mark.parametrize(
    "rule",
    [
        "pass in proto tcp to 203.0.113.7 user unknown",
        "pass out proto tcp from 10.0.0.2 - 10.0.0.9 user unknown",
        "pass in inet proto tcp rdr-to (lo0)",
        "pass in inet proto tcp divert-to 127.0.0.2 port 80",
        "pass in inet6 proto tcp divert-to 2001:db8::1 port 80",
    ],
)
def test_accepted(tmp_path, rule):
    assert check(tmp_path, HOSTED, rule) == (0, "")


def test_the_host_port_is_a_port_but_no_interface():
    network = parse_network(BARE + "mtu = 9000\n[self]\nport = 9\n")
    assert (network.ports[9].name, network.ports[9].mtu) == ("self", 9000)
    assert [each.name for each in network.members("self")] == ["lan", "lo0"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("", "needs a `port`"),
        ("port = 1", "port 1 already belongs to lan"),
        ('port = 2\ndevice = "eth1"', "device eth1 already belongs to lan"),
        ("port = 2\nmtu = 1500", "unknown key `mtu`"),
    ],
)
def test_mistakes_in_net_toml(keys, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_network(f"{BARE}[self]\n{keys}\n")
