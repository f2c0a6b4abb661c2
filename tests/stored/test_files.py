"""Files of the first release open whole, and what the commands print still has what it had."""

import contextlib
import dataclasses
import json

import pytest
from stored_support import RELEASE, as_json, like, shape, stored

from p4pf.bench.results import Results
from p4pf.bench.sizing.profiles import FirewallProfile, TrafficProfile
from p4pf.cli.main import main
from p4pf.compiler.network_file import parse_network
from p4pf.controller.net.logfile import LogFile
from p4pf.controller.net.pflog import FILE_HEADER


def test_net_toml():
    network = as_json(dataclasses.asdict(parse_network((RELEASE / "net.toml").read_text())))
    known = stored("net.shown.json")
    assert like(known, network) == known


@pytest.mark.parametrize(("name", "kind"), [("firewall", FirewallProfile), ("traffic", TrafficProfile)])
def test_profiles(name, kind):
    known, again = stored(f"{name}.json"), json.loads(kind.read(RELEASE / f"{name}.json").dump())
    del known["source"]  # only a remark
    assert like(known, again) == known


def test_benchmark_results(tmp_path):
    Results.read(RELEASE / "results.json").write(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == stored("results.json")


@pytest.mark.parametrize("known", stored("commands.jsonl"), ids=lambda known: known["arguments"][0])
def test_the_json_of_a_command_keeps_its_shape(known, monkeypatch, capsys):
    monkeypatch.chdir(RELEASE)
    main(known["arguments"])
    output = json.loads(capsys.readouterr().out)
    for key in {"version", "format"} & known["output"].keys():
        assert output[key] == known["output"][key]
    assert shape(like(known["output"], output)) == shape(known["output"])


def test_the_log_is_written_as_before_and_an_old_one_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(RELEASE)
    old, path = (RELEASE / "pflog.pcap").read_bytes(), tmp_path / "log"
    assert main(["replay", "-f", "sync.conf", "--net", "net.toml", "lan.pcap", "--pflog", str(path)]) == 0
    assert path.read_bytes() == old
    records = old.removeprefix(FILE_HEADER)
    with contextlib.closing(LogFile(path)) as file:
        file.append(records)
    assert records and path.read_bytes() == old + records
