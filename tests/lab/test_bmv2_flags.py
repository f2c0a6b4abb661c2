"""`--bmv2-flags` reaches BMv2, and mistakes in it are named."""

import re
import shlex

import pytest
from lab_support import GATEWAY_NET, GATEWAY_RULES, needs_bmv2, needs_root, p4pf

from p4pf.common.errors import SetupError
from p4pf.topo import bmv2_flags
from p4pf.topo.child import Child, p4pf_command

FILES = "-f", GATEWAY_RULES, "--net", GATEWAY_NET


@needs_bmv2
@pytest.mark.parametrize("between", ["", "--"])
def test_each_flag_goes_to_its_side(between):
    words = shlex.split(
        f"--log-file 'a b' --priority-queues 4 -Ldebug {between} --log-flush --max-l1-entries=9"
    )
    assert bmv2_flags.sort(words) == (
        ["--log-file", "a b", "-Ldebug", "--log-flush"],
        ["--priority-queues", "4", "--max-l1-entries=9"],
    )


@needs_bmv2
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("--log-consol", "has no flag `--log-consol`"),
        ("--log-console other.json", "has no flag `other.json`"),
        ("--log-file", "--log-file needs a value"),
        ("-L info --log-level debug", "--log-level is given twice"),
        ("-i 4@eth4", "--interface is p4pf's to set"),
        ("--grpc-server-addr=127.0.0.1:1", "--grpc-server-addr is p4pf's to set"),
        ("-h", "--help would start no switch"),
    ],
)
def test_mistakes(text, cause):
    with pytest.raises(SetupError, match=re.escape(cause)):
        bmv2_flags.sort(text.split())


@pytest.mark.parametrize("command", [("lab", *FILES), ("bench",)], ids=["lab", "bench"])
def test_another_switch_takes_none(command):
    result = p4pf(*command, "--target", "embedded", "--bmv2-flags", "--log-console")
    assert (result.returncode, result.stderr) == (
        1,
        "p4pf: --bmv2-flags needs BMv2, and the target is embedded\n",
    )


@needs_root
@needs_bmv2
def test_bmv2_gets_them(devices, tmp_path):
    flags = f"--log-file {shlex.quote(str(tmp_path / 'my log'))} --priority-queues"
    command = "switch", "--net", str(GATEWAY_NET), "--bmv2-flags"
    switch = Child("the switch", p4pf_command(*command, f"{flags} 2"))
    try:
        switch.wait_ready()
    finally:
        switch.stop()
    assert list(tmp_path.glob("my log*"))
    assert "('x') for option '--priority-queues' is invalid" in p4pf(*command, f"{flags} x").stderr
