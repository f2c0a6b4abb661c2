"""The firewall's answers, laid out as pfctl prints them."""

import math
import time
from collections.abc import Iterator
from typing import Any

from p4pf.controller.control.protocol import Json

Lines = Iterator[str]

_TABLE_FLAGS = {
    **{"const": "c", "persist": "p", "active": "a", "inactive": "i"},
    **{"referenced": "r", "anchor_referenced": "h", "counters": "C"},
}


def rules(
    listed: list[Json], verbose: int, debug: bool = False, depth: int = 0, stateless: bool = False
) -> Lines:
    indent = "  " * depth
    for rule in listed:
        if rule["expired"] and not (verbose or debug):
            continue
        number = f"@{rule['number']} " if (verbose > 1 or debug) and rule["number"] is not None else ""
        ending = " {" if "rules" in rule else " # expired" if rule["expired"] else ""
        yield f"{indent}{number}{rule['text']}{ending}"
        if debug and "source" in rule:
            yield f"{indent}  [ Source: {rule['source']} ]"
        if verbose and "packets" in rule:
            states = "" if stateless else f"  States: {rule['states']:<6}"
            yield (
                f"{indent}  [ Evaluations: {rule['evaluations']:<8}  Packets: {rule['packets']:<8}  "
                f"Bytes: {rule['bytes']:<10}{states}]"
            )
        if verbose and "packets" in rule and not stateless:
            yield (
                f"{indent}  [ Inserted: uid {rule['uid']} pid {rule['pid']} "
                f"State Creations: {rule['state_creations']:<6}]"
            )
        if "rules" in rule:
            yield from rules(rule["rules"], verbose, debug, depth + 1, stateless)
            yield f"{indent}}}"


def labels(listed: list[Json], verbose: int) -> Lines:
    columns = (
        "evaluations",
        "packets",
        "bytes",
        "packets_in",
        "bytes_in",
        "packets_out",
        "bytes_out",
    )
    for rule in listed:
        yield " ".join([*rule["labels"], *(str(rule[column]) for column in (*columns, "state_creations"))])


def _clock(seconds: float) -> str:
    whole = max(0, int(seconds))
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def _window(peer: Json, scaled: bool) -> str:
    offset = f"(+{peer['offset']})" if peer["offset"] else ""
    scale = f" wscale {peer['wscale']}" if scaled else ""
    return f"[{peer['seqlo']} + {(peer['seqhi'] - peer['seqlo']) & 0xFFFFFFFF}]{offset}{scale}"


def states(listed: list[Any], verbose: int) -> Lines:
    """Without `verbose`, the firewall sends only the lines."""
    if not verbose:
        yield from listed
        return
    for state in listed:
        yield state["text"]
        if state["protocol"] == "tcp":
            peers = [state["src_peer"], state["dst_peer"]][:: 1 if state["direction"] == "out" else -1]
            scaled = all(peer["wscale"] is not None for peer in peers)
            yield "   " + "  ".join(_window(peer, scaled) for peer in peers)
        yield _state_details(state)
        if verbose > 1:
            yield f"   id: {state['id']} creatorid: {state['creator']}"


def _state_details(state: Json) -> str:
    src, dst = state["src_peer"], state["dst_peer"]
    parts = [
        f"age {_clock(state['age'])}",
        f"expires in {_clock(state['expires_in'])}",
        f"{src['packets']}:{dst['packets']} pkts",
        f"{src['bytes']}:{dst['bytes']} bytes",
    ]
    numbers = {"anchor": state["anchor_rule"], "rule": state["rule"]}
    parts += [f"{name} {number}" for name, number in numbers.items() if number is not None]
    parts += ["sloppy"] * state["sloppy"] + ["source-track"] * state["source_tracked"]
    parts += [f"{name} {value}" for name, value in state.get("details", {}).items()]
    return "   " + ", ".join(parts)


def sources(listed: list[Json], verbose: int) -> Lines:
    for node in listed:
        sticky = f" -> {node['sticky_address']}" if node["sticky_address"] else ""
        yield (
            f"{node['address']}{sticky} ( states {node['states']}, connections {node['connections']}, "
            f"rate {node['rate']:.1f}/{node['rate_seconds']}s )"
        )
        if verbose:
            expiry = "" if node["expires_in"] is None else f", expires in {_clock(node['expires_in'])}"
            rule = "" if node["rule"] is None else f", rule {node['rule']}"
            yield f"   age {_clock(node['age'])}{expiry}{rule}"


def _rates(counts: dict[str, int], seconds: float) -> Lines:
    for name, count in counts.items():
        yield f"  {name:<25} {count:>14} {count / max(seconds, 1):>14.1f}/s"


def _gauge(name: str, value: object) -> str:
    return f"  {name:<25} {value:>14} {'':>14}"


def info(status: Json, verbose: int) -> Lines:
    days, rest = divmod(int(status["since_seconds"]), 86400)
    headline = f"Status: {'Enabled' if status['enabled'] else 'Disabled'} for {days} days {_clock(rest)}"
    yield f"{headline:<44}{'Debug: ' + status['debug']:>15}"
    if (left := status.get("confirm_seconds")) is not None:
        yield f"A load is NOT CONFIRMED: it goes back in {math.ceil(left)} s without `p4pfctl --confirmed`"
    if status.get("files_refused"):
        yield "pf.conf and net.toml were NOT LOADED at the start; the controller's log says why"
    if cause := status.get("journal", {}).get("cause"):
        yield f"Changes are NOT SAVED: {cause}"
    yield ""
    if verbose:
        yield from (f"Hostid:   0x{status['hostid']}", f"Checksum: 0x{status['checksum']}", "")
    if status["loginterface"] is not None:
        yield from _interface_summary(status["loginterface"])
    seconds, table = status["counted_seconds"], status["states"]
    yield f"{'State Table':<27} {'Total':>14} {'Rate':>16}"
    yield _gauge("current entries", table["current"])
    yield _gauge("half-open tcp", table["half_open"])
    yield from _rates({name: table[name] for name in ("searches", "inserts", "removals")}, seconds)
    if verbose:
        yield from ("Source Tracking Table", _gauge("current entries", status["source_nodes"]))
    for name, title in (("early_accept", "EARLY ACCEPT IS ON"), ("failover", "Failover")):
        if name in status:
            yield title
            yield from (_gauge(item.replace("_", " "), value) for item, value in status[name].items())
    if ports := [port for port in status["ports"] if port["health"]]:
        yield "Ports"
        for port in ports:
            yield _gauge(
                port["interface"] + (f" ({port['device']})" if port["device"] else ""), port["health"]
            )
    yield "Counters"
    yield from _rates(status["drops"], seconds)
    if verbose:
        yield "Limit Counters"
        yield from _rates(status["limit_hits"], seconds)
        yield "Packets Sent to the Controller"
        for kind, count in status["punts"].items():
            yield from _rates(
                {kind: count["sent"], f"{kind} refused": count["refused"] + count["lost"]}, seconds
            )
        yield "Controller"
        yield _gauge("rule entries written", status["entries_written"])
        yield from (_gauge(name, value) for name, value in status["net"].items())


def running(status: Json, verbose: int) -> Lines:
    yield "Enabled" if status["enabled"] else "Disabled"


def creators(listed: list[str], verbose: int) -> Lines:
    yield from listed


def _interface_summary(interface: Json) -> Lines:
    def row(title: str, way: str, verdicts: tuple[str, ...], unit: str) -> str:
        v4, v6 = (sum(interface["traffic"][f"{way}{v}/{each}"][unit] for each in verdicts) for v in (4, 6))
        return f"{title:<27} {v4:>14} {v6:>16}"

    yield f"Interface Stats for {interface['name']:<16} {'IPv4':>5} {'IPv6':>16}"
    for way in ("In", "Out"):
        yield row(f"  Bytes {way}", way, ("Pass", "Block"), "bytes")
    for way in ("In", "Out"):
        yield f"  Packets {way}"
        yield row("    Passed", way, ("Pass",), "packets")
        yield row("    Blocked", way, ("Block",), "packets")
    yield ""


def _traffic(counts: Json) -> Lines:
    for name, count in counts.items():
        yield f"\t{name + ':':<12} [ Packets: {count['packets']:<18} Bytes: {count['bytes']:<18} ]"


def _cleared(item: Json) -> str:
    return f"\tCleared:     {time.ctime(item['cleared'])}"


def interfaces(listed: list[Json], verbose: int) -> Lines:
    for interface in listed:
        yield interface["name"] + (" (skip)" if verbose and interface["skip"] else "")
        if verbose > 1:
            yield _cleared(interface)
            yield f"\tReferences:  [ States:  {interface['states']:<18} Rules: {interface['rules']:<18} ]"
            yield from _traffic(interface["traffic"])


def timeouts(values: dict[str, int], verbose: int) -> Lines:
    for name, value in values.items():
        yield f"{name:<20} {value:>10}{' states' if name.startswith('adaptive.') else 's'}"


def memory(values: dict[str, int], verbose: int) -> Lines:
    for name, value in values.items():
        yield f"{name:<13} hard limit {value:>8}"


def anchors(paths: list[str], verbose: int) -> Lines:
    return (f"  {path}" for path in paths if verbose or not path.rpartition("/")[2].startswith("_"))


def tables(listed: list[Json], verbose: int, debug: bool = False, recursive: bool = False) -> Lines:
    for table in listed:
        if not (table["active"] or verbose or debug):
            continue
        if not verbose:
            yield table["name"] + (f"@{table['anchor']}" if recursive and table["anchor"] else "")
            continue
        flags = "".join(letter if table.get(flag) else "-" for flag, letter in _TABLE_FLAGS.items())
        yield "\t".join(filter(None, (flags, table["name"], table["anchor"])))
        if verbose > 1:
            yield f"\tAddresses:   {table['addresses']}"
            yield _cleared(table)
            yield f"\tReferences:  [ Anchors: {table['anchors']:<18} Rules: {table['rules']:<18} ]"
            yield from _traffic(table.get("traffic", {}))


def _entry(entry: Json) -> str:
    return f"{'!' if entry['negated'] else ' '}{entry['address']}"


def _host(entry: Json) -> str:
    return f"\t({entry['host']})" if entry.get("host") else ""


def addresses(listed: list[Json], verbose: int) -> Lines:
    for entry in listed:
        yield f"  {_entry(entry)}" + (f"@{entry['interface']}" if entry["interface"] else "") + _host(entry)
        if verbose:
            yield _cleared(entry)
            yield from _traffic(entry.get("traffic", {}))
        if entry["weight"] is not None:
            yield f"\tWeight:             {entry['weight']}"


def feedback(listed: list[Json], verbose: int) -> Lines:
    """What a table command did with each address; with -vv, also those that it left alone."""
    for entry in listed:
        line = f"{entry['mark']} {_entry(entry)}"
        if verbose > 1 and "match" in entry:
            line += "\t" + (_entry(entry["match"]) if entry["match"] else " nomatch")
        if verbose > 1 or entry["mark"] != " ":
            yield line + _host(entry)
