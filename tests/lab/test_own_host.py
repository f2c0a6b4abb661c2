import json
import subprocess
import sys

import pytest
from lab_support import ROOT, TARGETS, needs_root

from p4pf.topo.child import p4pf_command

pytestmark = needs_root

EXAMPLES = {"local_dns": ("dnsmasq", "drill"), "ftp_proxy": ("vsftpd",), "ssh_login": ("sshd", "ssh")}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example, target):
    command = [sys.executable, "-m", f"examples.{example}", "--target", target]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    if any(f"`{name}` is missing" in result.stderr for name in EXAMPLES[example]):
        pytest.skip(result.stderr.strip())
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Every check passed" in result.stdout


def test_host_command_makes_updates_and_removes_the_namespace(tmp_path):
    net = ROOT / "examples/own-host/net.toml"
    changed = tmp_path / "changed.toml"
    changed.write_text(net.read_text().replace("10.0.0.", "10.7.0.").replace("2001:db8:1:", "2001:db8:7:"))
    script = """set -e
        mount -t tmpfs tmpfs /run
        old=$1 new=$2; shift 2
        "$@" up --net "$old"
        "$@" up --net "$new"
        ip -n self -json address show dev eth0 scope global
        ip -n self -json route get 10.7.0.2
        ip -n self -json route get 10.0.0.2
        ip -json link show self0
        "$@" down
        ip -json link; ls /run/netns"""
    command = [sys.executable, "-m", "p4pf.topo.namespaces", "sh", "-c", script, "sh", net, changed]
    result = subprocess.run([*command, *p4pf_command("host")], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    held, inside, outside, link, left = map(json.loads, result.stdout.splitlines())
    addresses = {each["local"] for each in held[0]["addr_info"] if each}
    assert addresses == {"10.7.0.1", "198.51.100.1", "2001:db8:7::1", "2001:db8:2::1", "fd00::1"}
    assert (inside[0]["prefsrc"], outside[0]["prefsrc"]) == ("10.7.0.1", "198.51.100.1")
    assert "LOWER_UP" in link[0]["flags"]
    assert "self0" not in [each["ifname"] for each in left]
