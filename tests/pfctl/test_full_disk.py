"""With no room for the journal, changes are enforced, reported as unsaved, and saved later."""

import errno
import os
from dataclasses import replace
from pathlib import Path

import pytest
from lab_support import wait_until
from pfctl_support import MemoryLink

from p4pf.controller.control import Client
from p4pf.controller.errors import LinkError
from p4pf.controller.rulesets import journal, journal_files, keeper
from p4pf.controller.switch.link import Count

RULES = "table <bad> persist\nblock from <bad>\npass in keep state (max-src-conn 1, overload <bad>)\n"


@pytest.fixture
def full(controller, monkeypatch, tmp_path):
    """The folders whose disks are full. A write there takes a few bytes, and then fails."""
    folders, write = {controller.folder}, os.write

    def short_of_room(descriptor, data):
        if Path(os.readlink(f"/proc/self/fd/{descriptor}")).parent not in folders:
            return write(descriptor, data)
        write(descriptor, data[:5])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(keeper, "RETRY_SECONDS", 0.02)
    controller.startup = replace(controller.startup, spare_journal=tmp_path / "spare")
    controller.start(RULES)
    monkeypatch.setattr(os, "write", short_of_room)
    return folders


def bans(controller):
    return controller.out("-t", "bad", "-Ts").split()


@pytest.mark.parametrize("arguments", [("-t", "bad", "-Ta", "10.0.0.1"), ("-f-",), ("-d",), ("-Fr",)])
def test_a_change_is_enforced_and_its_caller_warned(controller, full, arguments, caplog):
    before = dict(controller.link.entries)
    code, _, err = controller.run("-q", *arguments, stdin="block all\n")
    assert code == 0 and "not saved" in err and "No space left" in err
    assert controller.link.entries != before
    assert "NOT SAVED" in caplog.text and not controller.rules.status()["journal"]["saved"]
    assert controller.run("-sr")[2] == ""


def test_it_is_saved_when_there_is_room(controller, full, caplog, tmp_path):
    Client(controller.socket).add("bad", ["10.0.0.1"])
    assert "not saved yet" in caplog.text
    controller.call(controller.rules.active.overload, 0, "bad", 4, 0x0A000002)
    wait_until(lambda: len(bans(controller)) == 2, 20)
    full.clear()
    wait_until(lambda: "all is saved" in caplog.text, 20)
    assert controller.rules.status()["journal"] == {"saved": True, "cause": None}
    assert not list(tmp_path.iterdir())
    assert bans(controller.start()) == ["10.0.0.1", "10.0.0.2"] and controller.rules.notes == []


@pytest.mark.parametrize("what", ["the switch", "the controller", "both"])
def test_a_restart_meanwhile_loses_nothing(controller, full, what):
    controller.out("-t", "bad", "-Ta", "10.0.0.1")
    if what != "the controller":
        controller.link = MemoryLink(instance=8)
    controller.start(previous=controller.rules if what == "the switch" else None)
    assert bans(controller) == ["10.0.0.1"] and controller.link.entries
    assert controller.rules.notes == [] and controller.rules.unsaved


def test_a_journal_that_is_behind_says_so(controller, full, tmp_path):
    full.add(tmp_path)
    controller.load("pass from 10.0.0.1\n", "late")
    (late,) = controller.rules.active.config.anchors["late"].refs()
    controller.link.counters["rules"][2 * late.id] = Count(1, 100)
    (note,) = controller.start().rules.notes
    assert "LOST" in note and not controller.rules.adopted
    controller.load("pass from 10.0.0.2\n", "later")
    assert controller.rules.active.rule_of(late.id) is None


def test_a_reboot_that_takes_the_spare_is_not_silent(controller, full):
    controller.out("-t", "bad", "-Ta", "10.0.0.1")
    controller.startup = replace(controller.startup, spare_journal=None)
    assert "LOST" in controller.start().rules.notes[0]


def test_a_line_is_added_when_there_is_no_room_for_a_second_copy(controller, monkeypatch):
    def no_room(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(journal, "_SLACK_BYTES", -(1 << 20))
    monkeypatch.setattr(journal_files.tempfile, "mkstemp", no_room)
    assert "not saved" not in controller.run("-t", "bad", "-Ta", "10.0.0.1")[2]
    assert bans(controller.start()) == ["10.0.0.1"]


def test_an_overload_ban_outlasts_the_loss_of_the_switch(controller):
    controller.start(RULES).link.fault = (0, LinkError("gone"))
    controller.call(controller.rules.active.overload, 0, "bad", 4, 0x0A000002)
    wait_until(controller._task.done, 20)
    controller.start(previous=controller.rules)
    assert wait_until(lambda: bans(controller), 20) == ["10.0.0.2"]
