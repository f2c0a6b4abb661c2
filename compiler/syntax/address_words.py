"""The words of a table file, with the plain addresses and prefixes among them read in bulk."""

import re
import socket
from collections.abc import Iterator
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from p4pf.compiler import prefix_keys
from p4pf.compiler.entry_lists import ABSENT, LISTED, NEGATED, EntryList, Places

Cells = NDArray[np.uint8]

PIECE = 1 << 18
"""Characters read at a time, which bounds the memory taken, and how long other threads wait."""
_SPACE = re.compile(r"\s", re.ASCII)
_BLANK = ord(" ")
_FAMILIES = ((4, socket.AF_INET, 4), (6, socket.AF_INET6, 16))


class Piece(NamedTuple):
    """Whole words of a text, a byte for each character, between two blanks. Comments are blank too."""

    offset: int
    """Where in the text the first blank would be."""
    cells: Cells

    def stray(self) -> int | None:
        """Where in the text the first character is that is neither printable ASCII nor white space."""
        strays = (self.cells > ord("~")) | ((self.cells < _BLANK) & ~_are_spaces(self.cells))
        return self.offset + int(strays.argmax()) if strays.any() else None

    def spans(self) -> Places:
        """A row for each word: its start and its end among the cells."""
        filled = self.cells > _BLANK
        return (np.flatnonzero(filled[1:] != filled[:-1]) + 1).reshape(-1, 2)

    @property
    def lines(self) -> int:
        return int(np.count_nonzero(self.cells == ord("\n")))

    def spare_words(self, spans: Places) -> int:
        """How many words give no entry: a lone `!`, and `weight` with its number."""
        starts, sizes = spans[:, 0], spans[:, 1] - spans[:, 0]
        six_long = self.cells[starts[sizes == 6, None] + np.arange(6)].view("S6")
        return int((self.cells[starts[sizes == 1]] == ord("!")).sum() + 2 * (six_long == b"weight").sum())

    def entries(self, spans: Places) -> EntryList:
        """One for each word. That of a word which is not `[!]address[/length]` is ABSENT."""
        cells, (starts, ends) = self.cells.copy(), spans.T
        negated = (cells[starts] == ord("!")) & (ends - starts > 1)
        cells[starts[negated]] = _BLANK
        lengths = _cut_lengths(cells, starts + negated, ends)
        words = cells.tobytes().decode().split()
        six = np.zeros(len(words), np.bool_)
        six[np.searchsorted(ends, np.flatnonzero(cells == ord(":")))] = True
        rows = np.zeros((len(words), prefix_keys.KEY.itemsize), np.uint8)
        standings = np.where(negated, np.int8(NEGATED), np.int8(LISTED))
        for (family, code, size), own in zip(_FAMILIES, (~six, six), strict=True):
            packed, failed = _packed(compress(words, own.tolist()), code, size)
            rows[own, 0], rows[own, 1 : 1 + size] = family, packed
            standings[np.flatnonzero(own)[failed]] = ABSENT
        bits = np.where(six, 128, 32)
        standings[lengths > bits] = ABSENT
        lengths = np.where(lengths < 0, bits, np.minimum(lengths, bits))
        keys = prefix_keys.masked(rows.view(prefix_keys.KEY).ravel(), lengths.astype(np.uint8))
        return EntryList(keys, standings, {})


def pieces(text: str) -> Iterator[Piece]:
    """A comment starts at `#`, or at a word that starts with `;`."""
    start = 0
    while 0 <= start < len(text):
        end = space.start() if (space := _SPACE.search(text, start + PIECE)) else len(text)
        part = f" {text[start:end]} "
        if part.isascii():
            cells = np.frombuffer(part.encode(), np.uint8)
        else:
            cells = (
                np.frombuffer(part.encode("utf-32-le", "surrogatepass"), "<u4").clip(max=255).astype(np.uint8)
            )
        open_comment = False
        if "#" in part or ";" in part:
            cells, open_comment = _without_comments(cells)
        yield Piece(start - 1, cells)
        start = text.find("\n", end) if open_comment else end


def _are_spaces(cells: Cells) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (cells == _BLANK) | ((cells >= ord("\t")) & (cells <= ord("\r")))
    return found


def _without_comments(cells: Cells) -> tuple[Cells, bool]:
    """And whether the last goes on past the end."""
    opens = cells == ord("#")
    opens[1:] |= (cells[1:] == ord(";")) & _are_spaces(cells[:-1])
    starts, line_ends = np.flatnonzero(opens), np.append(np.flatnonzero(cells == ord("\n")), len(cells) - 1)
    ends, first = np.unique(line_ends[np.searchsorted(line_ends, starts)], return_index=True)
    edges = np.zeros(len(cells), np.int8)
    edges[starts[first]], edges[ends] = 1, -1
    return np.where(np.cumsum(edges, dtype=np.int8), np.uint8(_BLANK), cells), bool(edges[-1])


def _cut_lengths(cells: Cells, starts: Places, ends: Places) -> Places:
    """The number of up to three digits that follows each word's last slash, or -1. Both are blanked."""
    lengths, number = np.full(len(ends), -1, np.intp), np.zeros(len(ends), np.intp)
    numeric = np.ones(len(ends), np.bool_)
    for count in 1, 2, 3:
        digit = cells.take(ends - count, mode="clip") - np.uint8(ord("0"))
        numeric &= (digit < 10) & (ends - count - 1 > starts)
        number += digit.astype(np.intp) * 10 ** (count - 1)
        found = numeric & (cells.take(ends - count - 1, mode="clip") == ord("/"))
        lengths[found] = number[found]
        cells[ends[found, None] - np.arange(1, count + 2)] = _BLANK
    return lengths


def _packed(words: Iterator[str], code: int, size: int) -> tuple[Cells, list[int]]:
    """A row of bytes for each word, and the places of those that are no address."""
    rows: list[bytes] = []
    failed, rest = [], map(partial(socket.inet_pton, code), words)
    while True:
        try:
            rows.extend(rest)
        except OSError:
            failed.append(len(rows))
            rows.append(bytes(size))
        else:
            return np.frombuffer(b"".join(rows), np.uint8).reshape(-1, size), failed
