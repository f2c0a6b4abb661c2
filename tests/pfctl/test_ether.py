"""Loading, listing, counting and flushing `ether` rules."""

from p4pf.controller.control import Client
from p4pf.controller.switch.link import Count
from p4pf.p4src.generated.layout import RuleCell

MAC = "02:00:00:00:00:0a"
ETHER = """\
ether pass in l3 all tag CAPTIVE
ether anchor "u/*" l3 all
ether anchor out l3 all {
  ether block proto 0x0806 l3 all
}
"""
LOGIN = f"ether pass from ! {MAC}/40 l3 from <t> to any tag KNOWN\n"


def entries(controller):
    return {key: each for key, each in controller.link.entries.items() if key[0].startswith("ether_")}


def test_listings(controller):
    controller.load(ETHER + "block all\n")
    controller.load(LOGIN, "u/1")
    assert controller.out("-se") == controller.out("-s", "ether") == ETHER
    assert controller.out("-sr") == "block drop all\n"
    assert controller.out("-a", "u/1", "-se") == LOGIN
    assert f'{{\n  ether anchor "1" all {{\n    {LOGIN}  }}\n}}\n' in controller.out("-a", "*", "-se")
    assert controller.out("-sa").startswith(f"ETH RULES:\n{ETHER}\nFILTER RULES:\n")
    assert "u/1" in controller.out("-vsA")


def test_counters_have_whole_frames(controller):
    controller.load("ether pass\n")
    (ref,) = controller.rules.live.config.refs()
    controller.link.counters["rules"][RuleCell(ref.id, 1).pack()] = Count(2, 120)
    counted = "@0 ether pass l3 all\n  [ Evaluations: {0:<8}  Packets: {0:<8}  Bytes: {1:<10}]\n"
    assert controller.out("-vvse") == counted.format(2, 120)
    controller.out("-z")
    assert controller.out("-vvse") == counted.format(0, 0)


def test_each_flush_takes_its_own_rules(controller):
    controller.load(ETHER + "block all\n")
    controller.out("-Fr")
    assert controller.out("-se") == ETHER
    for what in ("ethernet", "all"):
        controller.load(ETHER + "block all\n")
        assert controller.run("-F", what)[2].startswith("Ethernet rules cleared\n")
        assert (controller.out("-se"), entries(controller)) == ("", {})
        assert bool(controller.out("-sr")) == (what == "ethernet")


def test_removing_an_anchor_takes_them(controller):
    controller.load(ETHER)
    before = entries(controller)
    controller.load(LOGIN, "u/1")
    assert entries(controller) != before
    Client(controller.socket).remove_anchor("u/1")
    assert entries(controller) == before


def test_a_load_of_filter_rules_alone_keeps_them(controller):
    controller.load(ETHER + "anchor {\nblock\n}\n")
    controller.out("-Rf-", stdin="ether block\nanchor {\npass no state\n}\n")
    assert controller.out("-se") == ETHER
    assert controller.out("-sr") == "anchor all {\n  pass all no state\n}\n"


def test_the_journal_keeps_them(controller):
    controller.start(ETHER)
    controller.load(LOGIN, "u/1")
    listed, count = controller.out("-a", "*", "-se"), len(entries(controller))
    controller.start()
    assert (controller.out("-a", "*", "-se"), len(entries(controller))) == (listed, count)
