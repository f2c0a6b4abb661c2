"""What a start makes of edited files, of rules whose owners are gone, and of where the journal lies."""

import argparse
import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from pfctl_support import NET, MemoryLink

from p4pf.common.ports import PortStatus
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs
from p4pf.controller import settings
from p4pf.controller.errors import WriteError
from p4pf.controller.rulesets import upkeep
from p4pf.controller.rulesets.live import Loader
from p4pf.controller.rulesets.sources import Source
from p4pf.controller.rulesets.startup import check

BANS = 'table <bad> persist { 192.0.2.1 192.0.2.2 }\nblock quick from <bad>\nanchor "f2b/*"\n'
EDIT = "block drop inet from 192.0.2.99 to any\n"


def table(controller, name="bad"):
    return controller.out("-t", name, "-Ts").split()


def ages_of(controller):
    return {
        row["address"]: row["cleared"] for row in json.loads(controller.out("-t", "bad", "-Ts", "--json"))
    }


def said(controller):
    return "\n".join(controller.rules.notes)


@pytest.fixture(params=["the controller", "the switch too"])
def restart(request, controller):
    """As `p4pf run` does it: the check, and then the start."""

    def again(text=None):
        if text is not None:
            controller.startup.file.write_text(text)
        if request.param == "the switch too":
            controller.link = MemoryLink(controller.link.instance + 1)
        check(controller.startup)
        return controller.start()

    return again


def test_an_edited_file_is_loaded_beside_the_bans_and_anchors(controller, restart):
    restart(BANS)
    controller.out("-t", "bad", "-Ta", "203.0.113.7")
    controller.out("-t", "bad", "-Td", "192.0.2.2")
    controller.load("block from 203.0.113.8\n", "f2b/ssh")
    ages = ages_of(controller)
    assert restart().rules.notes == []
    restart(BANS.replace("192.0.2.1", "192.0.2.3") + EDIT)
    assert "is loaded" in said(controller) and "<bad> keeps 2 changes" in said(controller)
    assert controller.out("-sr").endswith(EDIT) and "203.0.113.8" in controller.out("-a", "f2b/ssh", "-sr")
    assert table(controller) == ["192.0.2.3", "203.0.113.7"]
    assert ages_of(controller)["203.0.113.7"] == ages["203.0.113.7"] > ages["192.0.2.1"]
    assert table(restart(BANS)) == ["192.0.2.1", "203.0.113.7"]
    # A load by hand sets the table, as in pf, and no later start undoes that.
    controller.out("-f", controller.startup.file)
    assert table(restart(BANS + EDIT)) == ["192.0.2.1", "192.0.2.2"]


def test_a_table_that_the_file_begins_to_fill_keeps_its_bans(controller, restart):
    controller.out("-t", "bad", "-Ta", "203.0.113.7")
    assert table(restart(BANS)) == ["192.0.2.1", "192.0.2.2", "203.0.113.7"]
    assert table(restart(BANS.replace("persist", "const"))) == ["192.0.2.1", "192.0.2.2"]


def test_the_files_that_it_names_count(controller, restart, tmp_path):
    included, listed = tmp_path / "more.conf", tmp_path / "bad"
    included.write_text("block from <bad>\n")
    listed.write_text("192.0.2.1\n")
    restart(f'table <bad> file "{listed}"\ninclude "{included}"\n')
    controller.out("-f", controller.startup.file)
    assert restart().rules.notes == []
    listed.write_text("192.0.2.2\n")
    assert table(restart()) == ["192.0.2.2"]
    included.write_text(EDIT)
    assert restart().out("-sr") == EDIT


def test_a_new_address_of_a_host_counts(controller, restart, tmp_path):
    controller.startup = replace(controller.startup, root=tmp_path)
    (tmp_path / "etc").mkdir()
    for address in ("192.0.2.1", "192.0.2.2"):
        (tmp_path / "etc/hosts").write_text(f"{address} pest\n")
        assert table(restart("table <bad> { pest }\nblock from <bad>\n")) == [address]


def test_an_edited_network_is_loaded_and_the_rules_follow_it(controller, restart):
    restart("block from wan\n")
    controller.startup.net.write_text(NET.replace("198.51.100.1", "192.0.2.99"))
    assert restart().out("-sr") == EDIT
    assert "net.toml has changed" in said(controller)


@pytest.mark.parametrize("restart", ["the controller"], indirect=True)
def test_what_was_loaded_later_stays_until_the_file_changes(controller, restart, tmp_path):
    (tmp_path / "net").write_text(NET + "mtu = 1400\n")
    controller.startup.file.write_text(BANS)
    controller.out("-f", controller.startup.file)
    controller.out("--net", tmp_path / "net", "-f-", stdin=EDIT)
    assert restart().out("-sr") == EDIT and controller.rules.active.network.interface("wan").mtu == 1400
    assert "differs from the live rules" in said(controller)
    assert "differs from the live network" in said(controller)
    # Back to what it was at the first start.
    assert restart("block all\n").out("-sr") == "block drop all\n"


@pytest.mark.parametrize("restart", ["the switch too"], indirect=True)
@pytest.mark.parametrize("change", [("-F", "rules"), ("-f-",)])
def test_a_reboot_undoes_a_flush_or_a_trial_and_keeps_the_bans(controller, restart, tmp_path, change):
    listing = restart(BANS).out("-sr")
    controller.out("-t", "bad", "-Ta", "203.0.113.7")
    (tmp_path / "net").write_text(NET + "mtu = 1400\n")
    controller.out("--net", tmp_path / "net")
    assert controller.run(*change, stdin="pass\n")[0] == 0
    assert restart().out("-sr") == listing and "203.0.113.7" in table(controller)
    assert controller.rules.active.network.interface("wan").mtu == 1500


@pytest.mark.parametrize("restart", ["the controller"], indirect=True)
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("port = 2", "port = 2\nmtu = 9000", "wan has an MTU of 9000, but eth2 only 1500"),
        ('"eth2"', '"eth3"', "wan is to be eth3, but port 2 is eth2"),
    ],
)
def test_a_network_that_does_not_fit_the_devices_is_refused(controller, restart, old, new, cause):
    controller.link.devices = {port: PortStatus(f"eth{port}", "up", 1500) for port in (1, 2)}
    controller.startup.net.write_text(named := NET + 'device = "eth2"\n')
    before = restart().rules.active.network
    controller.startup.net.write_text(named.replace(old, new))
    status, _, errors = controller.run("--net", controller.startup.net)
    assert (status, cause in errors, controller.rules.active.network) == (1, True, before)
    assert restart().rules.active.network == before and cause in said(controller)
    # Nor by way of a network without that port.
    controller.startup.net.write_text(NET.partition("[interfaces.wan]")[0])
    controller.out("--net", controller.startup.net)
    controller.startup.net.write_text(named.replace(old, new))
    assert cause in controller.run("--net", controller.startup.net)[2]


@pytest.mark.parametrize(
    ("rules", "net", "cause"),
    [
        ("pass\npass sideways\n", NET + "mtu = 1400\n", "pf.conf:2"),
        ("pass\n", NET + "mut = 1400\n", "net.toml"),
        ("set limit table-entries 2\n" + BANS, NET, "table-entries"),
        ("", NET, "empty"),
        (None, NET, "No such file"),
    ],
)
def test_a_fault_in_the_files_keeps_the_live_rules(controller, restart, rules, net, cause):
    listing = restart(BANS).out("-sr")
    controller.out("-t", "bad", "-Ta", "203.0.113.7")
    controller.startup.net.write_text(net)
    controller.startup.file.unlink()
    restart(rules)
    assert "NOT LOADED" in said(controller) and cause in said(controller)
    assert (controller.out("-sr"), len(table(controller))) == (listing, 3)
    assert controller.rules.active.network.interface("wan").mtu == 1500
    assert controller.rules.status()["files_refused"]
    controller.load(BANS)
    assert not controller.rules.status()["files_refused"]


def test_an_edit_that_the_switch_refuses_keeps_the_live_rules(controller):
    controller.link.fault = (3, WriteError("the switch refused an entry"))
    assert controller.start(BANS).out("-sr") == "block drop all\n"
    assert "NOT LOADED" in said(controller)
    assert "<bad>" in controller.start().out("-sr")


def test_without_a_journal_a_typo_stops_the_start(controller):
    controller.startup.journal.unlink()
    controller.startup.file.write_text("pass sideways\n")
    with pytest.raises(ConfigError):
        check(controller.startup)


def test_a_pipe_is_not_taken_for_an_emptied_file(controller):
    reading, writing = os.pipe()
    os.write(writing, EDIT.encode())
    os.close(writing)
    controller.startup = replace(controller.startup, file=Path(f"/dev/fd/{reading}"))
    check(controller.startup, soon=False)
    assert controller.start().out("-sr") == EDIT
    os.close(reading)


def test_a_restart_enables_the_filter(controller, restart):
    controller.out("-d")
    assert not controller.start(previous=controller.rules).rules.active.config.enabled
    assert "still DISABLED" in said(controller)
    assert restart().rules.active.config.enabled and "enables it again" in said(controller)


def test_rules_whose_owners_are_gone_never_reach_the_switch(controller):
    controller.start('table <authpf_users> persist { 10.0.0.5 }\nanchor "authpf/*"\nanchor "ftp-proxy/*"\n')
    size = len(controller.link.entries)
    gone = subprocess.Popen(["true"])
    gone.wait()
    owners = {"authpf/ann(1)": 1, "ftp-proxy/127.0.0.1:8021.1": gone.pid, "ftp-proxy/::1:8021.1": os.getpid()}
    for anchor, pid in owners.items():
        controller.wait(
            controller.rules.load(Source("pass\n", anchor=anchor), Inputs(), loader=Loader(0, pid))
        )
    controller.out("-t", "authpf_users", "-Ta", "10.0.0.2")
    assert set(controller.start().rules.active.config.anchors) == {"", "ftp-proxy/::1:8021.1"}
    assert table(controller, "authpf_users") == ["10.0.0.5"]
    controller.link = MemoryLink(instance=8)
    assert set(controller.start().rules.active.config.anchors) == {""}
    assert controller.link.updates == len(controller.link.entries) == size


def test_the_openings_of_a_killed_proxy_go_without_a_restart(controller):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as proxy:
        opening = Source("pass\n", anchor="ftp-proxy/127.0.0.1:8021.1")
        controller.wait(controller.rules.load(opening, Inputs(), loader=Loader(0, proxy.pid)))
        controller.wait(upkeep._tidy(controller.rules))
        assert opening.anchor in controller.rules.active.config.anchors
    controller.wait(upkeep._tidy(controller.rules))
    assert opening.anchor not in controller.rules.active.config.anchors


def startup_of(*flags):
    parser = argparse.ArgumentParser()
    settings.add_controller_arguments(parser)
    return settings.Settings.from_arguments(
        parser.parse_args(["-f", "a", "--net", "b", *map(str, flags)])
    ).startup


def test_the_default_journal_outlasts_a_reboot_and_belongs_to_one_firewall(monkeypatch, tmp_path):
    monkeypatch.delenv("P4PF_SOCKET")
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/run/user/5")
    monkeypatch.setenv("HOME", "/home/ann")
    for uid, folder in ((5, "/home/ann/.local/state/p4pf"), (0, "/var/lib/p4pf")):
        monkeypatch.setattr(os, "geteuid", lambda uid=uid: uid)
        journals = {startup_of(*flags).journal for flags in ((), ("--socket", "/run/2.sock"))}
        assert [str(journal.parent) for journal in journals] == [folder] * 2
    assert startup_of("-f", "other", "--net", "moved").journal == startup_of().journal
    assert startup_of("--socket", tmp_path / "s").journal == tmp_path / "s.journal"
    lab = startup_of("--journal", tmp_path / "j")
    assert (lab.journal, lab.former_journal) == (tmp_path / "j", None)
    assert lab.spare_journal != startup_of().spare_journal


def test_a_journal_beside_the_socket_moves_to_the_state_folder(controller, monkeypatch, tmp_path):
    controller.out("-t", "bad", "-Ta", "203.0.113.7")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(controller.folder))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    files = controller.startup
    former = files.journal.rename(f"{controller.socket}.journal")
    controller.startup = startup_of("-f", files.file, "--net", files.net, "--socket", controller.socket)
    assert table(controller.start()) == ["203.0.113.7"] and not former.exists()
    assert controller.startup.journal.parent == tmp_path / "p4pf"
    assert table(controller.start()) == ["203.0.113.7"]
