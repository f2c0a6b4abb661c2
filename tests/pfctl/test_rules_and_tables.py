"""Loading, flushing and listing, through the command and the socket."""

import time

import pytest
from pfctl_support import NET

from p4pf.controller.errors import WriteError
from p4pf.controller.switch.link import Count


def test_listing_rules(controller):
    controller.load('block all\npass in on lan proto tcp to port 22 label "ssh"\n')
    ssh = 'pass in on lan proto tcp from any to any port = 22 flags S/SA label "ssh"'
    assert controller.out("-sr") == f"block drop all\n{ssh}\n"
    own = list(controller.rules.active.config.refs())[1].id
    controller.link.counters["rules"] = {2 * own: Count(3, 342), 2 * own + 1: Count(2, 148)}
    lines = controller.out("-vvsr").splitlines()
    assert lines[3:5] == [
        f"@1 {ssh}",
        "  [ Evaluations: 0         Packets: 5         Bytes: 420         States: 0     ]",
    ]
    assert controller.out("-sl") == "ssh 0 5 420 3 300 2 120 0\n"
    assert controller.run("-z") == (0, "", "pf: rule counters cleared\n")
    assert controller.out("-sl") == "ssh 0 0 0 0 0 0 0 0\n"


def test_match_rules_share_a_counter_and_are_zeroed_apart(controller):
    controller.load('match all label "outer"\nanchor "a"\n')
    controller.load('match all label "inner"\n', "a")
    config = controller.rules.active.config
    group = config.registry.set_id(tuple(ref.id for ref in config.refs() if ref.rule.label))
    controller.link.counters["rules"][2 * group] = Count(4, 400)
    controller.out("-a", "a", "-z")
    assert {row["label"]: row["packets"] for row in controller.json("-a*", "-sl")} == {"outer": 4, "inner": 0}


def test_classic_lists_are_shown_and_flushed_apart(controller):
    controller.load("nat on wan inet from any to any -> 198.51.100.1\nblock all\n")
    nat = "nat on wan inet all -> 198.51.100.1\n"
    assert (controller.out("-sn"), controller.out("-sr")) == (nat, "block drop all\n")
    assert controller.run("-Fr") == (0, "", "rules cleared\n")
    assert (controller.out("-sn"), controller.out("-sr")) == (nat, "")
    assert controller.run("-Fn") == (0, "", "nat cleared\n")
    assert controller.out("-sn") == ""


def test_anchors(controller):
    controller.load('anchor "users/*"\nanchor in {\n block all\n}\n')
    controller.load("block in all\n", "users/ann")
    assert controller.out("-sA") == "  users\n"
    assert controller.out("-vsA") == "  _1\n  users\n  users/ann\n"
    assert controller.out("-a", "users", "-sA") == "  users/ann\n"
    inline = "anchor in all {\n  block drop all\n}\n"
    assert controller.out("-sr") == 'anchor "users/*" all\n' + inline
    ann = 'anchor "ann" all {\n  block drop in all\n}\n'
    assert controller.out("-a", "users/*", "-sr") == ann
    nested = "".join(f"  {line}\n" for line in ann.splitlines())
    assert controller.out("-a", "*", "-sr") == f'anchor "users/*" all {{\n{nested}}}\n{inline}'
    controller.load("block all\n")
    assert controller.out("-vsA") == "  users\n  users/ann\n"
    controller.out("-a", "*", "-Fr")
    assert controller.out("-vsA") == ""
    assert controller.run("-a", "users", "-sr") == (1, "", "p4pfctl: Anchor does not exist\n")


@pytest.mark.parametrize("name", ["a//b", "../a", "a*b", "x" * 64, "a\nb"])
def test_bad_anchor_names(controller, name):
    code, _, err = controller.run("-a", name, "-f-", stdin="block all\n")
    assert code == 1 and "anchor name" in err


def test_an_anchor_takes_the_main_dialect(controller):
    controller.load('nat-anchor "a"\nanchor "a"\n')
    controller.load("pass all\n", "a")
    assert controller.out("-a", "a", "-sr") == "pass all flags S/SA keep state\n"


def test_fail2ban_action(controller):
    controller.load('anchor "f2b/*"\n')
    jail = ("-a", "f2b/ssh")
    table = (*jail, "-t", "f2b-ssh", "-T")
    controller.load("table <f2b-ssh> persist counters\n", "f2b/ssh")
    controller.load("block quick proto tcp from <f2b-ssh> to any port {ssh}\n", "f2b/ssh")
    assert "f2b-ssh" in controller.out(*jail, "-sr")
    assert controller.out(*jail, "-vsT") == "-pa-r-C\tf2b-ssh\tf2b/ssh\n"
    assert controller.run(*table, "add", "203.0.113.7") == (0, "", "1/1 addresses added.\n")
    assert controller.rules.active.config.table("f2b/ssh", "f2b-ssh").addresses.contains(4, 0xCB007107)
    assert controller.run(*table, "delete", "203.0.113.7") == (0, "", "1/1 addresses deleted.\n")
    controller.load("", "f2b/ssh")
    assert controller.run(*table, "flush") == (0, "", "0 addresses deleted.\n")
    assert controller.run(*table, "kill") == (0, "", "1 table deleted.\n")
    assert controller.out("-vsA") == "  f2b\n"


def test_table_commands(controller):
    table = ("-t", "t", "-T")
    assert controller.run(*table, "show") == (255, "", "p4pfctl: Table does not exist\n")
    assert controller.run(*table, "add", "10/8", "!10.1/16")[2] == "1 table created.\n2/2 addresses added.\n"
    assert controller.run(*table, "add", "-v", "10.1/16")[1:] == (
        "Y  10.1.0.0/16\n",
        "0/1 addresses added.\n",
    )
    assert controller.run(*table, "test", "-vv", "10.2.0.1", "10.1.0.1", "::1") == (
        2,
        "M  10.2.0.1\t 10.0.0.0/8\n   10.1.0.1\t!10.1.0.0/16\n   ::1\t nomatch\n",
        "1/3 addresses match.\n",
    )
    assert controller.run(*table, "replace", "-vf-", stdin="10.1/16 # now in\nlan:network\n")[1:] == (
        "C  10.1.0.0/16\nA  10.0.0.0/24\nD  10.0.0.0/8\n",
        "1 addresses added.\n1 addresses deleted.\n1 addresses changed.\n",
    )
    assert controller.run(*table, "add", "10.9.9.9", "nonsense.invalid")[0] == 255
    assert controller.out(*table, "show") == "   10.0.0.0/24\n   10.1.0.0/16\n"


def test_const_table(controller):
    controller.load("table <t> const { 10.0.0.1 }\nblock from <t>\n")
    for command in (["add", "10.0.0.2"], ["delete", "10.0.0.1"], ["replace"], ["flush"], ["expire", "0"]):
        assert controller.run("-t", "t", "-T", *command)[0] == 255
    assert controller.out("-t", "t", "-Ts") == "   10.0.0.1\n"


def test_expire_goes_by_each_entrys_age(controller, monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    table = ("-t", "t", "-T")
    controller.out(*table, "add", "10.0.0.1", "10.0.0.2", "10.0.0.3")
    clock[0] += 100
    controller.out(*table, "add", "10.0.0.1", "10.0.0.4")
    assert controller.run(*table, "zero", "10.0.0.2")[2] == "1/1 addresses cleared.\n"
    controller.load("table <t> persist { 10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4 }\n")
    controller.start()
    clock[0] += 10
    assert controller.run(*table, "expire", "60")[2] == "2/2 addresses expired.\n"
    assert controller.out(*table, "show") == "   10.0.0.2\n   10.0.0.4\n"


def test_a_table_without_addresses_keeps_them_across_loads(controller):
    rules = "table <t>\nblock from <t>\n"
    controller.load(rules)
    controller.out("-t", "t", "-Ta", "10.0.0.1")
    controller.load(rules)
    assert controller.out("-t", "t", "-Ts") == "   10.0.0.1\n"
    controller.out("-Tl", "-f-", stdin="table <t> { 10.0.0.9 }\npass all\n")
    assert (
        controller.out("-t", "t", "-Ts") + controller.out("-sr")
        == "   10.0.0.9\nblock drop from <t> to any\n"
    )
    controller.load("block all\n")
    assert controller.out("-sT") == ""


def test_table_entry_limit(controller):
    controller.load("set limit table-entries 2\n")
    controller.out("-t", "t", "-Ta", "10.0.0.1")
    code, _, err = controller.run("-t", "t", "-Ta", "10.0.0.2", "10.0.0.3")
    assert code == 255 and "set limit table-entries 2" in err
    assert controller.out("-t", "t", "-Ts") == "   10.0.0.1\n"


def test_the_client_reads_the_files_that_rules_name(controller, tmp_path):
    (tmp_path / "bad").write_text("192.0.2.1\nlocalhost\n")
    controller.out("--root", tmp_path, "-f-", stdin='table <t> persist file "/bad"\n')
    assert controller.out("-t", "t", "-Ts") == "   127.0.0.1\n   192.0.2.1\n   ::1\n"
    code, _, err = controller.run("--root", tmp_path, "-f-", stdin='include "/absent"\n')
    assert code == 1 and err.startswith("stdin:1: ") and "No such file" in err


@pytest.mark.parametrize(
    "arguments",
    [("-f-",), ("-nf-",), ("-n", "-Fa"), ("-n", "-d"), ("-n", "-t", "t", "-Ta", "10.0.0.1")],
)
def test_errors_and_rehearsals_write_nothing(controller, arguments):
    before = controller.link.updates, controller.out("-sr"), controller.startup.journal.read_bytes()
    text = "pass all\n" if "-nf-" in arguments else "pass all\npass to port 22\n"
    assert controller.run(*arguments, stdin=text)[0] == (arguments == ("-f-",))
    assert (controller.link.updates, controller.out("-sr"), controller.startup.journal.read_bytes()) == before


def test_a_write_refused_at_any_point_changes_nothing(controller):
    controller.load("table <t> { 10.0.0.1 }\nblock from <t>\n")
    size, listing = len(controller.link.entries), controller.out("-sr")
    for taken in range(0, 10000, 3):
        controller.link.fault = (taken, WriteError("the switch refused an entry"))
        code, _, err = controller.run("-f-", stdin="pass in on lan proto tcp to port 22\n")
        if code == 0:
            break
        assert err == "p4pfctl: the switch refused an entry\n"
        assert (controller.out("-sr"), len(controller.link.entries)) == (listing, size)
        assert controller.start().out("-sr") == listing
    assert taken > 3


def test_a_write_refused_to_a_listener_takes_the_change_back(controller):
    seen = []

    async def listener():
        seen.append(len(list(controller.rules.active.config.refs())))
        if seen[-1] == 2:
            raise WriteError("the switch refused a route")

    controller.rules.active.listeners.append(listener)
    assert controller.run("-f-", stdin="pass in\npass out\n") == (
        1,
        "",
        "p4pfctl: the switch refused a route\n",
    )
    assert seen == [2, 1] and controller.out("-sr") == controller.start().out("-sr") == "block drop all\n"


def test_enable_and_disable(controller):
    assert controller.run("-e") == (1, "", "p4pfctl: pf already enabled\n")
    assert controller.run("-d") == (0, "", "pf disabled\n")
    assert controller.run("-d") == (1, "", "p4pfctl: pf not enabled\n")
    controller.load("pass all\n")
    assert controller.out("-si").startswith("Status: Disabled for 0 days 00:0")
    assert controller.run("-e") == (0, "", "pf enabled\n")


def test_options(controller):
    controller.load(
        "set timeout tcp.first 5\nset limit states 77\nset skip on lan\nset loginterface wan\nblock all\n"
    )
    assert "tcp.first                     5s\n" in controller.out("-st")
    assert controller.out("-sm").startswith("states        hard limit       77\n")
    assert controller.out("-vsI", "-i", "inside") == "inside (skip)\nlan (skip)\n"
    controller.link.counters["traffic"][controller.rules.active.network.interface("wan").id * 8 + 7] = Count(
        2, 228
    )
    assert "  Bytes Out                              0              200\n" in controller.out("-si")
    assert "\tOut6/Block:  [ Packets: 2                  Bytes: 200                ]" in controller.out(
        "-vvsI"
    )
    controller.out("-F", "Reset")
    assert controller.json("-st")["tcp.first"] == 120
    assert controller.out("-sr") == "block drop all\n"


@pytest.mark.parametrize("what", "nrASsiIlqtmToaRce")
def test_every_listing_has_both_forms(controller, what):
    assert isinstance(controller.json("-s", what), list | dict)
    code, _, err = controller.run("-vvs", what)
    assert code == 0 and (err.startswith("p4pfctl: there are no ") if what == "o" else not err)


def test_network_reload_keeps_interface_ids_and_tells_listeners(controller, tmp_path):
    seen = []

    async def listener():
        seen.append(controller.rules.active.network)

    controller.rules.active.listeners.append(listener)
    ids = controller.rules.live.net.ids
    (tmp_path / "net.toml").write_text('[interfaces.new]\nport = 3\naddresses = ["10.7.0.1/24"]\n' + NET)
    assert controller.run("--net", tmp_path / "net.toml", "-f-", stdin="pass nonsense\n")[0] == 1
    assert not seen
    code, _, err = controller.run("--net", tmp_path / "net.toml", "-f-", stdin="block from new\n")
    assert code == 0 and "restart it to attach new to port 3" in err
    assert ids.items() < controller.rules.live.net.ids.items()
    assert seen[-1].interface("new") and controller.out("-sr") == "block drop inet from 10.7.0.1 to any\n"


def test_overload_and_once(controller):
    controller.load("pass proto tcp keep state (max-src-conn 1, overload <bad>)\npass proto udp once\n")
    first, once = (ref.id for ref in controller.rules.active.config.refs())
    controller.call(controller.rules.active.overload, first, "bad", 4, 0x0A000002)
    assert controller.call(
        lambda: controller.rules.active.retire(once) or once in controller.rules.active.config.expired
    )
    deadline = time.monotonic() + 60
    while controller.run("-t", "bad", "-Ts")[1] != "   10.0.0.2\n":
        assert time.monotonic() < deadline
        time.sleep(0.01)
    controller.start()
    assert "udp" not in controller.out("-sr")
    assert "once # expired\n" in controller.out("-vsr")


def test_a_once_rule_that_is_used_up_as_the_controller_stops_stays_so(controller):
    controller.load("pass proto udp once\n")
    [once] = controller.rules.active.config.refs()
    controller.wait(controller.rules.lock.acquire())  # as during a long load
    controller.call(controller.rules.active.retire, once.id)
    controller.start()
    assert "once # expired\n" in controller.out("-vsr")


def test_overload_fills_what_room_there_is(controller):
    controller.load(
        "set limit table-entries 3\ntable <bad> { 10.0.0.1 }\n"
        "pass proto tcp keep state (max-src-conn 1, overload <bad>)\n"
    )
    [rule] = controller.rules.active.config.refs()
    controller.call(
        lambda: [controller.rules.active.overload(rule.id, "bad", 4, 0x0A000001 + n) for n in range(9)]
    )
    deadline = time.monotonic() + 60
    while len(controller.out("-t", "bad", "-Ts").split()) != 3:
        assert time.monotonic() < deadline
        time.sleep(0.01)
