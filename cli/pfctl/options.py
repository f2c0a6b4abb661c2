"""p4pfctl's command line."""

from __future__ import annotations

import getopt
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

# An abbreviation means the first word that it begins, so the order of these lists is pfctl's.
CHOICES = {
    "-s": (
        *("nat", "queue", "rules", "Anchors", "Sources", "states", "info", "Interfaces", "labels"),
        *("timeouts", "memory", "Tables", "osfp", "all"),
    ),
    "-F": ("nat", "queue", "rules", "Sources", "states", "info", "Tables", "osfp", "Reset", "all"),
    "-T": ("kill", "flush", "add", "delete", "load", "replace", "show", "test", "zero", "expire"),
    "-o": ("none", "basic", "profile"),
    "--dialect": ("auto", "modern", "classic"),
}
# The field of `Options` that each flag turns on, sets to its value, or adds its value to.
_SWITCHES = {
    **{"-d": "disable", "-e": "enable", "-n": "dry", "-q": "quiet", "-z": "zero"},
    **{"-h": "help", "--help": "help", "--version": "version", "--json": "json"},
}
_VALUES = {
    "-f": "file",
    "-i": "interface",
    "-t": "table",
    "-T": "command",
    "--socket": "socket",
    "--net": "net",
    "--root": "root",
    "--dialect": "dialect",
}
_LISTS = {"-F": "flush", "-s": "show", "-k": "kill", "-K": "kill_sources"}
# Those that end in = take a value.
FLAGS = (*_SWITCHES, "-g", "-v", "-a=", "-D=", "-o=", *(f"{flag}=" for flag in _VALUES | _LISTS))

_UNSUPPORTED = {
    "-A": "queues are not enforced",
    "-L": "states can't be loaded from a file",
    "-m": "load the whole file with -f",
    "-N": "its meaning differs between the BSDs; load the whole file with -f",
    "-O": "load the whole file with -f",
    "-P": "ports are printed as numbers",
    "-p": "use --socket",
    "-R": "its meaning differs between the BSDs",
    "-r": "addresses are printed as numbers",
    "-S": "states can't be saved to a file",
    "-V": "there are no routing domains",
    "-x": "there is no debug level",
}
_SHORT = "".join(flag[1:].replace("=", ":") for flag in (*FLAGS, *_UNSUPPORTED) if flag[1] != "-")
_LONG = [flag[2:] for flag in FLAGS if flag[1] == "-"]

USAGE = """\
usage: p4pfctl [-deghnqvz] [-a anchor] [-D macro=value] [-F modifier] [-f file]
               [-i interface] [-K key] [-k key] [-o level] [-s modifier [--json]]
               [-t table -T command [address ...]]
               [--socket path] [--net file] [--root dir] [--dialect name]"""

HELP = f"""\
{USAGE}

Control a running p4pf firewall, or check a rule set. Modifiers and commands may be abbreviated.

  -f file          load rules (- is standard input); with -T, read addresses
  -n               check, and change nothing; -nf needs no firewall
  -a anchor        apply -f, -F, -s, -T and -z to an anchor; a final * includes those below it
  -D macro=value   define a macro, overriding the file
  -e, -d           enable or disable filtering and translation
  -s modifier      show rules, nat, states, info, labels, Tables, Anchors, Sources,
                   timeouts, memory, Interfaces or all
  -F modifier      flush rules, nat, states, info, Tables, Sources or all, or Reset the options
  -t table -T cmd  add, delete, replace, show, test, flush, kill, zero, expire SECONDS;
                   -T load -f file loads only a file's tables
  -k host          kill states from a host or network; a second -k gives the destination
  -k kind -k what  kill states by label, id, key or nat address
  -K host          kill source nodes, likewise
  -i interface     restrict -s states, -s Interfaces, -F states and -k to an interface
  -z               zero the rules' counters
  -o level         accepted; rules are never rewritten
  -q, -v, -vv      print less, more, or still more
  --json           print -s and -T show as JSON
  --socket path    the firewall's control socket (default: $P4PF_SOCKET, or that of `p4pf run`)
  --net file       with -n, the network to check against; without, reload the network
  --root dir       find the rule set's absolute paths under dir (default: that of `p4pf run`)
  --dialect name   auto, modern or classic
  --help, --version

example: p4pfctl -t blocked -T add 203.0.113.7"""


class UsageError(Exception):
    """The command line makes no sense."""


@dataclass
class Options:
    anchor: str = ""
    recursive: bool = False
    macros: dict[str, str] = field(default_factory=dict)
    enable: bool = False
    disable: bool = False
    flush: list[str] = field(default_factory=list)
    show: list[str] = field(default_factory=list)
    file: str | None = None
    interface: str | None = None
    kill: list[str] = field(default_factory=list)
    kill_sources: list[str] = field(default_factory=list)
    dry: bool = False
    quiet: bool = False
    verbose: int = 0
    zero: bool = False
    table: str | None = None
    command: str | None = None
    words: list[str] = field(default_factory=list)
    socket: str | None = None
    net: str | None = None
    root: str | None = None
    dialect: str | None = None
    json: bool = False
    help: bool = False
    version: bool = False

    @property
    def loads(self) -> bool:
        """Whether rules or a network are to be loaded. Under -T, the file holds addresses instead."""
        return self.command in (None, "load") and (self.file is not None or self.net is not None)

    @property
    def clears(self) -> bool:
        """Whether something is to be disabled, zeroed, flushed or killed, which comes before -f and -T."""
        return bool(self.disable or self.zero or self.flush or self.kill or self.kill_sources)


_NAMES = {"-a": "anchor name", "-i": "interface name", "-t": "table name", "--socket": "socket path"}
_KINDS = {"-F": "flush modifier", "-s": "show modifier", "-T": "table command", "-o": "optimization"}


def parse(argv: Sequence[str]) -> Options:
    try:
        flags, words = getopt.gnu_getopt(list(argv), _SHORT, _LONG)
    except getopt.GetoptError as error:
        raise UsageError(error.msg) from None
    options = Options(words=words)
    for flag, value in flags:
        _take(options, flag, value)
    if not (options.help or options.version):
        _check(options)
    return options


def _take(options: Options, flag: str, value: str) -> None:
    if flag in _UNSUPPORTED:
        raise UsageError(f"{flag} is not supported: {_UNSUPPORTED[flag]}")
    # An unset shell variable must not widen a command to the whole firewall.
    if flag in _NAMES and not value:
        raise UsageError(f"{_NAMES[flag]} must not be empty")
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


def _expand(word: str, choices: Sequence[str], what: str) -> str:
    for choice in choices:
        if word and choice.startswith(word):
            return choice
    raise UsageError(f"Unknown {what} '{word}'; use one of {', '.join(choices)}")


def _check(options: Options) -> None:
    for flag, keys in (("-k", options.kill), ("-K", options.kill_sources)):
        if len(keys) > 2:
            raise UsageError(f"can only specify {flag} twice")
    if options.enable and options.disable:
        raise UsageError("-d and -e contradict each other")
    if options.command == "load":
        if options.file is None:
            raise UsageError("-T load needs -f")
    elif (options.table is None) != (options.command is None):
        raise UsageError("-t and -T go together")
    _check_words(options)
    for what in options.flush if options.interface else ():
        if what != "states":
            raise UsageError(f"don't specify an interface with -F {what}: only states are flushed by one")
    if options.root is not None and not os.path.isdir(options.root):
        raise UsageError(f"--root: '{options.root}' is not a folder")
    if options.net is not None and not (options.loads or options.dry):
        raise UsageError("--net can't be combined with -T")
    if options.json and not (options.show or options.command == "show"):
        raise UsageError("--json goes with -s or -T show")
    if not (options.clears or options.show or options.command or options.loads or options.enable):
        raise UsageError("nothing to do")


def _check_words(options: Options) -> None:
    command, words = options.command, options.words
    if command == "expire":
        if len(words) != 1 or not (words[0].isascii() and words[0].isdigit() and len(words[0]) < 12):
            raise UsageError("-T expire takes a number of seconds")
        if int(words[0]) >> 32:
            raise UsageError("-T expire takes a number of seconds that fits in 32 bits")
    elif command not in ("add", "delete", "replace", "test", "zero") and words:
        raise UsageError(f"unknown command line argument: {words[0]}")
    if command in ("kill", "flush", "show", "expire") and options.file is not None:
        raise UsageError(f"-T {command} takes no file")
