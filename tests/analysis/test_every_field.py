"""`diff` never calls two rule sets the same without a word, whichever field of the model sets them apart."""

import dataclasses
import json

import pytest
from analysis_support import NETWORK, subject

from p4pf.compiler import addresses, frames, rules
from p4pf.compiler.analysis.compare import Result, compare
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.entry_lists import EntryList
from p4pf.compiler.load import load_ruleset
from p4pf.compiler.syntax.settings import _READERS

TCP = "pass in inet proto tcp"
POOL = "pass out inet nat-to"
TABLE = "; block from <t>"
LIMIT = f"{TCP} keep state (max-src-conn 1"

# In each text, `[a|b]` is a in the first rule set and b in the second.
DIFFERENT = {
    "Rule.action InterfaceMatch.name": "[pass on lan|block on wan]",
    "Rule.direction": "block [in|out]",
    "Rule.quick": "block [|quick]; pass",
    "Rule.interface InterfaceMatch.negated": "block on [|!] lan",
    "Rule.family": "block [inet|inet6]",
    "Rule.protocol": "block proto [tcp|udp]",
    "Rule.src Endpoint.address Prefix.value": "block from 10.0.0.[2|3]",
    "Rule.dst Endpoint.negated": "block to [|!] 10.0.0.2",
    "Prefix.length": "block to 10.0.0.0/[24|25]",
    "Prefix.family": "block to [10.0.0.2|2001:db8::1]",
    "AddressRange.first": "block to 10.0.0.[2|3] - 10.0.0.9",
    "AddressRange.last": "block to 10.0.0.2 - 10.0.0.[8|9]",
    "AddressRange.family": "block to [1.0.0.1 - 1.0.0.9|1::1 - 1::9]",
    "TableRef.name": "block to <[t|u]>",
    "Dynamic.name": "block to ([lan|wan])",
    "Dynamic.modifiers": "block to (lan[|:network])",
    "Dynamic.length": "block to (lan)[|/16]",
    "Endpoint.port PortMatch.operator": "block proto tcp to port [<|>] 9",
    "PortMatch.low": "block proto tcp to port [8|9]",
    "PortMatch.high": "block proto tcp to port 1:[8|9]",
    "Rule.flags TcpFlags.value": "block proto tcp flags [S|A]/SA",
    "TcpFlags.mask": "block proto tcp flags S/[S|SA]",
    "Rule.icmp_type": "block inet proto icmp icmp-type [8|13]",
    "Rule.icmp_code": "block inet proto icmp icmp-type 3 code [1|2]",
    "Rule.tos": "block tos [0x10|0x08]",
    "Rule.fragment": "block [|fragment]",
    "Rule.tag": "match in tag [A|B]; block tagged A",
    "Rule.tagged TagMatch.name": "match in tag A; block tagged [A|B]",
    "TagMatch.negated": "block [|!] tagged A",
    "Rule.received_on": "block out received-on [lan|dmz]",
    "Rule.probability": "block in probability [10|20]%",
    "Rule.log": "block [|log]",
    "Log.all": "pass log [|(all)]",
    "Log.matches": "pass log [|(matches)]",
    "Log.interface": "pass log [|(to pflog1)]",
    "Rule.block_return BlockReturn.kind": "block [return|return-icmp]",
    "BlockReturn.ttl": "block return-rst (ttl [9|10]) proto tcp",
    "BlockReturn.icmp_code": "block return-icmp ([1|2])",
    "BlockReturn.icmp6_code": "block return-icmp6 ([1|3])",
    "Rule.state State.kind": "pass [keep|modulate] state",
    "State.if_bound": "pass keep state ([floating|if-bound])",
    "State.sloppy": "pass keep state [|(sloppy)]",
    "State.no_sync": "pass keep state [|(no-sync)]",
    "State.max_states": "pass keep state (max [1|2])",
    "State.source_track": "pass keep state (source-track [rule|global])",
    "State.max_src_states": "pass keep state (max-src-states [1|2])",
    "State.max_src_nodes": "pass keep state (max-src-nodes [1|2])",
    "State.max_src_conn": f"{TCP} keep state (max-src-conn [1|2])",
    "State.max_src_conn_rate Rate.count": f"{TCP} keep state (max-src-conn-rate [1|2]/5)",
    "Rate.seconds": f"{TCP} keep state (max-src-conn-rate 1/[5|6])",
    "State.overload": f"{LIMIT} overload <[t|u]>)",
    "State.flush": f"{LIMIT} overload <t> flush [|global])",
    "State.timeouts": "pass keep state (tcp.first [1|2])",
    "Rule.allow_opts": "pass [|allow-opts]",
    "Rule.scrub Scrub.no_df": "match scrub (min-ttl 9 [|no-df])",
    "Scrub.random_id": "match scrub (min-ttl 9 [|random-id])",
    "Scrub.min_ttl": "match scrub (min-ttl [8|9])",
    "Scrub.reassemble_tcp": "pass scrub (min-ttl 9 [|reassemble tcp])",
    "Scrub.fragment": "scrub all fragment [|no] reassemble",
    # Only replies get as far as this scrub rule.
    "Scrub.max_mss RuleSet.scrub_rules": "scrub out on lan max-mss [900|999]; block out on lan",
    "Rule.set_tos": "match set tos [0x10|0x08]",
    "Rule.set_prio": "match set prio [1|2]",
    "Rule.nat Pool.addresses PoolAddress.address": f"{POOL} 192.0.2.[1|2]",
    "PoolAddress.weight": f"{POOL} {{ 192.0.2.1 weight [1|2], 192.0.2.2 }}",
    "PoolAddress.interface": "pass in route-to ([lan|dmz] 10.0.0.2) inet all",
    "Pool.type": f"{POOL} 192.0.2.0/24 [random|round-robin]",
    "Pool.key": f"{POOL} 192.0.2.0/24 source-hash [one|two]",
    "Pool.static_port": f"{POOL} 192.0.2.1 [|static-port]",
    "Pool.sticky": f"{POOL} 192.0.2.0/24 random [|sticky-address]",
    "Rule.rdr Pool.ports": f"{TCP} rdr-to 10.0.0.2 port [80|81]",
    "Rule.nat_pass RuleSet.rdr_rules": "rdr [|pass] inet all -> 10.0.0.2; block",
    "RuleSet.nat_rules": "nat inet all -> 192.0.2.[1|2]",
    "RuleSet.binat_rules": "binat on wan from 10.0.0.2 to any -> 192.0.2.[1|2]",
    "Rule.route Route.kind": "pass in inet [route-to|reply-to] 10.0.2.2",
    "Route.pool": "pass in inet reply-to 10.0.2.[2|3]",
    "Rule.route": "pass in inet dup-to 10.0.2.[2|3]",
    "Rule.rtable": "pass in [|rtable 1]",
    "Rule.af_to": "pass in inet [|af-to inet6 from 2001:db8::1]",
    "Pool.endpoint_independent": "nat inet all -> 192.0.2.1 [|endpoint-independent]",
    "Rule.queues": "pass set queue [a|b]",
    "RuleSet.queues": "queue a on wan bandwidth [1|2]M default",
    "RuleSet.ether_rules Rule.ether EtherMatch.type": "ether block proto [0x0806|0x88cc]",
    "EtherMatch.src MacMatch.value": "ether block from 02:00:00:00:00:0[1|2]",
    "EtherMatch.dst MacMatch.mask": "ether block to 02:00:00:00:00:00/[40|44]",
    "MacMatch.negated": "ether block from [|!] 02:00:00:00:00:01",
    "Rule.divert Divert.address": f"{TCP} divert-to 127.0.0.[1|2] port 21",
    "Divert.port": f"{TCP} divert-to 127.0.0.1 port [21|22]",
    "Rule.anchor AnchorCall.path AnchorCall.name": 'anchor "[a|b]"',
    "AnchorCall.wildcard": 'anchor "a[|/*]"',
    "AnchorCall.inline RuleSet.anchors": 'anchor "a" [|{; block; }]',
    "RuleSet.path": 'anchor "[a|b]" {; block; }',
    "RuleSet.rules RuleSet.macros": 'x = "[lan|wan]"; block on $x',
    "RuleSet.dialect": "[|set require-order no; scrub all]; pass",
    "RuleSet.tables Table.entries TableEntry.value": "table <t> persist { 10.0.0.[2|3] }",
    "TableEntry.length": "table <t> persist { 10.0.0.0/[8|9] }",
    "TableEntry.family": "table <t> persist { [10.0.0.2|1::1] }",
    "TableEntry.negated": "table <t> persist { [|!] 10.0.0.2 }",
    "TableEntry.weight": "table <t> persist { 10.0.0.2 weight [1|2] }",
    "TableEntry.interface": "table <t> persist { 10.0.0.2@[lan|dmz] }",
    "Table.name": "table <[t|u]> { 10.0.0.2 }" + TABLE,
    "Table.persist": "table <t> [|persist] { 10.0.0.2 }" + TABLE,
    "Table.const": "table <t> [|const] { 10.0.0.2 }",
    "Table.counters": "table <t> [|counters] { 10.0.0.2 }" + TABLE,
    "Table.files": 'table <t> persist [|file "/dev/null"]' + TABLE,
    "RuleSet.options Options.settings Options.limits": "[|set limit states 1]",
    "Options.timeouts": "[|set timeout udp.first 1]",
    "Options.timeouts Options.settings": "set optimization [normal|aggressive]",
    "Options.skip": "set skip on [lan|dmz]; block",
    "Options.reassemble": "set reassemble [yes|no]",
    "Options.reassemble_no_df": "set reassemble yes [|no-df]",
    "Options.syncookies": "set syncookies [never|always]",
    "Options.syncookies_start": "set syncookies adaptive (start [30|40]%, end 9%)",
    "Options.syncookies_end": "set syncookies adaptive (start 30%, end [8|9]%)",
    "Options.block_return": "set block-policy [drop|return]; block",
    "Options.if_bound": "set state-policy [floating|if-bound]; pass",
    "Options.settings": "set state-defaults max [1|2]; pass",
    "Options.loginterface": "set loginterface [lan|wan]",
    "Options.hostid": "set hostid [1|2]",
    "Options.debug": "set debug [err|info]",
}
UNDECIDED = {
    "Rule.once": "block; pass in [|once]",
    "Rule.max_pkt_rate": "block; pass in max-pkt-rate [1|2]/1",
    "Rule.family": "pass in [|inet keep state (max 9); pass in inet6] keep state (max 9)",
}
NOTED = {
    "Rule.label": ("pass label [a|b]", "labels"),
    "Rule.delay": ("pass set delay [1|2]", "delay"),
    "Rule.extras": ("pass dnpipe [1|2]", "dnpipe"),
    "Rule.user IdMatch.low": ("block proto tcp user [1|2]", "user"),
    "Rule.group IdMatch.operator": ("block proto tcp group [<|>] 5", "group"),
    "IdMatch.high": ("block proto tcp user 1 >< [5|6]", "user"),
    "State.pflow": ("pass keep state [|(pflow)]", "pflow"),
    "Log.user": ("pass log [|(user)]", "log"),
    "Rule.set_prio": (
        "pass in route-to (wan 1.1.1.1) inet all [|set prio 1]; pass out set prio 2",
        "replies",
    ),
    "Rule.tag": ("pass in tag [A|B]", "tags"),
    "Pool.addresses": (f"{POOL} {{ [192.0.2.1 192.0.2.2|192.0.2.2 192.0.2.1] }}", "turn"),
    "RuleSet.tables": ("[|table <t> persist]", "<t>"),
    "Options.settings": ("set ruleset-optimization [none|basic]", "ruleset-optimization"),
    "Options.settings RuleSet.options": ("set fail-policy [drop|return]", "fail-policy"),
    "RuleSet.options": ('[|set keepcounters]; set fingerprints "[a|b]"; scrub all', "fingerprints"),
}
REFUSED = {
    "Rule.prio": "pass prio 1",
    "Rule.os": 'pass proto tcp from any os "Linux"',
    "Rule.rdomain Rule.rdomain_negated": "pass on ! rdomain 1",
    "RouteLabel.label": 'pass from route "a"',
    "State.allow_related": "pass proto sctp keep state (allow-related)",
    "Divert.kind": "pass out divert-packet port 1",
}
NO_BEHAVIOUR = (
    "Rule.position Rule.memo Table.position RuleSet.warnings Prefix.origin TableEntry.origin",
    "Pool.table Pool.maps_prefix Pool.ports_reversed PortMatch.name RuleSet.read_as",
)
"""Where something came from, or how it is printed."""
TEXTS = {"Setting", "Macro", "Queue"}
"""Words as written. They count through the field of `RuleSet` or `Options` that holds them."""


def pair(text):
    parts = [part.split("|") for part in text.replace("; ", "\n").replace("]", "[").split("[")]
    return ["".join(part[side] for part in parts) + "\n" for side in (0, -1)]


def values(item, field):
    if dataclasses.is_dataclass(item):
        for each in dataclasses.fields(item):
            value = getattr(item, each.name)
            yield from [value] if f"{type(item).__name__}.{each.name}" == field else values(value, field)
    elif isinstance(item, tuple | EntryList):
        for each in item:
            yield from values(each, field)


def diff(names, text):
    first, second = map(subject, pair(text))
    for name in names.split():
        assert list(values(first.ruleset, name)) != list(values(second.ruleset, name)), (
            f"{name} is not varied"
        )
    return compare(first, second, limit=1)


def test_every_field_and_option_has_a_case():
    model = vars(addresses) | vars(frames) | vars(rules)
    kinds = [model[name] for name in model.keys() - TEXTS - {"Diagnostic", "Position"}]
    fields = {
        f"{kind.__name__}.{each.name}"
        for kind in kinds
        if isinstance(kind, type) and dataclasses.is_dataclass(kind)
        for each in dataclasses.fields(kind)
    }
    assert fields == set(" ".join([*DIFFERENT, *UNDECIDED, *NOTED, *REFUSED, *NO_BEHAVIOUR]).split())
    texts = " ".join([*DIFFERENT.values(), *(text for text, _ in NOTED.values())])
    assert [name for name in _READERS if f"set {name}" not in texts] == []


@pytest.mark.parametrize("names", DIFFERENT)
def test_a_change_of_behaviour_is_a_difference(names):
    assert diff(names, DIFFERENT[names]).result is Result.DIFFERENT


@pytest.mark.parametrize("names", UNDECIDED)
def test_what_depends_on_earlier_packets_is_undecided(names):
    assert diff(names, UNDECIDED[names]).result is Result.UNDECIDED


@pytest.mark.parametrize("names", NOTED)
def test_the_rest_is_named(names):
    text, word = NOTED[names]
    found = diff(names, text)
    assert found.result is Result.SAME and any(word in note for note in found.notes), found
    assert compare(*[subject(pair(text)[1])] * 2).notes == []


@pytest.mark.parametrize("names", REFUSED)
def test_a_field_without_a_case_cannot_be_loaded(names):
    parsed = load_ruleset(REFUSED[names] + "\n", NETWORK)
    assert all(any(values(parsed, name)) for name in names.split())
    with pytest.raises(ConfigError, match="not supported"):
        subject(REFUSED[names] + "\n")


def test_a_setting_fails_the_command(p4pf):
    status, out, _ = p4pf("diff a b", a="pass\n", b="set limit states 1\npass\n")
    assert status == 1 and "change: `set limit states` goes from 100000 to 1\n" in out
    found = json.loads(p4pf("diff a b --json")[1])
    assert (found["version"], found["result"], found["differences"], found["notes"]) == (
        1,
        "different",
        [],
        [],
    )
    assert "`set limit states` goes from 100000 to 1" in found["changes"]


@pytest.mark.parametrize(
    ("rules", "before"),
    [
        ('table <t> persist file "named"\nblock from <t>\n', "192.0.2.1\n"),
        ('table <t> const file "named"\nblock from <t>\n', "192.0.2.1\n"),
        ('include "named"\n', "block\n"),
        ('anchor "x"\nload anchor "x" from "named"\n', "block\n"),
    ],
)
def test_each_rule_set_reads_its_own_files(p4pf, tmp_path, rules, before):
    (tmp_path / "old").mkdir()
    assert p4pf("diff old/a a", a=rules, named="", **{"old/a": rules, "old/named": before})[0] == 1
    assert p4pf("diff old/a a", named=before)[:2] == (0, "same: they treat every first packet alike\n")
    (tmp_path / "old/named").unlink()
    assert f"note: both read {tmp_path.resolve()}/named" in p4pf("diff old/a a")[1]
