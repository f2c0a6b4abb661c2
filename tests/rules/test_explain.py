"""`p4pf compile --explain`: each entry has the right lines, and the figures are those of the pipeline."""

import random
import re
from collections import Counter

import pytest
from finsy.proto import p4r
from google.protobuf import text_format
from rules_support import NET, NETWORK, configure
from rules_support.generator import Generator
from rules_support.labelled import CLASSIC, MODERN
from rules_support.probes import is_forwardable, journey, with_tos
from rules_support.rig import Rig
from rules_support.samples import aimed_packets

from p4pf.cli import explain
from p4pf.cli.main import main
from p4pf.cli.trace_tables import unoptimized
from p4pf.compiler.explain.lookups import FilterTables, Spared, Walk
from p4pf.compiler.explain.savings import samples, savings
from p4pf.compiler.explain.sources import Sources
from p4pf.compiler.rules import Direction
from p4pf.compiler.tables import base, classifier, compile_image, layout
from p4pf.engine.watching import Lookup, WatchedSwitch

_COUNTED = re.compile(r"filter_(in|out)\.(by_\w+|(?:group\d|marks)\.\w+)$")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.toml").write_text(NET)

    def run(rules, *flags, name="pf.conf"):
        (tmp_path / name).write_text(rules)
        assert main(["compile", "-f", name, "--net", "net.toml", *flags]) == 0
        return capsys.readouterr().out

    return run


def origins(rules):
    """By table, the different origins, with a bare number for a line."""
    found = {}
    for entry in compile_image(configure(rules)).entries():
        found.setdefault(entry.table, set()).add(entry.origin.removeprefix("stdin:"))
    return found


def test_each_entry_of_a_modern_rule_set_has_its_origin():
    assert origins(MODERN) == {
        "ruleset": {""},
        "filter_in.plan": {"", "set skip"},
        "filter_in.dst_classes": {"(wan)"},
        "filter_in.src_classes": {"<bad>", ""},
        "filter_in.marks.scope": {"13", "5,13"},
        "filter_in.marks.service": {"5", "13"},
        "filter_in.group0.scope": {"3-4", "3-4,6,8", "3-4,6", "3-4,12"},
        "filter_in.group0.dst": {"3-4,6,12", "8"},
        "filter_in.group0.src": {"3-4,6,8", "12"},
        "filter_in.group0.service": {"3-4", "6", "8", "12"},
        "filter_in.group0.sport": {"3-4,6,12", "8"},
        "filter_in.group0.shape": {"3-4", "8", "6,8,12"},
        "filter_in.group0.dst_class": {"3-4,6,8", "12"},
        "filter_in.group0.src_class": {"3,6,8,12", "4"},
        "filter_in.group0.tos": {"3-4,6,8", "12"},
        "filter_in.group0.verdicts": {"", "3", "4", "6", "8", "12"},
        "filter_in.cuts": {"5"},
        "filter_in.effects": {"", "5", "13", "5,13"},
        "rdr_in.address.pools": {"12"},
        "filter_out.plan": {"", "set skip"},
        "filter_out.marks.scope": {"11", "10-11"},
        "filter_out.marks.context": {"10", "11"},
        "filter_out.contexts": {"", "10", "11", "10-11"},
        "filter_out.group0.scope": {"3", "3,11"},
        **{f"filter_out.group0.{each}": {"3", "11"} for each in ("shape", "context", "received")},
        "filter_out.group0.verdicts": {"", "3", "11"},
        "filter_out.effects": {"", "10", "11", "10-11"},
        "nat_out.address.pools": {"10"},
        "nat_out.address.members": {"10"},
        **{f"{each}.rule_tables": {"4"} for each in layout.TALLIES},
        **{f"{each}.sources": {"<bad>"} for each in layout.TALLIES},
    }


def test_each_entry_of_a_classic_rule_set_has_its_origin():
    found = origins(CLASSIC)
    wanted = {
        "scrub_in.scrubs": {"set skip", "3"},
        "scrub_out.scrubs": {"set skip", "4"},
        "nat_out.address.pools": {"5"},
        "rdr_in.address.pools": {"6"},
        "filter_in.marks.service": {"6"},
        "filter_out.marks.src": {"5"},
        "filter_out.effects": {"", "5"},
        "filter_out.dst_classes": {"<good>"},
        "filter_out.group0.verdicts": {"", "7", "8"},
        "tally_out.rule_tables": {"8"},
        "tally_out.destinations": {"<good>"},
    }
    assert {table: found[table] for table in wanted} == wanted


@pytest.mark.parametrize("rules", [MODERN, CLASSIC], ids=["modern", "classic"])
def test_every_entry_is_listed_and_only_the_frame_lacks_a_source(run, rules):
    listing, _, summary = run(rules, "--explain").partition("\nEntries\n")
    entries = [line for line in listing.splitlines() if re.match(r"  (?!bit ).* -> \w+\(", line)]
    assert len(entries) == len(text_format.Parse(run(rules), p4r.WriteRequest()).updates)
    assert {re.search(r"-> (\w+)", line)[1] for line in entries if "  # " not in line} == {
        "run",
        "use_ruleset",
    }
    assert f" {len(entries)}  in all\n" in summary
    assert run(rules, "--explain", "--counts") == f"Entries\n{summary}"


def test_entries_are_in_words(run):
    lines = run(MODERN, "--explain").splitlines()
    for pattern in (
        r"bit 1 +pf.conf:8  pass quick inet proto udp .* port = 53  \(in anchor dns\)",
        r"bit 0 +pf.conf:11  the tag WEB, which the packet came with",
        r"shelf=0, service=tcp:22/24 -> keep\(rules=bits\{0,4-6\}, uses=service\|.*\)  # pf.conf:6",
        r"family=4, src=192.0.2.0/24 -> set_src_class\(.*\)  # <bad>, tested by pf.conf:4",
        r"family=4, src=192.0.2.9/32 -> set_src_class\(.*after=0\)  # an exception, which no table holds",
        r"family=6, dst=2001:db8:2::1/128 -> .*  # \(wan\), tested by pf.conf:12",
        r".* src=192.0.2.0/24 -> count\(slot=0\)  # <bad>, counted for pf.conf:4",
        r".* -> allocated\(bits=\{choice=fixed address=10.0.0.80\}\)  # pf.conf:12",
        r"shelf=0, possible=bits\{6\} -> decide\(.*flags=pass rule=1.*  # the default rule",
    ):
        assert any(re.fullmatch(f"  {pattern}", line) for line in lines), pattern


def test_a_files_name_stays_text(run):
    name = 'a"\n}\x1b[2J#é.conf'
    request = text_format.Parse(run("block\n", name=name), p4r.WriteRequest())
    assert {each.entity.table_entry.metadata.decode() for each in request.updates} == {"", f"{name}:1"}
    listing = run("block\n", "--explain", name=name)
    assert '  # a" } [2J#é.conf:1\n' in listing and "\x1b" not in listing


@pytest.mark.parametrize(
    "rules", ["", "set skip on { lan wan dmz vlan10 }\nblock\n"], ids=["empty", "skipped"]
)
def test_a_rule_set_that_filters_nothing_is_explained(run, rules):
    assert ("No packet could be made" in run(rules, "--explain")) == bool(rules)


@pytest.mark.parametrize("seed", range(6))
def test_lines_that_the_metadata_lacks_are_worked_out_alike(monkeypatch, seed):
    generator = Generator(random.Random(seed), stateful=True, impure=True, classic=seed % 2)
    configuration = configure(generator.ruleset(30))
    labelled = compile_image(configuration)
    for module in (base, classifier):
        monkeypatch.setattr(module, "LABELLED_RULES", 0)
    bare = compile_image(configuration)
    assert not any(each.origin for each in bare.entries() if each.action in ("open", "keep"))
    assert list(explain.lines(bare, True)) == list(explain.lines(labelled, True))


def hosts(count):
    return "".join(
        f"pass in quick proto tcp to 11.{n >> 8}.{n & 255}.0/24 port {1000 + n % 7} no state\n"
        for n in range(count)
    )


@pytest.fixture
def small_groups(monkeypatch):
    monkeypatch.setattr(layout, "GROUP_RULES", 64)


def test_entries_on_shelves_name_their_own_lines(small_groups):
    image = compile_image(configure(hosts(700)))
    assert any(each.number for each in image.classifiers[Direction.IN].base.arrangement.shelves)
    sources = Sources(image)
    own = [each for each in image.entries() if each.table.endswith(".dst") and each.match[2][1] == 24]
    assert len(own) >= 700
    for entry in own:
        assert sources.of(entry) == f"stdin:{(entry.match[2][0] >> 104 & 0xFFFF) + 1}"


def test_a_ternary_table_takes_the_cross_product():
    image = compile_image(configure("pass in inet proto udp from port 1:6 to port 1:14 no state"))
    found = savings(FilterTables(image, image.entries()), Direction.IN)
    # 1, 2-3, 4-5, 6 by 1, 2-3, 4-7, 8-11, 12-13, 14; and the default rule.
    assert (found.bits, found.ternary_entries) == (2, 4 * 6 + 1)


def test_skip_steps_are_counted_in_rules_looked_at():
    image = compile_image(configure("block out\n" * 9 + "pass in no state\n"))
    found = savings(FilterTables(image, image.entries()), Direction.IN)
    assert (found.packets, found.visited_without_skips, found.visited) == (2, 20, 4)


@pytest.fixture(scope="module")
def watched():
    rig = Rig(unoptimized(), WatchedSwitch())
    yield rig
    rig.switch.close()


def load(rig, configuration):
    rig.image = None
    rig.load(configuration)
    return FilterTables(rig.image, rig.image.entries())


def traced(rig, packet):
    rig.send(NETWORK, packet)
    found = {each: [] for each in Direction}
    for step in rig.switch.steps():
        if isinstance(step, Lookup) and (name := _COUNTED.search(step.table.preamble.name)):
            found[Direction(name[1])].append(name[2])
    return found


def compare(rig, tables, packets, seen):
    configuration = tables.image.configuration
    for packet in packets:
        real, passes = traced(rig, packet), [packet]
        if real[Direction.OUT]:
            inbound, _, interface = journey(configuration, packet)
            onward = with_tos(inbound.packet, inbound.policy)
            passes.append(
                onward._replace(direction=Direction.OUT, interface=interface.id, tag=inbound.policy.tag)
            )
        for each in passes:
            walk = Walk(tables, each)
            assert walk.indexes + walk.made == real[each.direction], each
            own = tables.image.classifiers[each.direction]
            every = 12 * own.base.arrangement.groups + 11 * bool(own.marks)
            assert len(walk.made) + walk.spared.total() == (every if walk.made else 0)
            seen.update([*walk.spared, each.direction])


@pytest.mark.slow
def test_the_lookups_are_those_that_the_pipeline_makes(watched, small_groups):
    seen, rng = Counter(), random.Random(1)
    for size in (5, 30, 30, 30, 150):
        generator = Generator(rng)
        tables = load(watched, configure(generator.ruleset(size)))
        compare(watched, tables, [generator.packet(NETWORK) for _ in range(40)], seen)
    for rules in (hosts(300), hosts(700)):
        tables = load(watched, configuration := configure(rules))
        compare(watched, tables, aimed_packets(rng, configuration, 30), seen)
    assert all(seen[each] >= 10 for each in (*Spared, *Direction)), seen


@pytest.mark.slow
@pytest.mark.parametrize("rules", [MODERN, hosts(300)], ids=["modern", "indexed"])
def test_the_printed_total_is_that_of_the_traces(watched, small_groups, rules):
    image = load(watched, configure(rules)).image
    packets = samples(image, Direction.IN)
    assert all(is_forwardable(NETWORK, each) for each in packets)
    total = sum(len(traced(watched, each)[Direction.IN]) for each in packets)
    text = "\n".join(explain.lines(image, False))
    rows = re.search(rf"for {len(packets)} packets.*\n((?: +-?\d+  .*\n)+)", text)[1].splitlines()
    *parts, made = (int(row.split()[0]) for row in rows)
    assert sum(parts) == made == total
