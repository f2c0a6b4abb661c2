"""Queues from their text to tc's arguments and the pipeline's entries, with no device."""

import asyncio
import re
import tempfile
from pathlib import Path

import pytest
from pfctl_support import Controller
from queue_support import CBQ, CODEL, FAIRQ, FLOWS, HFSC, MODERN, NETWORK, PRIQ, devices_of, wanted

from p4pf.cli.pfctl import queues as printing
from p4pf.common.errors import SetupError
from p4pf.common.shaping import DEFAULT_ID, HANDLE, Counts, Outcome
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.evaluator import Configuration
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.queues import placed
from p4pf.compiler.support import unsupported
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.queues import Queues
from p4pf.controller.switch.grpc_link import GrpcLink
from p4pf.topo.shaping.plan import commands, plan

ROOT = "queue r on wan bandwidth 10M max 10M\n"
TWO = "queue {0} on {0} bandwidth 9M\nqueue a parent {0} bandwidth 1M\n"
TWO += "queue d parent {0} bandwidth 1M default\n"


def planned(text, *lacking):
    return plan(wanted(text)[1], 1500, lambda kind: kind not in lacking)


def settings(text, word, *lacking):
    """What follows a word in the class of each queue that holds packets."""
    steps, (ids,) = planned(text, *lacking).steps, devices_of(text)[1].ids.values()
    return {name: int(re.search(rf"\b{word} (\d+)", steps[own].rates)[1]) for name, own in ids.items()}


@pytest.mark.parametrize(
    ("text", "rich"),
    [
        (MODERN, "HFSC"),
        (HFSC, "HFSC"),
        (FLOWS, "HFSC and fq_codel"),
        (CODEL, "HFSC and codel"),
        (CBQ, "HTB and red"),
        (PRIQ, "HTB and codel"),
        (FAIRQ, "HTB and fq_codel"),
    ],
)
def test_the_closest_discipline_is_chosen(text, rich):
    assert planned(text).outcome == (rich, ())
    discipline, remarks = planned(text, "hfsc", "fq_codel", "codel", "red").outcome
    assert discipline == "HTB"
    assert any(f"no {rich.split()[-1]}" in remark for remark in remarks) == (text != MODERN)
    with pytest.raises(SetupError, match="no HTB"):
        planned(text, "hfsc", "htb")


def test_hfsc_gets_the_curves():
    assert planned(HFSC).steps[DEFAULT_ID].rates == (
        "ls m2 4000000bit ul m2 9000000bit rt m1 4000000bit d 10ms m2 2000000bit"
    )


def test_htb_rates_add_up_to_the_limit_above():
    text = ROOT + "queue a parent r bandwidth 30M default\nqueue b parent r bandwidth 10M\n"
    assert settings(text, "rate", "hfsc") == {"a": 7_500_000, "b": 2_500_000}
    text += "queue c parent r bandwidth 1M min 6M\n"
    assert settings(text, "rate", "hfsc") == {"a": 3_000_000, "b": 1_000_000, "c": 6_000_000}


def test_htb_lends_in_proportion_also_on_a_vlan():
    text = TWO.format("guests").replace("1M default", "3M default")
    steps = plan(wanted(text)[2], 1500, lambda kind: kind == "htb").steps
    (ids,) = devices_of(text)[2].ids.values()
    first, second = (int(steps[own].rates.split()[-1]) for own in ids.values())
    assert second == pytest.approx(3 * first, abs=3)


def test_cbq_borrows_only_where_it_may():
    rates, ceilings = settings(CBQ, "rate"), settings(CBQ, "ceil")
    assert rates == {"root_wan": 3e6, "std": 2e6, "web": 1e6, "staff": 3e6, "guests": 1e6}
    assert (ceilings["std"], ceilings["guests"]) == (2e6, 1e6) and ceilings["staff"] > 10e6
    assert settings(CBQ, "prio")["web"] < settings(CBQ, "prio")["std"]


def test_more_priorities_than_htb_has_are_reported():
    names = [f"q{number}" for number in range(10)]
    text = (
        f"altq on wan priq bandwidth 1Mb queue {{ {' '.join(names)} }}\nqueue q0 priority 0 priq(default)\n"
    )
    text += "".join(f"queue {name} priority {name[1]}\n" for name in names[1:])
    assert list(settings(text, "prio").values()) == [7, 7, 7, 6, 5, 4, 3, 2, 1, 0]
    assert planned(text).outcome.remarks == ("HTB has 8 priorities, so 2, 1, 0 count as one",)


def test_a_reload_changes_only_what_differs():
    assert not list(commands(planned(MODERN), planned(MODERN)))
    changed = commands(planned(MODERN), planned(MODERN.replace("max 10M", "max 9M")))
    assert [verb for verb, _ in changed] == ["class change"]


def test_an_interfaces_own_tree_beats_its_groups():
    text = "".join(f"queue q on {name} bandwidth 1M default\n" for name in ("inside", "dmz", "egress"))
    links = placed(load_ruleset(text, NETWORK).queues, NETWORK)
    assert {link.name: tree[0].on for link, tree in links.items()} == {
        **{"lan": "inside", "dmz": "dmz", "wan": "egress"}
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MODERN + "queue x parent main bandwidth 1M default", "6: `fast` is the default queue already"),
        (MODERN + "queue ping parent slow bandwidth 1M", "queue `ping` is defined twice on `wan`"),
        (MODERN + "queue x parent main bandwidth 0", "6: queue `x` needs a bandwidth"),
        (CODEL + CODEL, "2: `wan` already has an `altq`"),
        ("altq on wan priq bandwidth 0b queue a", "1: `altq` needs a bandwidth above 0"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(ConfigError, match=cause):
        load_ruleset(text, NETWORK)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pass set queue a", "no queue is defined"),
        (PRIQ + "pass queue typo", "`typo` is not defined"),
        (MODERN + "queue x parent slow bandwidth 1M\npass set queue slow", "`slow` has children"),
    ],
)
def test_a_queue_that_is_named_in_vain_warns(text, cause):
    (warning,) = unsupported(load_ruleset(text, NETWORK), NETWORK)
    assert warning.warning and cause in warning.cause


@pytest.mark.parametrize(
    ("bounds", "lacking", "fastest"),
    [("max 999", (), 32), ("max 40G", (), 32), ("min 1", ("hfsc",), 100), ("max 40G", ("hfsc",), None)],
)
def test_a_rate_that_linux_cannot_hold_warns(bounds, lacking, fastest):
    remarks = planned(f"queue r on wan bandwidth 1M {bounds} default\n", *lacking).outcome.remarks
    assert [f"to {fastest} Gbit/s" in each for each in remarks] == ([True] if fastest else [])


class Link:
    def __init__(self):
        self.entries = {}

    async def read_entries(self, table):
        return []

    async def write(self, updates):
        self.entries |= {(entry.table, *entry.match): entry.params for _, entry in updates}

    async def shape(self, wanted):
        self.wanted = wanted
        return dict.fromkeys(wanted, Outcome("HTB"))

    async def queue_counts(self):
        counts = Counts(2, 3000, 4, 5, 6, 7)
        return {port: (Outcome("HTB"), {c.id: counts for c in some}) for port, some in self.wanted.items()}


def started(text):
    link, config = Link(), Configuration(NETWORK).load(load_ruleset(text, NETWORK))
    asyncio.run((queues := Queues(link, ActiveRules(config))).start())
    return link, queues


def classes_for(link, interface):
    """The names of the classes of the first pair of queues, and of a packet that has none."""
    own, port = NETWORK.interface(interface).id, NETWORK.interface(interface).port
    names = {HANDLE << 16 | each.id: each.name for each in link.wanted[port]}
    found = link.entries.get(("queue_classes", own, 1), ()) + link.entries.get(("prio_classes", own, 0), ())
    return [names[each] for each in found]


def test_vlans_share_their_ports_device():
    rule = "pass set queue (a, d)\n"
    link, _ = started(TWO.format("lan") + rule)
    assert classes_for(link, "lan") == classes_for(link, "guests") == ["0 a", "0 d", "0 d"]
    link, _ = started(TWO.format("guests") + rule)
    assert (classes_for(link, "lan"), classes_for(link, "guests")) == ([], ["7 a", "7 d", "7 d"])
    assert link.wanted[2][0].id == DEFAULT_ID and link.wanted[2][0].ceiling is None
    link, queues = started(TWO.format("guests") + TWO.format("lan") + rule)
    assert (classes_for(link, "lan")[0], classes_for(link, "guests")[0]) == ("0 a", "7 a")
    assert "beside those on lan" in queues.warnings()[0]


def test_set_prio_alone_takes_no_device():
    link, _ = started("pass set prio (2, 6)\n")
    priorities = [link.entries["prio_classes", NETWORK.interface("wan").id, up] for up in range(1, 9)]
    bands = [(1, 2, 2, 2, 1, 2, 0, 0)[priority] for (priority,) in priorities]  # pfifo_fast's
    assert (link.wanted, bands) == ({}, [2, 2, 2, 1, 0, 0, 0, 0])
    assert started("pass\n")[0].entries == {}


def test_a_switch_with_no_desk_cannot_shape(tmp_path):
    async def outcome():
        link = GrpcLink(f"unix:{tmp_path}/s", None)
        try:
            return (await link.shape(wanted(MODERN)))[1], await link.queue_counts()
        finally:
            await link.close()

    (discipline, (cause,)), counts = asyncio.run(outcome())
    assert (discipline, counts) == (None, {}) and "on this machine" in cause


def shown(text, verbose=0):
    return list(printing.lines(asyncio.run(started(text)[1].listing(bool(verbose))), verbose))


def test_listings_are_pfctls():
    assert shown("queue q on inside bandwidth 1M default\n", 1)[3:] == [
        "queue q on dmz bandwidth 1M default",
        "  [ pkts:          2  bytes:       3000  dropped pkts:      4 bytes:      0 ]",
        "  [ qlength:   5/ 50 ]",
    ]
    assert shown(CBQ) == [
        "queue root_wan on wan bandwidth 10Mb priority 0 cbq( wrr root ) {std, web}",
        "queue  std on wan bandwidth 2Mb cbq( red default ) ",
        "queue  web on wan bandwidth 5Mb priority 3 cbq( borrow ) {staff, guests}",
        "queue   staff on wan bandwidth 3Mb cbq( red ecn borrow ) ",
        "queue   guests on wan bandwidth 1Mb qlimit 9 ",
    ]
    assert shown(CBQ, 1)[1:3] == [
        "  [ pkts:         10  bytes:      15000  dropped pkts:      4 bytes:      0 ]",
        "  [ qlength:   5/ 50  borrows:      6  suspends:      7 ]",
    ]
    assert shown(PRIQ) == ["queue low on wan priq( codel default ) ", "queue high on wan priority 15 "]
    assert shown(HFSC)[:2] == [
        "queue root_wan on wan bandwidth 10Mb priority 0 {a, b}",
        "queue  a on wan bandwidth 4Mb hfsc( default realtime(4Mb 10 2Mb) upperlimit 9Mb ) ",
    ]


@pytest.fixture
def controller():
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder)).start("block all\n")
        yield controller
        controller.close()


def test_loads_flushes_and_restarts_keep_or_drop_the_queues(controller):
    listed = MODERN.lstrip().replace("M m", "M, m")
    code, _, said = controller.run("-f-", stdin=MODERN + "pass\n")
    assert code == 0 and "stdin:2: warning: queues on wan are not shaped: the switch has no devices" in said
    assert controller.start().out("-sq") == listed
    assert f"QUEUES:\n{listed}" in controller.out("-sa")
    assert controller.out("-sq", "-i", "lan") == ""
    controller.load("pass set queue slow\n", "inner")
    controller.out("-F", "rules")
    controller.out("-F", "Reset")
    controller.out("-Rf-", stdin="block\n")
    controller.out("-mf-", stdin="set limit states 99\n")
    controller.out("-a", "inner", "-F", "all")
    assert controller.out("-sq") == listed
    controller.out("--confirm", "99", "-f-", stdin=PRIQ + "block\n")
    assert "queue low" in controller.out("-sq")
    assert controller.start().out("-sq") == listed
    controller.out("-Af-", stdin=FLOWS + "pass\n")
    assert (controller.out("-sq"), controller.out("-sr")) == (FLOWS, "block drop all\n")
    assert controller.run("-Fq")[2] == "queues cleared\n"
    assert controller.start().out("-sq") == ""
    controller.load(PRIQ)
    assert "ALTQ:\nqueue low" in controller.out("-sa")
    assert controller.run("-Fq")[2] == "altq cleared\n"
    assert controller.out("-sq") == "No queue in use\n"


def test_vv_goes_on_and_measures(controller, monkeypatch):
    controller.load(FLOWS)
    rounds = iter(range(3))

    def fetch(terminal, plain=printing.fetch):
        if (turn := next(rounds, None)) is None:
            raise BrokenPipeError
        return [row | {"packets": 50 * turn**2, "bytes": 6250 * turn**2} for row in plain(terminal)]

    seen = []
    monkeypatch.setattr(printing, "INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(printing, "fetch", fetch)
    monkeypatch.setattr("p4pf.cli.pfctl.terminal.Terminal.print", lambda _, lines: seen.extend(lines))
    with pytest.raises(BrokenPipeError):
        controller.run("-vvsq")
    assert [line for line in seen if "measured" in line] == [
        "  [ measured:  5000.0 packets/s, 5Mb/s ]",
        "  [ measured: 10000.0 packets/s, 10Mb/s ]",
    ]


def test_a_load_into_an_anchor_warns_of_a_queue_that_is_not_in_force(controller):
    controller.run("-f-", stdin=MODERN + 'anchor "a"\n')
    code, _, said = controller.run("-a", "a", "-f-", stdin="pass set queue slow\npass set queue slwo\n")
    assert code == 0 and said.count("warning") == 1
    assert "stdin:2: warning: queue `slwo` is not defined" in said
