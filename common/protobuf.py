"""Protobuf's wire format for many messages at once, a field at a time. Field numbers are below 16."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.uint8]
"""A row of bytes for each message."""
Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_DELIMITED = 2
_MORE = 0x80
_LONGEST = 4  # bytes of a varint that is read


class Rows(NamedTuple):
    """Fields that differ from message to message. What all messages share is plain `bytes`."""

    pieces: list[tuple[bytes | Matrix, Flags | None]]
    """Side by side, each with a mask of the bytes that count."""
    size: int | Numbers
    tails: Sequence[bytes] | None = None
    """What ends each message."""


Part = bytes | Rows


@functools.lru_cache(4096)
def _one_varint(value: int) -> bytes:
    return value.to_bytes() if value < _MORE else (value & 0x7F | _MORE).to_bytes() + _one_varint(value >> 7)


def _varint(value: int | NDArray[Any]) -> Part:
    """A column is padded to one width, which parsers accept."""
    if isinstance(value, int):
        return _one_varint(value)
    width = -(-int(value.max()).bit_length() // 7) or 1
    digits = np.empty((len(value), width), np.uint8)
    for place in range(width):
        digits[:, place] = value >> 7 * place & 0x7F | _MORE * (place < width - 1)
    return Rows([(digits, None)], width)


def joined(*parts: Part) -> Part:
    return _side_by_side(parts) if Rows in map(type, parts) else b"".join(parts)  # type: ignore[arg-type]


def _side_by_side(parts: Sequence[Part]) -> Rows:
    rows = [Rows([(part, None)], len(part)) if isinstance(part, bytes) else part for part in parts]
    tails = next((each.tails for each in rows if each.tails), None)
    return Rows([piece for each in rows for piece in each.pieces], sum(each.size for each in rows), tails)


def number(field: int, value: int | NDArray[Any]) -> Part:
    if isinstance(value, int):
        return _one_varint(field << 3) + _one_varint(value)
    return joined(_one_varint(field << 3), _varint(value))


def nested(field: int, *parts: Part) -> Part:
    """A message, or a string of bytes."""
    tag = _one_varint(field << 3 | _DELIMITED)
    try:
        data = b"".join(parts)  # type: ignore[arg-type]
    except TypeError:  # some are rows
        body = _side_by_side(parts)
        return _side_by_side((tag, _varint(body.size), body))
    return tag + _one_varint(len(data)) + data


def strings(rows: Matrix) -> Rows:
    return Rows([(rows, None)], rows.shape[1])


def trimmed(rows: Matrix) -> Rows:
    """Without leading zeros, but never empty."""
    width, used = rows.shape[1], rows != 0
    used[:, -1] = True
    first = used.argmax(axis=1)
    return Rows([(rows, np.arange(width) >= first[:, None])], width - first)


def ending(texts: Sequence[bytes]) -> Part:
    """Strings of any length. Nothing may follow them."""
    if texts.count(texts[0]) == len(texts):
        return texts[0]
    return Rows([], np.fromiter(map(len, texts), np.int64, len(texts)), texts)


def only(wanted: bool | Flags, part: Part) -> Part:
    """Leaves a field out of the other messages."""
    if isinstance(wanted, bool) or wanted.all():
        return b"" if wanted is False else part
    rows, mask = Rows([(part, None)], len(part)) if isinstance(part, bytes) else part, wanted[:, None]
    pieces = [(piece, mask if keep is None else keep & mask) for piece, keep in rows.pieces]
    return Rows([*pieces], rows.size * wanted, rows.tails)


def packed(part: Part, count: int) -> bytes:
    if isinstance(part, bytes):
        return part * count
    template = [piece if isinstance(piece, bytes) else bytes(piece.shape[1]) for piece, _ in part.pieces]
    row = np.frombuffer(b"".join(template), np.uint8)
    matrix = np.empty((count, len(row)), np.uint8)
    matrix[:] = row
    kept, end = None, 0
    for (piece, keep), blank in zip(part.pieces, template, strict=True):
        start, end = end, end + len(blank)
        if not isinstance(piece, bytes):
            matrix[:, start:end] = piece
        if keep is not None:
            kept = np.ones(matrix.shape, np.bool_) if kept is None else kept
            kept[:, start:end] = keep
    if part.tails is None:
        return (matrix if kept is None else matrix[kept]).tobytes()
    if kept is None:
        heads = as_bytes(matrix)
    else:
        data, ends = matrix[kept].tobytes(), kept.sum(axis=1).cumsum().tolist()
        heads = [data[start:end] for start, end in pairwise([0, *ends])]
    return b"".join(chain.from_iterable(zip(heads, part.tails, strict=True)))


def as_bytes(rows: Matrix) -> list[bytes]:
    listed: list[bytes] = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel().tolist()
    return listed


class Split(NamedTuple):
    """Where each element of a repeated field lies in a message."""

    data: bytes
    starts: Numbers
    ends: Numbers
    rest: bytes
    """The message's other fields."""


def split(data: bytes, field: int) -> Split | None:
    """None if the message has anything but plain varints and delimited fields, or is cut short."""
    tag, at, total, rest = field << 3 | _DELIMITED, 0, len(data), []
    bounds: list[int] = []
    alike = np.empty((0, 2), np.int64)
    try:
        while at < total:
            size, body = data[at + 1], at + 2
            if size >= _MORE:
                size += data[body] - 1 << 7
                body += 1
                while data[body - 1] >= _MORE and body - at <= _LONGEST:
                    size += data[body] - 1 << 7 * (body - at - 1)
                    body += 1
                if data[body - 1] >= _MORE:
                    return None
            if data[at] == tag:
                if not alike.size:  # the first, and those of its size that follow it
                    span = body + size - at
                    alike = np.arange(repeats(data, at, body - at, span, total))[:, None] * span + (
                        body,
                        body + size,
                    )
                    at += len(alike) * span
                else:
                    at = body + size
                    bounds += body, at
            elif data[at] < _MORE and data[at] & 7 in (0, _DELIMITED):
                rest.append(data[at : (at := body + size * bool(data[at] & 7))])
            else:
                return None
    except IndexError:
        return None
    starts, ends = np.vstack([alike, np.fromiter(bounds, np.int64, len(bounds)).reshape(-1, 2)]).T
    return Split(data, starts.copy(), ends.copy(), b"".join(rest)) if at == total else None


def repeats(data: bytes, start: int, head: int, span: int, most: int) -> int:
    """How many records of `span` bytes in a row begin with the same `head` bytes."""
    most = min((len(data) - start) // span or 1, most)
    heads = np.ndarray((most,), f"S{head}", data, start, (span,))
    return int((heads != heads[0]).argmax()) or most


class Spans(NamedTuple):
    """A string of each message."""

    ends: Numbers
    sizes: Numbers

    def of(self, rows: Numbers | Flags | slice) -> Spans:
        return Spans(self.ends[rows], self.sizes[rows])

    def aligned(self, data: bytes, widest: int) -> tuple[Matrix, Flags]:
        """With leading zeros to one width, and which rows are valid. Empty and longer strings are not."""
        width = max(1, min(int(self.sizes.max()), widest))
        valid = (self.sizes > 0) & (self.sizes <= width) & (self.ends >= width)
        windows = np.ndarray((len(data) - width + 1,), f"V{width}", data, strides=(1,))
        rows = windows[np.maximum(self.ends - width, 0)].view(np.uint8).reshape(-1, width)
        if self.sizes.min() < width:
            rows *= np.arange(width) >= (width - self.sizes)[:, None]
        return rows, valid

    def texts(self, data: bytes) -> list[bytes]:
        """One item alone stands for all."""
        first = data[self.ends[0] - self.sizes[0] : self.ends[0]]
        if (self.sizes == len(first)).all():
            rows = self.aligned(data, len(first))[0].tobytes() if first else b""
            if rows == first * len(self.ends):
                return [first]
        return [data[a:b] for a, b in zip((self.ends - self.sizes).tolist(), self.ends.tolist(), strict=True)]


class Reader:
    """Steps through many messages together. One that lacks what is asked for is no longer `valid`.

    What has been read of a message means something only if it is still valid when it has been left.
    """

    def __init__(self, data: bytes, starts: Numbers, *ends: Numbers) -> None:
        self.valid: Flags = np.ones(len(starts), np.bool_)
        self._data, self._bytes = data, np.frombuffer(data, np.uint8)
        self._at, self._ends = starts.copy(), list(ends)

    def of(self, rows: Numbers | slice) -> Reader:
        reader = Reader(self._data, self._at[rows], *(ends[rows] for ends in self._ends))
        reader.valid &= self.valid[rows]
        return reader

    def _peek(self) -> NDArray[np.uint8]:
        return self._bytes.take(self._at, mode="clip")

    def _expect(self, byte: int) -> None:
        self.valid &= self._peek() == byte
        self._at += 1

    def _varint(self) -> Numbers:
        byte = self._peek()
        value = byte.astype(np.int64)
        self._at += 1
        for place in range(1, _LONGEST):
            if byte.max() < _MORE:
                return value
            more = byte >= _MORE
            byte = self._peek() * more
            value += byte.astype(np.int64) - more << 7 * place  # less the last byte's top bit
            self._at += more
        self.valid &= byte < _MORE
        return value

    def number(self, field: int) -> Numbers:
        self._expect(field << 3)
        return self._varint()

    def constant(self, field: int, value: int) -> None:
        if value < _MORE:
            self._expect(field << 3)
            self._expect(value)
        else:
            found = self.number(field)
            self.valid &= found == value

    def enter(self, field: int) -> None:
        self._expect(field << 3 | _DELIMITED)
        self._ends.append(self._varint() + self._at)

    def leave(self, levels: int = 1) -> None:
        for _ in range(levels):
            self.valid &= self._at == self._ends.pop()

    def leave_all(self) -> None:
        self.leave(len(self._ends))

    def string(self, field: int) -> Spans:
        self._expect(field << 3 | _DELIMITED)
        sizes = self._varint()
        self._at += sizes
        return Spans(self._at.copy(), sizes)

    def last_string(self, field: int) -> Spans:
        """It is empty where the message ends here."""
        absent, at, valid = self._at == self._ends[-1], self._at.copy(), self.valid.copy()
        if absent.all():
            return Spans(at, np.zeros_like(at))
        sizes = self.string(field).sizes * ~absent
        self._at, self.valid = np.where(absent, at, self._at), np.where(absent, valid, self.valid)
        return Spans(self._at.copy(), sizes)


def groups(keys: Numbers, valid: Flags, fewest: int = 1) -> Iterator[tuple[int, Numbers | slice]]:
    """Each key that so many valid rows have, with those rows in order."""
    if len(keys) >= fewest and valid.all() and (keys == keys[0]).all():
        yield int(keys[0]), slice(None)
        return
    rows = np.flatnonzero(valid)
    rows = rows[np.argsort(keys[rows], kind="stable")]
    found, firsts, counts = np.unique(keys[rows], return_index=True, return_counts=True)
    for place in np.flatnonzero(counts >= fewest):
        yield int(found[place]), rows[firsts[place] : firsts[place] + counts[place]]
