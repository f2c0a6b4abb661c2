"""The options of `keep state (...)` and `set state-defaults`."""

from typing import Any

from p4pf.compiler.rules import DEFAULT_TIMEOUTS, Flush, SourceTrack, State, StateKind
from p4pf.compiler.syntax import values
from p4pf.compiler.syntax.cursor import Cursor

StateOptions = dict[str, Any]
"""Fields of `State`, and timeouts under their own names."""

_SWITCHES = ("no-sync", "sloppy", "pflow", "allow-related")
_SOURCE_LIMITS = ("max-src-states", "max-src-conn", "max-src-nodes")
# In the order that pfctl prints them.
_TIMEOUTS = sorted((name for name in DEFAULT_TIMEOUTS if "." in name), key=lambda name: name == "tcp.tsdiff")
_OTHERS = ("max", "max-src-conn-rate", "source-track", "overload", "if-bound", "floating")
_PLAIN = {False: State(), True: State(if_bound=True)}


def option(src: Cursor, options: StateOptions) -> None:
    start = src.index
    found = _option(src)
    if not options.keys().isdisjoint(found):
        raise src.error(f"`{src.words[start]}` repeats or contradicts an earlier option", None, start)
    options.update(found)


def _option(src: Cursor) -> StateOptions:
    known = (*_SWITCHES, *_SOURCE_LIMITS, *_OTHERS, *_TIMEOUTS)
    if src.word.startswith("sctp."):
        raise src.error(
            f"`{src.word[:64]}` is not supported: SCTP has the timeouts of `other`", None, src.index
        )
    if src.word not in known:
        raise src.unexpected("a state option", known)
    word = src.advance()
    field = word.replace("-", "_")
    if word in _SWITCHES:
        return {field: True}
    if word in _SOURCE_LIMITS:
        return {field: src.number(word, low=1)}
    if word in _TIMEOUTS:
        return {word: src.number(word)}
    if word == "max":
        return {"max_states": src.number(word) or None}
    if word == "max-src-conn-rate":
        return {field: values.rate(src, word)}
    if word == "source-track":
        return {field: SourceTrack(src.advance()) if src.word in ("rule", "global") else None}
    if word == "overload":
        table = src.table_name()
        flush = (Flush.GLOBAL if src.accept("global") else Flush.RULE) if src.accept("flush") else None
        return {field: table, "flush": flush}
    return {"if_bound": word == "if-bound"}


def build(src: Cursor, kind: StateKind, options: StateOptions) -> State:
    """Fill in what the options imply, as pfctl does."""
    if_bound = src.context.policies.get("state-policy") == "if-bound"
    if not options and kind is StateKind.KEEP:
        return _PLAIN[if_bound]
    fields = {key: options[key] for key in options if "." not in key}
    fields.setdefault("if_bound", if_bound)
    timeouts = {key: options[key] for key in options if "." in key}
    if (most := options.get("max_states")) and not any(name.startswith("adaptive") for name in timeouts):
        timeouts |= {"adaptive.start": most // 10 * 6, "adaptive.end": most // 10 * 12}
    if rate := options.get("max_src_conn_rate"):
        timeouts["src.track"] = max(timeouts.get("src.track", 0), rate.seconds)
    ordered = tuple((name, timeouts[name]) for name in _TIMEOUTS if timeouts.get(name))
    fields["source_track"] = _source_track(src, options)
    return State(kind, timeouts=ordered, **fields)


def _source_track(src: Cursor, options: StateOptions) -> SourceTrack | None:
    given: SourceTrack | None = options.get("source_track")
    for field in ("max_src_nodes", "max_src_conn", "max_src_conn_rate"):
        if field in options:
            if given is SourceTrack.GLOBAL:
                raise src.rule_error(f"`{field.replace('_', '-')}` cannot go with `source-track global`")
            return SourceTrack.RULE
    if "source_track" in options or "max_src_states" in options:
        return given or SourceTrack.GLOBAL
    return None
