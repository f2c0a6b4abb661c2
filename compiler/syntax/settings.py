"""`set` statements, and the options that they add up to."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from p4pf.compiler.rules import DEFAULT_LIMITS, DEFAULT_TIMEOUTS, Dialect, Options, Setting, Syncookies
from p4pf.compiler.syntax import state, values
from p4pf.compiler.syntax.cursor import UINT_MAX, Cursor
from p4pf.compiler.syntax.lexer import END

_TCP_TIMEOUTS = [name for name in DEFAULT_TIMEOUTS if name.startswith("tcp.")]
_OPTIMIZATIONS: dict[str, Sequence[int]] = {
    **dict.fromkeys(("default", "normal"), tuple(DEFAULT_TIMEOUTS[name] for name in _TCP_TIMEOUTS)),
    "high-latency": [180, 35, 86400, 905, 50, 95, 60],
    "satellite": [180, 35, 86400, 905, 50, 95, 60],
    "conservative": [3600, 900, 432000, 3600, 600, 180, 60],
    "aggressive": [30, 5, 18000, 60, 30, 30, 10],
}
_SCTP_TIMEOUTS = [f"sctp.{phase}" for phase in ("first", "opening", "established", "closing", "closed")]
_DEBUG_LEVELS = (
    *("emerg", "alert", "crit", "err", "error", "warning", "warn", "notice", "info", "debug"),
    *("none", "urgent", "misc", "loud"),
)
_ORDERED = ("optimization", "timeout", "limit", "loginterface", "block-policy", "fingerprints", "debug")


def statement(src: Cursor) -> None:
    src.advance()
    name = src.word
    if name not in _READERS:
        raise src.unexpected("an option", _READERS)
    if name in ("require-order", "fail-policy", "keepcounters"):
        src.mostly_classic()
    if name in _ORDERED:
        src.context.enter("options", src.position(0, 1))
    src.advance()
    _READERS[name](src)
    src.finish()


def _record(src: Cursor, name: str, value: object, shown: str | None = "") -> None:
    """Keep a setting and list it: as `shown` if that is given, and not at all if it is None."""
    context = src.context
    if shown is not None:
        context.echo(f"set {name} {shown or value}")
    # As in pf, an anchor's file cannot change the firewall's options.
    if not context.scope.path:
        context.settings.append(Setting(name, str(value), src.position(0, src.index - 1)))
    elif name not in ("block-policy", "state-policy", "state-defaults", "require-order"):
        context.warn(src.position(0, src.index - 1), f"`set {name}` has no effect in an anchor")


def _choice(name: str, choices: Collection[str], shown: str | None = "") -> Callable[[Cursor], None]:
    def read(src: Cursor) -> None:
        word = src.choose(choices, "a value")
        if name in ("block-policy", "state-policy", "require-order"):
            src.context.policies[name] = word
        _record(src, name, word, shown)

    return read


def _numbers(src: Cursor, kind: str, known: Collection[str], classic: Collection[str]) -> None:
    def item(src: Cursor) -> None:
        name = src.value(f"the name of a {kind}").lower()
        if name in classic:
            src.classic_only(f"`{name}`")
        elif name not in known:
            raise src.unknown(kind, name, known)
        _record(src, f"{kind} {name}", src.number(name))

    src.one_or_list(item)


def _state_defaults(src: Cursor) -> None:
    if src.context.state_defaults is not None:
        raise src.error("`state-defaults` can be set only once")
    options: state.StateOptions = {}
    start = src.index
    state.option(src, options)
    while src.word != END:
        src.accept(",")
        state.option(src, options)
    src.context.state_defaults = options
    _record(src, "state-defaults", " ".join(src.words[start : src.index]), None)


def _reassemble(src: Cursor) -> None:
    answer = src.context.policies["reassemble"] = src.choose(("yes", "no"), "a value")
    _record(src, "reassemble", f"{answer} {'no-df' if src.accept('no-df') else ''}")


def _skip(src: Cursor) -> None:
    found = [each.name for each in values.plain_interfaces(src, "`set skip`")]
    if found in ([], ["none"]):
        _record(src, "skip", "", "on none")
    else:
        _record(src, "skip", " ".join(found), f"on {{ {' '.join(found)} }}")


def _loginterface(src: Cursor) -> None:
    _record(src, "loginterface", src.advance() if src.word in ("all", "none") else src.interface_name())


def _hostid(src: Cursor) -> None:
    number = values.integer(src.value("a host id"))
    if not number or number > UINT_MAX:
        raise src.error(f"a host id is a number from 1 to {UINT_MAX}")
    _record(src, "hostid", f"0x{number:08x}")


def _syncookies(src: Cursor) -> None:
    def mark(src: Cursor) -> tuple[str, int]:
        name = src.choose(("start", "end"), "a value")
        amount, unit = values.quantity(src.value("a percentage")) or (0, "")
        if unit != "%" or not 1 <= amount <= 100:
            raise src.error("expected a percentage from 1% to 100%")
        return name, int(amount)

    mode = src.choose([each.value for each in Syncookies], "a value")
    if src.word != "(":
        _record(src, "syncookies", mode)
        return
    marks = dict(src.parentheses(mark))
    start = marks.get("start", 25)
    end = marks.get("end", start // 2)
    if mode != "adaptive" or end >= start:
        raise src.error("`start` and `end` are for `adaptive`, and `start` must be the greater")
    _record(src, "syncookies", f"{mode} {start} {end}", f"{mode} (start {start}%, end {end}%)")


_READERS: dict[str, Callable[[Cursor], None]] = {
    "optimization": _choice("optimization", _OPTIMIZATIONS),
    "ruleset-optimization": _choice("ruleset-optimization", ("none", "basic", "profile"), None),
    "debug": _choice("debug", _DEBUG_LEVELS),
    "fail-policy": _choice("fail-policy", ("drop", "return")),
    "keepcounters": lambda src: _record(src, "keepcounters", "", None),
    "timeout": lambda src: _numbers(src, "timeout", DEFAULT_TIMEOUTS, _SCTP_TIMEOUTS),
    "limit": lambda src: _numbers(src, "limit", DEFAULT_LIMITS, ["eth-anchors"]),
    "fingerprints": lambda src: _record(src, "fingerprints", f'"{src.name("a file name")}"'),
    "block-policy": _choice("block-policy", ("drop", "return")),
    "state-policy": _choice("state-policy", ("floating", "if-bound")),
    "state-defaults": _state_defaults,
    "require-order": _choice("require-order", ("yes", "no")),
    "reassemble": _reassemble,
    "skip": _skip,
    "loginterface": _loginterface,
    "hostid": _hostid,
    "syncookies": _syncookies,
}


def options(settings: list[Setting], dialect: Dialect) -> Options:
    """Later settings override earlier ones."""
    last = {setting.name: setting.value for setting in settings}
    limits = {name: int(last.get(f"limit {name}", value)) for name, value in DEFAULT_LIMITS.items()}
    skip: list[str] = []
    for setting in settings:
        if setting.name == "skip" and setting.value:
            skip += setting.value.split()
        elif setting.name == "skip":
            skip.clear()
    reassemble = last.get("reassemble", "yes" if dialect is Dialect.MODERN else "no").split()
    mode, *marks = last.get("syncookies", "never").split()
    watermarks: dict[str, Any] = dict(
        zip(("syncookies_start", "syncookies_end"), map(int, marks), strict=False)
    )
    return Options(
        timeouts=_timeouts(settings, limits["states"]),
        limits=limits,
        skip=tuple(dict.fromkeys(skip)),
        reassemble=reassemble[0] == "yes",
        reassemble_no_df=reassemble == ["yes", "no-df"],
        syncookies=Syncookies(mode),
        block_return=last.get("block-policy") == "return",
        if_bound=last.get("state-policy") == "if-bound",
        loginterface=None if last.get("loginterface") == "none" else last.get("loginterface"),
        hostid=int(last["hostid"], 16) if "hostid" in last else None,
        debug=last.get("debug"),
        settings=tuple(settings),
        **watermarks,
    )


def _timeouts(settings: list[Setting], states: int) -> dict[str, int]:
    given: dict[str, int] = {}
    for setting in settings:
        name = setting.name.removeprefix("timeout ")
        if name in DEFAULT_TIMEOUTS:
            given[name] = int(setting.value)
        elif name == "optimization":
            given.update(zip(_TCP_TIMEOUTS, _OPTIMIZATIONS[setting.value], strict=True))
    if "adaptive.start" not in given and "adaptive.end" not in given:
        given |= {"adaptive.start": states // 10 * 6, "adaptive.end": states // 10 * 12}
    return DEFAULT_TIMEOUTS | given
