"""What a restarted controller finds."""

import json
import random
from pathlib import Path

import pytest
from lab_support import wait_until
from pfctl_support import NET, MemoryLink

from p4pf.controller.errors import LinkError
from p4pf.controller.rulesets import journal, keeper
from p4pf.controller.rulesets.journal_files import line_of
from p4pf.controller.switch.link import Count

RULES = """
set timeout tcp.first 5
table <t> counters { 10/8 !10.1/16 2001:db8::/32 }
match out on wan from lan:network nat-to (wan) source-hash 0x00112233445566778899aabbccddeeff
block return log from <t> label "x"
pass in proto tcp to port 1:9 tag T modulate state (max-src-conn-rate 1/2, overload <t> flush, tcp.first 3)
anchor "a/*"
anchor in {
  pass tagged T
}
"""


def everything(controller):
    shown = [
        controller.out("-a*", "-vvs", what) for what in ("rules", "nat", "Tables", "Anchors", "timeouts")
    ]
    live, config = controller.rules.live, controller.rules.active.config
    tables = {key: set(table.addresses) for key, table in config.tables.items()}
    refs = sorted(((ref.id, ref.rule) for ref in config.refs()), key=lambda pair: pair[0])
    return shown, tables, refs, dict(live.ages), dict(live.edits), live.origin, config.network


def test_a_restart_keeps_everything_after_any_changes(controller, tmp_path):
    (tmp_path / "net").write_text(NET.replace("10.0.0.1", "10.0.0.9"))
    chance = random.Random(1)
    for _ in range(80):
        anchor = chance.choice(["", "a/x", "a/y"])
        table = ("-t", chance.choice("tu"), "-T")
        address = f"{chance.choice(['', '!'])}10.0.0.{chance.randrange(4)}"
        text = chance.choice([RULES.replace('anchor "a/*"', "") if anchor else RULES, "block from <u>\n", ""])
        if not anchor and chance.random() < 0.2:
            text = "scrub all\nrdr on wan inet from any to any -> 10.0.0.2\nblock all\n"
        commands = [(*table, verb, address) for verb in ("add", "add", "delete", "replace", "zero")]
        commands += [("-f-",)] * 4 + [(*table, "kill"), ("-Fr",), ("-Fn",), ("-FT",), ("-d",), ("-e",)]
        err = controller.run(
            *["-a", anchor] * bool(anchor),
            *chance.choice([*commands, ("--net", tmp_path / "net")]),
            stdin=text,
        )[2]
        assert "failed" not in err
        if chance.random() < 0.1:
            controller.wait(controller.rules.ids.collect())
        if chance.random() < 0.3:
            controller.run("-e")
            before = everything(controller)
            assert everything(controller.start()) == before
            assert controller.rules.adopted


@pytest.mark.parametrize("dialect", ["modern", "classic"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_journal_of_an_earlier_version_opens_whole(controller, dialect, version):
    """The last release of that version wrote these, and printed what `shown` holds."""
    folder = Path(__file__).parent / f"journals_v{version}"
    known = json.loads((folder / f"{dialect}.json").read_text())
    for edit in ("", "block from 192.0.2.99\n"):
        controller.startup.journal.write_bytes((folder / f"{dialect}.journal").read_bytes())
        controller.start(known["pf.conf"] + edit)
        assert ("192.0.2.99" in controller.out("-sr")) == bool(edit)
        for _ in range(2):
            assert controller.rules.adopted
            assert {
                name: controller.rules.active.config.registry.tag_id(name) for name in known["tags"]
            } == known["tags"]
            for command, shown in known["shown"].items():
                assert controller.out(*command.split()) == shown or (edit and "-vvs" in command)
            assert controller.start().rules.notes == []
    controller.start(known["pf.conf"].replace("192.0.2.0/24", "192.0.3.0/24"))
    assert {"192.0.2.0/24", "203.0.113.7"} & set(controller.out("-t", "bad", "-Ts").split()) == {
        "203.0.113.7"
    }


def test_a_crash_at_any_write_leaks_nothing(controller):
    controller.load(RULES)
    size, listing = len(controller.link.entries), controller.out("-sr")
    for taken in range(0, 10000, 7):
        controller.load("block all\n")
        controller.link.fault = (taken, LinkError("gone"))
        if controller.run("-f-", stdin=RULES)[0] == 0:
            break
        controller.start()
        if controller.out("-sr") != listing:
            controller.load(RULES)
        assert (controller.out("-sr"), len(controller.link.entries)) == (listing, size)
    assert taken > 7


def test_a_wiped_switch_gets_the_live_rules(controller):
    controller.load("pass all\n")
    controller.link = MemoryLink(instance=8)
    assert controller.start(previous=controller.rules).out("-sr") == "pass all flags S/SA\n"
    assert controller.link.entries and not controller.rules.adopted
    controller.link = MemoryLink(instance=9)
    controller.startup.file.write_text("pass sideways\n")
    assert controller.start().out("-sr") == "pass all flags S/SA\n"
    assert controller.link.entries and not controller.rules.adopted


def test_a_controller_that_comes_back_takes_up_what_another_did_meanwhile(controller):
    first = controller.rules
    controller.start().out("-t", "t", "-Ta", "10.0.0.1")
    controller.link = MemoryLink(instance=8)
    assert controller.start(previous=first).out("-t", "t", "-Ts").split() == ["10.0.0.1"]


def test_damage_loses_only_what_follows_it_and_the_file_is_kept(controller):
    path = controller.startup.journal
    for address in ("10.0.0.1", "10.0.0.2"):
        controller.out("-t", "t", "-Ta", address)
    path.write_bytes(damaged := path.read_bytes()[:-5] + b"\0\0\0\0\n")
    assert controller.start().out("-t", "t", "-Ts").split() == ["10.0.0.1"]
    assert "LOST" in controller.rules.notes[0]
    assert Path(f"{path}.damaged").read_bytes() == damaged


def test_a_torn_line_is_a_change_that_never_happened(controller):
    controller.load("pass all\n")
    controller.out("-t", "t", "-Ta", "10.0.0.1")
    controller.startup.journal.write_bytes(controller.startup.journal.read_bytes()[:-5])
    assert controller.start().out("-sr") + controller.out("-sT") == "pass all flags S/SA\n"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes().replace(b"pass", b"past")), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_bytes(b"".join(line_of({"version": 99}))), "has version 99"),
        (lambda path: path.chmod(0o666), "another user"),
    ],
)
def test_a_bad_journal_means_a_fresh_load(controller, spoil, cause):
    size = len(controller.link.entries)
    controller.load(RULES)
    spoil(controller.startup.journal)
    (note,) = controller.start().rules.notes
    assert cause in note and not controller.rules.adopted
    assert (controller.out("-sr"), len(controller.link.entries)) == ("block drop all\n", size)
    assert controller.startup.journal.stat().st_mode & 0o777 == 0o600


def test_without_a_journal_the_old_counters_are_avoided(controller):
    (old,) = controller.rules.active.config.refs()
    controller.link.counters["rules"][2 * old.id] = Count(5, 500)
    controller.startup.journal.unlink()
    assert controller.start().json("-sr")[0]["packets"] == 0
    assert controller.start().rules.adopted


def test_a_small_change_is_a_short_line_and_the_file_stays_bounded(controller, monkeypatch):
    path = controller.startup.journal
    controller.out("-t", "t", "-Ta", "-f-", stdin="\n".join(f"10.0.{n >> 8}.{n & 255}" for n in range(5000)))
    size = path.stat().st_size
    controller.out("-t", "t", "-Ta", "192.0.2.1")
    assert 0 < path.stat().st_size - size < 300
    assert json.loads(path.read_bytes().splitlines()[0][9:])["version"] == journal.VERSION
    controller.out("-FT")
    monkeypatch.setattr(journal, "_SLACK_BYTES", 0)
    monkeypatch.setattr(keeper, "COMPACTION_DELAY", 0)

    def short_again():
        controller.out("-t", "t", "-Ta", "192.0.2.1")
        controller.out("-t", "t", "-Tk")
        return path.stat().st_size < 5000

    controller.start()
    for _ in range(40):
        short_again()
    wait_until(short_again, 20)
