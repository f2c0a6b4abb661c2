"""What a change costs, from the command's start to its end, beside `nft -f`."""

import itertools
import os
import random
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from p4pf.bench import rulesets, wiring
from p4pf.bench.rulesets import Rules, paper_rules
from p4pf.bench.run import Run
from p4pf.bench.subjects import BMV2, ENGINE, KERNEL, Firewall, Nftables, Subject

RULES, ADDRESSES = 10_000, 100_000
LOAD, EDIT, INSERT, REPLACE = "load the rules", "change a line", "add a line on top", "replace the list"
BAN, BUSY_BAN, FEW_ANCHOR, MANY_ANCHOR = (
    "ban",
    "ban while a list loads",
    "anchor, 100 rules",
    "anchor, all rules",
)
_SMALL_CHANGES = 9
_TABLES = "set limit table-entries 2000000\ntable <list> persist\ntable <banned> persist\n"
_LISTS = "block quick from <list>\nblock quick from <banned>\n"


def loads(run: Run) -> None:
    """Loads of 10,000 rules and of 100,000 addresses beside nft, and small changes."""
    rules, addresses = (round(each * run.effort.load_share) for each in (RULES, ADDRESSES))
    seeds = itertools.count()
    with run.subjects(KERNEL, "nftables", ENGINE, BMV2) as subjects:
        for subject in subjects:
            _unpin(subject)
        for turn in range(run.effort.repeats):
            # Never the same twice, so that nothing is remembered of an earlier round.
            rule_set, lists = paper_rules(rules, next(seeds)), [_list(addresses, next(seeds)) for _ in "ab"]
            for subject in subjects:
                if subject.name != BMV2 or turn < run.effort.slow_repeats:
                    _large_changes(run, subject, "changes", rule_set, lists)
        for subject in subjects:
            if isinstance(subject, Firewall):
                _small_changes(run, subject, paper_rules(rules), _list(addresses, next(seeds)))


def load_scale(run: Run) -> None:
    """The same loads at one and at ten times those sizes, with the memory that they take."""
    for name, times in itertools.product(run.available(KERNEL, ENGINE), (1, 10)):
        rules, addresses = (round(times * each * run.effort.load_share) for each in (RULES, ADDRESSES))
        with run.firewall(name, "pass\n") as firewall:
            _unpin(firewall)
            empty = _megabytes(firewall)
            lists = [_list(addresses, seed) for seed in range(2)]
            _large_changes(run, firewall, f"scale-{times}", paper_rules(rules), lists)
            run.record(f"scale-{times}", name, "memory", megabytes=_megabytes(firewall) - empty)


def _unpin(subject: Subject) -> None:
    """As a user runs it. nft is not pinned either."""
    for pid in subject.pids:
        wiring.pin(pid, *os.sched_getaffinity(0))


def _megabytes(firewall: Firewall) -> float:
    return sum(wiring.memory(pid, peak=True) for pid in firewall.pids) / 1e6


def _list(count: int, seed: int) -> list[str]:
    """Scattered hosts. Two lists have next to none in common."""
    numbers = random.Random(seed).sample(range(11 << 24, 127 << 24), count)
    return [socket.inet_ntoa(each.to_bytes(4)) for each in numbers]


def _large_changes(run: Run, subject: Subject, case: str, rules: Rules, lists: list[list[str]]) -> None:
    def record(x: str, change: Callable[[], float]) -> None:
        run.settle(subject)
        run.record(case, subject.name, x, seconds=change())

    own, other = list(rules.rules), paper_rules(2, -1).rules
    run.turn(subject)
    subject.load(Rules([]))
    record(LOAD, lambda: subject.load(rules))
    own[len(own) // 2] = other[0]
    record(EDIT, lambda: subject.load(Rules(own)))
    record(INSERT, lambda: subject.load(Rules([other[1], *own])))
    if isinstance(subject, Firewall):
        subject.load_text(_TABLES + "pass no state\n" + _LISTS)
    _replace(subject, lists[0])
    record(REPLACE, lambda: _replace(subject, lists[1]))
    _replace(subject, [])


def _replace(subject: Subject, addresses: list[str]) -> float:
    if isinstance(subject, Firewall):
        return subject.load_text("".join(f"{each}\n" for each in addresses), "-t", "list", "-T", "replace")
    assert isinstance(subject, Nftables)
    # The whole table anew, which takes nft a fraction of the time of `flush set` and `add element`.
    elements = "elements = {\n" + ",\n".join(addresses) + "\n}\n" if addresses else ""
    listed = f"set listed {{\ntype ipv4_addr\n{elements}}}"
    return subject.load_text(rulesets.nft_table(["ip saddr @listed drop"], chains=[listed]))


def _small_changes(run: Run, firewall: Firewall, rules: Rules, addresses: list[str]) -> None:
    hosts = (f"192.0.{number >> 8}.{number & 255}" for number in itertools.count(1))
    many, few = (
        _TABLES + each.pf() + 'anchor "users/*"\n' + _LISTS for each in (rules, Rules(rules.rules[:100]))
    )
    with run.firewall(firewall.name, few) as other:
        _unpin(other)
        run.turn(firewall)
        firewall.load_text(many)
        run.settle(firewall)
        for number in range(_SMALL_CHANGES):
            text = f"pass in quick proto tcp from {next(hosts)} to port {{ 22 443 }}\n"
            for x, each in (FEW_ANCHOR, other), (MANY_ANCHOR, firewall):
                run.turn(each)
                seconds = each.load_text(text, "-a", f"users/{number % 3}")
                run.record("small-changes", each.name, x, seconds=seconds)
    run.turn(firewall)
    _replace(firewall, _list(len(addresses), -1))
    run.settle(firewall)
    for _ in range(_SMALL_CHANGES):
        run.record("small-changes", firewall.name, BAN, seconds=_ban(firewall, next(hosts)))
    for turn in range(1 if firewall.name == BMV2 else run.effort.repeats):
        waits = _bans_during(firewall, hosts, _list(len(addresses), -1) if turn % 2 else addresses)
        run.record(
            "small-changes",
            firewall.name,
            BUSY_BAN,
            seconds=max(waits),
            median=median(waits),
            bans=len(waits),
        )


def _ban(firewall: Firewall, host: str) -> float:
    began = time.monotonic()
    firewall.pfctl("-t", "banned", "-T", "add", host)
    return time.monotonic() - began


def _bans_during(firewall: Firewall, hosts: Iterator[str], addresses: list[str]) -> list[float]:
    """One after another, for as long as the list loads."""
    with ThreadPoolExecutor(1) as pool:
        loading, waits = pool.submit(_replace, firewall, addresses), list[float]()
        while not waits or not loading.done():
            waits.append(_ban(firewall, next(hosts)))
        loading.result()
    return waits
