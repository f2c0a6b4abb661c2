"""Mutated pf.conf, table files and net.toml give a result or a ConfigError, and nothing else.

P4PF_FUZZ_SECONDS runs each of the three for that long, in place of a fixed number of cases.
P4PF_FUZZ_SEED picks other cases.
"""

import contextlib
import os
import random
import re
import signal
import time

import pytest
from language_samples import CLASSIC, MODERN
from language_support import NET_TOML, NETWORK, assert_loads_back

from p4pf.compiler import keywords
from p4pf.compiler.diagnostics import ConfigError
from p4pf.compiler.inputs import Inputs, Snapshot
from p4pf.compiler.load import interface_uses, load_ruleset, parse_table_file
from p4pf.compiler.network_file import parse_network
from p4pf.compiler.printing import format_table_entry
from p4pf.compiler.rules import Dialect
from p4pf.compiler.text import decode

FILES = {"rules": 'a = "lan"\nblock on $a\n', "list": "10.0.0.0/8 !10.1/16\n", "loop": 'include "loop"\n'}
STATEMENTS = [text for case in MODERN + CLASSIC for text in case if text != "="] + [
    'include "rules"',
    "ether pass in on lan proto { 0x0806 2048 } from ! 2:0:0:0:0:1/24 l3 from 10/8 to <t> tag A queue q",
    'ether anchor "a" to 1:0:0:0:0:0&1:0:0:0:0:0 {\nether block l3 to ! (lan) label x ! tagged A dnpipe 1\n}',
    'anchor x\nload anchor x from "rules"',
    'table <f> file "list"',
    'm = "{ lan, dc0 }"\nblock on $m # note \\\n more',
]
TABLES = ["10.0.0.0/8 # note\n!10.1/16 weight 4\n", "2001:db8::/32 fe80::1%lan\nlan:network dc0/24 localhost"]
ODDITIES = [
    *"{}()<>!=/,-:$\"'\\#*%@[]. \t\n\r\0\u00a0\u201c\u0663\u00b2\ufeff\u2028",
    *("", "\\\n", "->", "$m", "loop", "::", "0", "-1", "255", "256", "65536", "4294967296", "9" * 5000),
    *("0x", "1e999", "nan", "0/0", '""', "self", "x" * 70, "true", "[[x]]", "{}", "[]"),
]


def pieces(text):
    return re.findall(r"[\w.-]+|\s+|.", text)


def mutate(rng, text, words):
    parts = pieces(text)
    for _ in range(rng.choice((1, 1, 1, 2, 2, 4, 12))):
        at = rng.randrange(len(parts) + 1)
        word = rng.choice(ODDITIES if rng.random() < 0.35 else words)
        parts[at : at + rng.choice((0, 1, 1, 3))] = rng.choice(
            ([], [word], [word], [" ", word, " "], parts[at : at + 4] * 2)
        )
    data = bytearray("".join(parts).encode())
    if data and rng.random() < 0.1:
        data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)


def inputs():
    return Inputs.replay(Snapshot(FILES, {"localhost": ["127.0.0.1", "::1"]}))


def rule_text(rng):
    first = rng.choice(STATEMENTS)
    if rng.random() < 0.5:
        # The head of one statement on the options of another reaches the checks between options.
        other = rng.choice(STATEMENTS).split(" ")
        return " ".join([first, *other[rng.randrange(len(other)) :]])
    return "\n".join([first, *rng.sample(STATEMENTS, rng.randrange(3))])


def try_rules(rng, data):
    text = decode(data)
    if rng.random() < 0.1:
        interface_uses(text, inputs=inputs())
    ruleset = load_ruleset(text, NETWORK, dialect=rng.choice([None, *Dialect]), inputs=inputs(), listing=[])
    assert_loads_back(ruleset, inputs=inputs())


def try_table(rng, data):
    entries = parse_table_file(decode(data), NETWORK, inputs=inputs())
    text = "\n".join(map(format_table_entry, entries))
    assert parse_table_file(text, NETWORK, inputs=inputs()) == entries


TARGETS = {
    "pf.conf": (rule_text, [*sorted(keywords.ALL), *pieces(" ".join(STATEMENTS))], try_rules),
    "table": (lambda rng: rng.choice(TABLES), pieces(" ".join(TABLES)), try_table),
    "net.toml": (lambda rng: NET_TOML, pieces(NET_TOML), lambda rng, data: parse_network(data)),
}


@contextlib.contextmanager
def no_hang():
    """Counts processor time, so a busy machine does not trip it."""
    previous = signal.signal(signal.SIGVTALRM, lambda *_: pytest.fail("the parser hangs"))
    signal.setitimer(signal.ITIMER_VIRTUAL, 20)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


@pytest.mark.parametrize("target", TARGETS)
def test_mutated_input(target):
    seed_text, words, attempt = TARGETS[target]
    rng = random.Random(os.environ.get("P4PF_FUZZ_SEED", "1"))
    deadline = time.monotonic() + float(os.environ.get("P4PF_FUZZ_SECONDS", "0"))
    accepted = refused = 0
    while accepted + refused < 1500 or time.monotonic() < deadline:
        data = mutate(rng, seed_text(rng), words)
        try:
            with no_hang():
                attempt(rng, data)
            accepted += 1
        except ConfigError as error:
            assert error.diagnostics and str(error), data
            refused += 1
        except BaseException as error:
            error.add_note(f"input: {data!r}")
            raise
    print(f"{target}: {accepted} accepted, {refused} refused")
    assert accepted > 50 and refused > 50
