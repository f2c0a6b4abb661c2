"""p4pfctl's command line."""

from __future__ import annotations

import getopt
import os
import re
from collections.abc import Sequence

# An abbreviation means the first word that it begins, so the order of these lists is pfctl's.
CHOICES = {
    "-s": (
        *("nat", "queue", "rules", "Anchors", "Sources", "states", "info", "Interfaces", "labels"),
        *("timeouts", "memory", "Tables", "osfp", "Running", "creatorids", "ethernet", "all"),
    ),
    "-F": (
        *("nat", "queue", "rules", "Sources", "states", "info", "Tables", "osfp", "ethernet", "Reset", "all"),
    ),
    "-T": ("kill", "flush", "add", "delete", "load", "replace", "show", "test", "zero", "expire", "reset"),
    "-o": ("none", "basic", "profile"),
    "--dialect": ("auto", "modern", "classic", "freebsd"),
}
# The field of `Options` that each flag turns on, sets to its value, or adds its value to.
_SWITCHES = {
    **{"-d": "disable", "-e": "enable", "-E": "take_reference", "-g": "debug", "-M": "matching"},
    **{"-m": "merge", "-N": "nat_or_no_dns", "-n": "dry", "-O": "only_options", "-P": "other_ports"},
    **{"-q": "quiet", "-R": "only_rules", "-r": "host_names", "-S": "no_dns", "-z": "zero"},
    **{"-h": "help", "--help": "help", "--version": "version", "--json": "json", "--confirmed": "confirmed"},
    "-A": "only_queues",
}
_VALUES = {
    **{"-f": "file", "-i": "interface", "-o": "optimization", "-t": "table", "-T": "command"},
    **{"--socket": "socket", "--net": "net", "--root": "root", "--dialect": "dialect"},
}
_LISTS = {"-F": "flush", "-s": "show", "-k": "kill", "-K": "kill_sources"}
_OTHER_VALUES = ("-a", "-D", "-p", "-V", "-X", "--confirm")
# Those that end in = take a value.
FLAGS = (*_SWITCHES, "-v", *(f"{flag}=" for flag in (*_OTHER_VALUES, *_VALUES, *_LISTS)))

_STATE_FILES = "states are kept in the switch, where they outlast the controller, and never in a file"
_LIMITERS = "p4pf has no state or source limiters; use `max` and `max-src-states`"
_UNSUPPORTED = {
    "-I": _LIMITERS,
    "-L": _STATE_FILES,
    "-x": "the switch writes no debug messages; `-s info` counts drops, and `p4pf trace` explains them",
}
_LIMITER_LISTS = ("Stlimiters", "Srclimiters", "LimiterStates", "LimiterSrcs")
_SHORT = "".join(flag[1:].replace("=", ":") for flag in (*FLAGS, "-I=", "-L=", "-x=") if flag[1] != "-")
_LONG = [*(flag[2:] for flag in FLAGS if flag[1] == "-"), "rule="]
_PLAIN_FLAGS = f"-[{''.join(flag[1] for flag in FLAGS if len(flag) == 2 and flag != '-R')}]*"
MOST_CONFIRM_SECONDS = 86400

USAGE = """\
usage: p4pfctl [-AdEeghMmNnOPqRrSvz] [-a anchor] [-D macro=value] [-F modifier]
               [-f file [--confirm seconds]] [--confirmed] [-i interface] [-K key] [-k key]
               [-o level] [-s modifier [-R id] [--json]] [-t table -T command [address ...]]
               [-X token] [--socket path] [--net file] [--root dir] [--dialect name]"""

HELP = f"""\
{USAGE}

Control a running p4pf firewall, or check a rule set. Modifiers and commands may be abbreviated.

  -f file          load rules (- is standard input); with -T, read addresses
  --confirm secs   with -f or --net: go back unless `p4pfctl --confirmed` comes in time
  -R, -O, -m       with -f: load only the filter rules, only the options, or add to the options
  -A               with -f: load only the queues
  -N               with classic rules, load only the translation rules; with modern ones, as -S
  -S               resolve no host names
  -n               check, and change nothing; -nf needs no firewall
  -a anchor        apply -f, -F, -s, -T and -z to an anchor; a final * includes those below it
  -D macro=value   define a macro, overriding the file
  -e, -d           enable or disable filtering and translation
  -E, -X token     take a reference that keeps them enabled, or give it back
  -s modifier      show rules, nat, ether, states, info, Running, labels, Tables, Anchors, Sources,
                   timeouts, memory, Interfaces, queue, creatorids or all
  -R id            with -s rules, labels or states: only that rule's
  -P, -r, -g       with -s: ports the other way, by name or number; host names; rules' lines
  -F modifier      flush rules, nat, ether, queue, states, info, Tables, Sources or all,
                   or Reset the options
  -t table -T cmd  add, delete, replace, show, test, flush, kill, zero, reset, expire SECONDS;
                   -T load -f file loads only a file's tables
  -k host          kill states from a host or network; a second -k gives the destination
  -k kind -k what  kill states by label, id, key, gateway, or nat (the address before NAT)
  -K host          kill source nodes, likewise
  -i interface     restrict -s states, queue and Interfaces, -F states and info, and -k to one
  -M               choose states as FreeBSD does: -i takes floating ones, and -k NAT addresses
  -z               zero the rules' counters
  -q, -v, -vv      print less, more, or still more
  --json           print -s and -T show as JSON
  --socket path    the firewall's control socket (default: $P4PF_SOCKET, or that of `p4pf run`)
  --net file       with -n, the network to check against; without, reload the network
  --root dir       find the rule set's absolute paths under dir (default: that of `p4pf run`)
  --dialect name   auto, modern, classic or freebsd
  --help, --version

example: p4pfctl -t blocked -T add 203.0.113.7"""


class UsageError(Exception):
    """The command line makes no sense."""


class Options:
    """Not a dataclass: importing those takes longer than a ban."""

    anchor: str = ""
    recursive: bool = False
    enable: bool = False
    disable: bool = False
    file: str | None = None
    interface: str | None = None
    dry: bool = False
    quiet: bool = False
    verbose: int = 0
    zero: bool = False
    table: str | None = None
    command: str | None = None
    socket: str | None = None
    net: str | None = None
    root: str | None = None
    dialect: str | None = None
    json: bool = False
    debug: bool = False
    optimization: str | None = None
    matching: bool = False
    merge: bool = False
    nat_or_no_dns: bool = False
    no_dns: bool = False
    only_options: bool = False
    only_rules: bool = False
    only_queues: bool = False
    rule: int | None = None
    other_ports: bool = False
    host_names: bool = False
    take_reference: bool = False
    token: int | None = None
    confirm: int | None = None
    confirmed: bool = False
    help: bool = False
    version: bool = False

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.macros: dict[str, str] = {}
        self.flush: list[str] = []
        self.show: list[str] = []
        self.kill: list[str] = []
        self.kill_sources: list[str] = []

    @property
    def loads(self) -> bool:
        """Whether rules or a network are to be loaded. Under -T, the file holds addresses instead."""
        return self.command in (None, "load") and (self.file is not None or self.net is not None)

    @property
    def clears(self) -> bool:
        """Whether something is to be disabled, zeroed, flushed or killed, which comes before -f and -T."""
        return bool(self.disables or self.zero or self.flush or self.kill or self.kill_sources)

    @property
    def disables(self) -> bool:
        return self.disable or self.token is not None

    @property
    def enables(self) -> bool:
        return self.enable or self.take_reference

    @property
    def told_dialect(self) -> str | None:
        """Whose pfctl the line is for, if it says so itself."""
        if self.dialect not in (None, "auto"):
            return self.dialect
        freebsd = self.matching or self.merge or self.only_options or self.only_rules or self.no_dns
        return "classic" if freebsd else None


_NAMES = {
    "-a": "anchor name",
    "-i": "interface name",
    "-t": "table name",
    "-p": "socket path",
    "--socket": "socket path",
}
_KINDS = {
    "-F": "flush modifier",
    "-s": "show modifier",
    "-T": "table command",
    "-o": "optimization",
}


def parse(argv: Sequence[str]) -> Options:
    try:
        flags, words = getopt.gnu_getopt(_with_rule_ids_apart(argv), _SHORT, _LONG)
    except getopt.GetoptError as error:
        raise UsageError(error.msg) from None
    options = Options(words)
    for flag, value in flags:
        _take(options, flag, value)
    if not (options.help or options.version):
        _check(options)
    return options


def _with_rule_ids_apart(argv: Sequence[str]) -> list[str]:
    """OpenBSD's -R takes a number, and FreeBSD's nothing. getopt gets the first as --rule."""
    words: list[str] = []
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        found = "R" in word and re.fullmatch(rf"({_PLAIN_FLAGS})R(\d*)", word)
        if found and (found[2] or following.isdecimal()):
            words += [each for each in (found[1], "--rule", found[2]) if each not in ("-", "")]
        else:
            words.append(word)
    return words


def _take(options: Options, flag: str, value: str) -> None:
    if flag in _UNSUPPORTED:
        raise UsageError(f"{flag} is not supported: {_UNSUPPORTED[flag]}")
    # An unset shell variable must not widen a command to the whole firewall.
    if flag in _NAMES and not value:
        raise UsageError(f"{_NAMES[flag]} must not be empty")
    if flag == "-s" and value not in ("", "S") and any(each.startswith(value) for each in _LIMITER_LISTS):
        raise UsageError(f"-s {value} is not supported: {_LIMITERS}")
    if flag in CHOICES:
        value = _expand(value, CHOICES[flag], _KINDS.get(flag, flag.lstrip("-")))
    if flag in _SWITCHES:
        setattr(options, _SWITCHES[flag], True)
    elif flag in _VALUES:
        setattr(options, _VALUES[flag], value)
    elif flag in _LISTS:
        getattr(options, _LISTS[flag]).append(value)
    elif flag == "-a":
        options.recursive = value.endswith("*")
        options.anchor = value.removesuffix("*")
    elif flag == "-D":
        name, equals, text = value.partition("=")
        if not (name and equals):
            raise UsageError(f"could not parse macro definition {value}")
        options.macros[name] = text
    elif flag == "-v":
        options.verbose += 1
    elif flag == "-p":
        options.socket = options.socket if value == "/dev/pf" else value
    elif flag == "-V" and value != "0":
        raise UsageError(f"-V {value} is not supported: the only routing domain is 0")
    elif flag == "-X":
        options.token = _number(value, 1, (1 << 64) - 1, "-X takes the token that -E printed")
    elif flag == "--rule":
        options.rule = _number(value, 0, (1 << 32) - 1, "-R takes a rule's number")
    elif flag == "--confirm":
        cause = f"--confirm takes a number of seconds from 1 to {MOST_CONFIRM_SECONDS}"
        options.confirm = _number(value, 1, MOST_CONFIRM_SECONDS, cause)


def _number(text: str, least: int, most: int, cause: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 20 and least <= int(text) <= most):
        raise UsageError(cause)
    return int(text)


def _expand(word: str, choices: Sequence[str], what: str) -> str:
    for choice in choices:
        if word and choice.startswith(word):
            return choice
    raise UsageError(f"Unknown {what} '{word}'; use one of {', '.join(choices)}")


def _check(options: Options) -> None:
    for flag, keys in (("-k", options.kill), ("-K", options.kill_sources)):
        if len(keys) > 2:
            raise UsageError(f"can only specify {flag} twice")
    if options.kill[:1] == ["source"]:
        raise UsageError(f"-k source is not supported: {_LIMITERS}")
    if options.enables and options.disables:
        raise UsageError("-d and -e contradict each other, as do -X and -E")
    if options.command == "load":
        if options.file is None:
            raise UsageError("-T load needs -f")
    elif (options.table is None) != (options.command is None):
        raise UsageError("-t and -T go together")
    _check_words(options)
    _check_load(options)
    for what in options.flush if options.interface else ():
        if what not in ("states", "info"):
            raise UsageError(f"don't specify an interface with -F {what}: only states and info go by one")
    if options.rule is not None and not {"rules", "labels", "states"} & set(options.show):
        raise UsageError("-R with a number goes with -s rules, -s labels or -s states")
    if options.no_dns and options.host_names:
        raise UsageError("-S and -r are mutually exclusive")
    if options.root is not None and not os.path.isdir(options.root):
        raise UsageError(f"--root: '{options.root}' is not a folder")
    if options.net is not None and not (options.loads or options.dry):
        raise UsageError("--net can't be combined with -T")
    if options.json and not (options.show or options.command == "show"):
        raise UsageError("--json goes with -s or -T show")
    changes = options.clears or options.loads or options.enables or options.confirmed
    if not (changes or options.show or options.command):
        raise UsageError("nothing to do")


def _check_load(options: Options) -> None:
    if options.anchor.strip("/") and (options.only_options or options.merge):
        raise UsageError("-m and -O load options, and an anchor has none")
    if options.confirm is None:
        return
    if options.confirmed or not options.loads:
        raise UsageError("--confirm goes with -f or --net; `p4pfctl --confirmed` comes afterwards, by itself")
    if options.enables or options.disables or set(options.flush) - {"states", "Sources", "info"}:
        raise UsageError(
            "--confirm takes back only a load, so it can't go with -d, -e, or -F of rules or tables"
        )


def _check_words(options: Options) -> None:
    command, words = options.command, options.words
    if command == "expire":
        _number(" ".join(words), 0, (1 << 32) - 1, "-T expire takes a number of seconds that fits in 32 bits")
    elif command is None and words and options.no_dns:
        raise UsageError(f"-S with a file is not supported: {_STATE_FILES}")
    elif command not in ("add", "delete", "replace", "test", "zero") and words:
        raise UsageError(f"unknown command line argument: {words[0]}")
    if command in ("kill", "flush", "show", "expire", "reset") and options.file is not None:
        raise UsageError(f"-T {command} takes no file")
