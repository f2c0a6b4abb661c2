"""Every row of the manual's table of flags, in both dialects."""

import re
import shlex
import socket
import tempfile
import time
from pathlib import Path

import pytest
from pfctl_support import Controller, MemoryLink, end, state_of

from p4pf.cli.pfctl import options
from p4pf.cli.pfctl.main import run
from p4pf.compiler.evaluator.flow import Flow, Steer
from p4pf.controller.rulesets.counters import ADDRESSES
from p4pf.controller.state.view import SourceNode
from p4pf.controller.switch.link import Count
from p4pf.p4src.generated.layout import Flag, Policy, RuleCell, TrafficCell

MANUAL = (Path(__file__).parents[2] / "docs/commands.md").read_text()
TABLE = MANUAL.partition("| Flag | Modern | Classic |")[2].partition("\n\n")[0]
CELLS = [
    pytest.param(
        dialect, tuple(re.findall("`(.*?)`", flags)), claim, id=f"{dialect} {flags}".replace("`", "")
    )
    for flags, *claims in re.findall(r"^\| (`.*?) \| (\w+) \| (\w+) \|", TABLE, re.MULTILINE)
    for dialect, claim in zip(("modern", "classic"), claims, strict=True)
]

HEAD = "set skip on lo0\nset limit states 5000\ntable <t> persist counters { 192.0.2.1 192.0.2.2 }\n"
RULES = {
    "modern": f"""{HEAD}block from <t>
        pass in on lan proto tcp to port 22 route-to 198.51.100.254 label ssh
        pass out on wan inet nat-to (wan) label uplink
        anchor "a"
        """,
    "classic": f"""{HEAD}nat on wan inet -> (wan)
        block from <t>
        pass in on lan route-to (wan 198.51.100.254) proto tcp to port 22 label ssh
        pass out on wan inet label first label uplink
        anchor "a"
        """,
}
ETHERNET_BYTES = 14  # the switch counts them, and listings do not
ROUTED, NATTED, BOUND = 1, 2, 3  # the slots of the states


class Site:
    """A firewall with something of everything."""

    def __init__(self, controller, dialect):
        self.controller, self.classic, self.text = controller, dialect == "classic", RULES[dialect]
        self.run, self.out, self.json = controller.run, controller.out, controller.json
        controller.startup.journal.unlink(missing_ok=True)
        controller.link = MemoryLink()
        controller.start(self.text).load("block from 192.0.2.9\nanchor {\nblock\n}\n", "a")
        config = controller.rules.active.config
        self.ids = {ref.rule.label: ref.id for ref in config.refs()}
        self.lan, self.wan = (config.network.interface(name).id for name in ("lan", "wan"))
        ssh, out = self.ids["ssh"], self.ids["first" if self.classic else "uplink"]
        first, second, third = (
            Flow(4, 6, *end(f"10.0.0.{n}", 1024), *end("203.0.113.7", 22)) for n in (2, 3, 4)
        )
        steering, hop = Flag.STATE | Flag.TRANSLATES, Steer(end("198.51.100.254", 0)[0])
        translated = second._replace(src=end("198.51.100.1", 0)[0])
        controller.states.held = [
            state_of(ROUTED, "near", Policy(steering, rule=ssh, iface=self.lan), first, first, hop),
            state_of(NATTED, "far", Policy(steering, rule=out, iface=self.wan), second, translated),
            state_of(BOUND, "far", Policy(Flag.STATE | Flag.BOUND, rule=out, iface=self.wan), third, third),
        ]
        controller.states.nodes = [SourceNode(4, 0x0A000002, None, None, 2, 1, 0.0, 10, 61, None)]

    def killed(self, line):
        states = self.controller.states
        before = list(states.held)
        self.out(*shlex.split(line))
        left, states.held = states.held, before
        return {state.slot for state in before if state not in left}

    def table(self, *flags):
        return self.out("-t", "t", "-Ts", *flags).split()

    def count(self, counter, index):
        self.controller.link.counters[counter][index] = Count(5, 500 + 5 * ETHERNET_BYTES)


@pytest.fixture(scope="module")
def shared():
    with tempfile.TemporaryDirectory() as folder:
        controller = Controller(Path(folder))
        yield controller
        controller.close()


WORKS = {}


def row(*flags):
    return lambda check: WORKS.setdefault(flags, check)


@pytest.mark.parametrize(("dialect", "flags", "claim"), CELLS)
def test_row(shared, dialect, flags, claim):
    site = Site(shared, dialect)
    if claim == "works":
        WORKS[flags](site)
        return
    listing = site.out("-sn", "-sr")
    for flag in flags:
        code, out, err = site.run(*flag.split(), *["-f-"] * flag.startswith("-o"), stdin=site.text)
        if claim == "refused":
            assert code == 1 and re.match(rf"p4pfctl: {flag.split()[0]} .*is not supported: \w+", err)
        else:
            assert (claim, code) == ("empty", 0) and re.match("p4pfctl: (there are no|-o has no effect)", err)
        assert not out and site.out("-sn", "-sr") == listing


def test_the_table_has_every_flag_and_modifier():
    listed = {flag for cell in CELLS for flag in cell.values[1]}
    letters = {flag[:2] for flag in listed}
    assert letters == {flag[:2] for flag in (*options.FLAGS, *options._UNSUPPORTED)} - {"--"}
    assert {f"{flag} {word}" for flag in letters for word in options.CHOICES.get(flag, ())} <= listed
    assert set(WORKS) == {cell.values[1] for cell in CELLS if cell.values[2] == "works"}


# Loading


@row("-s ethernet")
@row("-F ethernet")
def _(site):
    site.out("-aa", "-f-", stdin="ether block\nblock\n")
    assert site.out("-aa", "-se") == "ether block l3 all\n"
    site.out("-aa", "-Fe")
    assert site.out("-aa", "-se", "-sr") == "block drop all\n"


@row("-A")
@row("-s queue")
@row("-F queue")
def _(site):
    rules = site.out("-sr")
    site.out("-Af-", stdin="altq on wan priq bandwidth 9Mb queue q\nqueue q priq(default)\npass\n")
    assert (site.out("-sq"), site.out("-sr")) == ("queue q on wan priq( default ) \n", rules)
    site.out("-Fq")
    assert site.json("-sq") == []


@row("-f file")
def _(site):
    site.out("-f-", stdin="block in\n")
    assert site.out("-sn", "-sr") == "block drop in all\n" and site.table() and site.out("-aa", "-sr")


@row("-a anchor")
def _(site):
    main, tree = site.out("-sr"), site.out("-a*", "-sr")
    assert 'anchor "a" all {\n  block drop inet from 192.0.2.9 to any\n  anchor all {\n' in tree
    site.out("-aa", "-tu", "-Ta", "10.0.0.1")
    assert site.out("-a*", "-sT").split() == ["t", "u@a"]
    site.out("-aa/*", "-Fr")
    assert site.out("-aa", "-sr") == "" and site.out("-sr") == main
    site.out("-f-", stdin=site.out("-sn") + tree)
    assert site.out("-a*", "-sr") == tree


@row("-D macro=value")
def _(site):
    site.out("-Dwho=10.0.0.7", "-f-", stdin="who = 10.0.0.1\nblock from $who\n")
    assert "10.0.0.7" in site.out("-sr")
    assert "-D has no effect" in site.run("-Da=b", "-sr")[2]


@row("-n")
def _(site):
    before = site.controller.rules.live
    assert site.killed("-n -Fa -k 0/0 -df-") == set() and site.controller.rules.live is before
    assert site.run("-nf-", stdin="blok\n")[0] == 1


@row("-o none")
def _(site):
    assert site.run("-o", "none", "-f-", stdin="block in\nblock in\n") == (0, "", "")
    assert site.out("-sr") == "block drop in all\n" * 2


def resolving(site, *flags):
    """Whether a load that names a host asks the resolver."""
    asked = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            socket, "getaddrinfo", lambda name, *_, **__: asked.append(name) or [[0] * 4 + [["10.9.9.9"]]]
        )
        code = site.run(*flags, stdin="block from pest.example\n")[0]
    assert bool(code) != bool(asked)
    return bool(asked)


@row("-S")
def _(site):
    for flags in (["-nf-"], ["-f-"], ["-k", "pest.example"], ["-tt", "-Ta", "pest.example"]):
        assert not resolving(site, "-S", *flags) and resolving(site, *flags)


PARTS = "set limit states 77\ntable <t> persist { 10.1.1.1 }\nnat on wan inet -> 198.51.100.9\nblock out\n"


def loaded_parts(site, *flags):
    def parts():
        return {
            "nat": site.out("-sn"),
            "rules": site.out("-a*", "-sr"),
            "options": site.out("-sm", "-vsI"),
            "tables": site.table(),
        }

    before = parts()
    site.out(*flags, "-f-", stdin=PARTS if site.classic else re.sub("nat .*", "", PARTS))
    after = parts()
    site.controller.start()
    assert parts() == after
    return {name for name in before if before[name] != after[name]}


@row("-N")
def _(site):
    if site.classic:
        site.out("-f-", stdin=site.text + "anchor {\nblock in\n}\n")
        assert loaded_parts(site, "-N") == {"nat"} and "198.51.100.9" in site.out("-sn")
        assert loaded_parts(site, "-NOR") == {"rules", "options"}
    else:
        assert not resolving(site, "-Nf-")
        assert "give --dialect" in site.run("-Nf-", stdin=PARTS)[2]
        assert "load the whole file" in site.run("-Nf-", "--dialect=classic", stdin=PARTS)[2]


@row("-R")
def _(site):
    assert loaded_parts(site, "-R") == {"rules"} and site.out("-sr") == "block drop out all\n"
    assert "-R has no effect" in site.run("-sr", "-R")[2]


@row("-O")
def _(site):
    assert loaded_parts(site, "-O") == {"options"}
    assert site.json("-sm")["states"] == 77 and "skip" not in site.out("-vsI")


@row("-T load")
def _(site):
    assert loaded_parts(site, "-Tl") == {"tables"} and site.table() == ["10.1.1.1"]


@row("-m")
def _(site):
    rules = site.out("-sn", "-sr")
    site.out("-mf-", stdin="set loginterface wan\n")
    assert "Interface Stats for wan" in site.out("-si") and site.json("-sm")["states"] == 5000
    assert site.out("-sn", "-sr") == rules and site.controller.rules.active.options.reassemble != site.classic
    assert loaded_parts(site, "-m") >= {"rules", "options", "tables"}
    assert "Interface Stats for wan" in site.out("-si") and "lo0 (skip)" in site.out("-vsI")


# Enabling


@row("-d", "-e")
def _(site):
    assert [site.run(flag)[0] for flag in ("-e", "-d", "-d")] == [1, 0, 1]
    assert not site.controller.rules.active.config.enabled
    assert site.run("-e") == (0, "", "pf enabled\n") and site.controller.rules.active.config.enabled


@row("-s Running")
def _(site):
    assert site.run("-s", "Running") == (0, "Enabled\n", "")
    assert site.run("-qd", "-sR") == (1, "Disabled\n", "")


@row("-E", "-X token")
def _(site):
    def take():
        return re.fullmatch(r"pf enabled\nToken : (\d+)\n", site.run("-E")[2])[1]

    assert "still enabled" in site.run("-X", take())[2]
    stale = take()
    site.out("-d")
    first, second = take(), take()
    assert site.run("-X", stale)[0] == 1
    assert "1 more" in site.run("-X", first)[2] and site.out("-sR") == "Enabled\n"
    assert site.run("-X", second, "-sR")[1:] == ("Disabled\n", "pf disabled\n")


# Flushing


@row("-F rules")
def _(site):
    site.out("-Fr")
    assert site.out("-sr") == "" and bool(site.out("-sn")) == site.classic


@row("-F nat")
def _(site):
    assert site.run("-Fn", "-sn")[1].startswith("nat") and not site.out("-sn") and site.out("-sr")


@row("-F states")
def _(site):
    assert site.killed("-Fs") == {ROUTED, NATTED, BOUND}


@row("-F Sources")
def _(site):
    assert site.out("-sS", "-FS") and not site.out("-sS")


@row("-F info")
def _(site):
    def passed():
        listed = site.json("-sI")
        return [
            each["name"]
            for each in listed
            if each["name"][-2:] == "an" and each["traffic"]["In4/Pass"]["packets"]
        ]

    for own in (site.lan, site.wan):
        site.count("traffic", TrafficCell(own, 0, 0, 0).pack())
    site.out("-Fi", "-i", "lan")
    assert passed() == ["wan"]
    site.out("-Fi")
    assert passed() == []


@row("-F Tables")
def _(site):
    assert site.run("-FT")[2] == "1 tables deleted.\n" and not site.out("-sT")


@row("-F Reset")
def _(site):
    site.out("-FR")
    assert site.json("-sm")["states"] == 100000 and "skip" not in site.out("-vsI")


@row("-F all")
def _(site):
    site.out("-Fa")
    assert site.out("-sn", "-sr", "-ss", "-sS", "-sT") == "" and site.json("-sm")["states"] == 100000


@row("-z")
def _(site):
    site.count("rules", RuleCell(site.ids["ssh"], 0).pack())
    assert "Packets: 5 " in site.out("-vsr", "-z") and "Packets: 5 " not in site.out("-vsr")


# Killing


@row("-i interface")
def _(site):
    on_wan = {NATTED, BOUND} if site.classic else {BOUND}
    assert site.killed("-i wan -Fs") == site.killed("-i wan -k 0/0") == on_wan
    assert len(site.json("-ss", "-i", "wan")) == len(on_wan)
    assert site.killed("-i inside -Fs") == ({ROUTED} if site.classic else set())
    assert site.killed("-i all -Fs --dialect modern") == {ROUTED, NATTED}
    assert "-i has no effect" in site.run("-i", "wan", "-sr")[2]


@row("-M")
def _(site):
    assert site.killed("-M -i wan -Fs") == {NATTED, BOUND} and site.killed("-M -k 198.51.100.1") == {NATTED}


@row("-K host")
def _(site):
    assert "killed 0 src" in site.run("-K", "10.0.0.3")[2] and site.out("-sS", "-K", "10.0.0.2")
    assert not site.out("-sS")


@row("-k host")
def _(site):
    assert site.killed("-k 10.0.0.3") == site.killed("-k 10.0.0.3 -k 203.0.113.0/24") == {NATTED}
    assert site.killed("-k 10.0.0.3 -k 10.0.0.3") == site.killed("-k 203.0.113.7") == set()
    assert site.killed("-k 198.51.100.1") == ({NATTED} if site.classic else set())


@row("-k label")
def _(site):
    assert site.killed("-k label -k uplink") == {NATTED, BOUND} and site.killed("-k label -k ssh") == {ROUTED}


@row("-k id")
def _(site):
    state = site.json("-ss")[1]
    assert site.killed(f"-k id -k {state['id']}") == {NATTED}
    assert site.killed(f"-k id -k {state['id']}/{state['creator']}") == {NATTED}
    assert site.killed(f"-k id -k {state['id']}/2") == set()


@row("-k key")
def _(site):
    assert site.killed("-k key -k 'tcp 203.0.113.7:22 <- 10.0.0.2:1024'") == {ROUTED}


@row("-k gateway")
def _(site):
    assert (
        site.killed("-k gateway -k 198.51.100.254") == site.killed("-k gateway -k 198.51.100/24") == {ROUTED}
    )
    assert site.killed("-k gateway -k 0.0.0.0") == {NATTED, BOUND}
    assert site.killed("-k gateway -k 203.0.113.7") == site.killed("-k gateway -k ::") == set()


@row("-k nat")
def _(site):
    assert site.killed("-k nat -k 10.0.0.3") == {NATTED} and site.killed("-k nat -k 198.51.100.1") == set()


@row("-V 0")
def _(site):
    assert site.killed("-V 0 -k 10.0.0.3") == {NATTED}


# Showing

SHOWN = {
    "-s rules": r"\Ablock drop from <t> to any\npass in on lan .*\npass out on wan .*\nanchor \"a\" all\n\Z",
    "-s Anchors": r"\A  a\n\Z",
    "-s states": r"\Aall tcp 203.0.113.7:22 <- 10.0.0.2:1024 .*\nall .*\nwan tcp 10.0.0.4:1024 -> .*\n\Z",
    "-s Sources": r"\A10.0.0.2 \( states 2, connections 1",
    "-s Tables": r"\At\n\Z",
    "-s Interfaces": r"^inside\nlan\n",
    "-s creatorids": r"\A00000007\n\Z",
    "-s all": r"(?s)FILTER RULES:\nblock.*STATES:\nall tcp.*INFO:.*LABEL COUNTERS:\nssh.*TABLES:\nt\n",
    "-h": r"\Ausage: p4pfctl",
}


def shows(flag, site):
    assert re.search(SHOWN[flag], site.out(*flag.split()), re.MULTILINE)


for shown in SHOWN:
    row(shown)(lambda site, flag=shown: shows(flag, site))


@row("-s nat")
def _(site):
    assert site.out("-sn") == "nat on wan inet all -> (wan) round-robin\n" * site.classic


@row("-s info")
def _(site):
    def checksum():
        return re.search(r"^Checksum: 0x(\w{32})$", site.out("-vsi"), re.MULTILINE)[1]

    assert re.match(r"(?s)Status: Enabled.*current entries +3 ", site.out("-si"))
    first = checksum()
    site.out("-f-", stdin=site.text)
    assert checksum() == first
    site.out("-f-", stdin=site.text + "block\n")
    assert checksum() != first


@row("-s labels")
def _(site):
    site.count("rules", RuleCell(site.ids["ssh"], 0).pack())
    assert site.out("-sl") == f"ssh 1 5 500 5 500 0 0 1\n{'first ' * site.classic}uplink 2 0 0 0 0 0 0 2\n"


@row("-s timeouts", "-s memory")
def _(site):
    assert re.search(r"adaptive.start +3000 states", site.out("-st"))
    assert re.match(r"states +hard limit +5000\n", site.out("-sm"))


@row("-R id")
def _(site):
    assert site.out("-sr", "-R", "0") == "block drop from <t> to any\n"
    assert site.out("-sl", "-R1").split()[::9] == ["ssh"]
    assert site.out("-R1", "-ss") == site.out("-ss").splitlines(keepends=True)[0]


@row("-g")
def _(site):
    line = 5 if site.classic else 4
    assert re.match(rf"@0 block drop from <t> to any\n  \[ Source: .*pf.conf:{line} \]\n", site.out("-gsr"))
    site.out("-FT")
    assert (site.out("-sT"), site.out("-gsT")) == ("", "t\n")


@row("-P")
def _(site):
    plain, other = ("ssh", "22") if site.classic else ("22", "ssh")
    assert f"port = {plain} " in site.out("-sr") and f"port = {other} " in site.out("-Psr")
    assert f"tcp 203.0.113.7:{other} <- " in site.out("-Pss")


@row("-r")
def _(site):
    def lookup(place, flags):
        if place[0] not in ("10.0.0.3", "192.0.2.1"):
            raise socket.gaierror
        return "known.example", "0"

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getnameinfo", lookup)
        assert "tcp 198.51.100.1:1024 (known.example:1024) -> 203.0.113.7:22 " in site.out("-rss")
        assert site.table("-r") == ["192.0.2.1", "(known.example)", "192.0.2.2"]
        assert site.out("-rvtt", "-Td", "192.0.2.1") == "D  192.0.2.1\t(known.example)\n"


@row("-p socket")
def _(site):
    assert run(["-p", str(site.controller.socket), "-sR"])[1] == site.out("-p/dev/pf", "-sR") == "Enabled\n"


@row("-q")
def _(site):
    assert site.run("-qFa") == (0, "", "") and "Table does not exist" in site.run("-qtt", "-Ts")[2]


@row("-v")
def _(site):
    assert "rule 1, route-to 198.51.100.254\n" in site.out("-vss") and "creatorid" in site.out("-vvss")
    assert site.out("-vf-", stdin="block\n") == "block drop all\n"


# Tables


@row("-t table", "-T add", "-T replace")
def _(site):
    assert site.run("-tt", "-Ta", "192.0.2.2", "192.0.2.3")[2] == "1/2 addresses added.\n"
    assert site.table() == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]
    site.out("-tt", "-Tr", "-f-", stdin="10.0.0.0/8\n")
    assert site.table() == ["10.0.0.0/8"]


@row("-T delete", "-T flush", "-T kill")
def _(site):
    site.out("-tt", "-Td", "192.0.2.1")
    assert site.table() == ["192.0.2.2"]
    assert site.run("-tt", "-Tf")[2] == "1 addresses deleted.\n" and site.table() == []
    assert site.run("-tt", "-Tk")[2] == "1 table deleted.\n" and site.run("-tt", "-Ts")[0] == 255


@row("-T show", "-T test")
def _(site):
    assert site.table() == ["192.0.2.1", "192.0.2.2"]
    assert [site.run("-tt", "-Tt", address)[0] for address in ("192.0.2.1", "192.0.2.3")] == [0, 2]


@row("-T expire")
def _(site):
    later = time.time() + 1000
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        site.out("-tt", "-Ta", "192.0.2.3")
        site.out("-tt", "-Te", "500")
    assert site.table() == ["192.0.2.3"]


@row("-T zero", "-T reset")
def _(site):
    slots = {
        str(prefix): slot for prefix, slot in site.controller.rules.writer.tallies.slots_of("", "t").items()
    }
    for command, touched in (("reset", [True, False]), ("zero", [True, True])):
        site.count(ADDRESSES.counter, ADDRESSES.layout(slots["192.0.2.1"], 0, 0).pack())
        before = site.json("-tt", "-Ts")
        site.out("-tt", "-T", command)
        after = site.json("-tt", "-Ts")
        assert [each[0]["traffic"]["In/Block"]["packets"] for each in (before, after)] == [5, 0]
        assert [old["cleared"] != new["cleared"] for old, new in zip(before, after, strict=True)] == touched
