"""Long runs of plain addresses between a table's braces, read in bulk."""

import re
from bisect import bisect_left

from p4pf.compiler.entry_lists import NO_ENTRIES, EntryList
from p4pf.compiler.syntax import address_words
from p4pf.compiler.syntax.cursor import Cursor

SHORTEST = 512
"""In characters. A shorter run is quicker word by word."""

_ITEM = r"!?[0-9A-Fa-f:][0-9A-Fa-f:.]*+(?:/[0-9]{1,3})?+"
_BLANKS = r"(?:[ \t\n]++|(?<=[ \t,])\\\n|\#[\t -\[\]-~]*+\n)*+"
_GAP = rf"(?=[ \t\n,#]){_BLANKS},?+{_BLANKS}"
# Another item follows each one, so none has a weight, or begins a range.
_RUN = re.compile(rf"(?:({_ITEM}){_GAP}(?={_ITEM})){{1,4096}}")
_SEPARATORS = str.maketrans(",\\", "  ")


class Runs:
    """For one list. It takes only what the grammar would take, and leaves every error to that."""

    def __init__(self, src: Cursor) -> None:
        self._src = src
        self._tried = 0  # the offset up to which there is no run

    def take(self) -> EntryList:
        """The entries of the run that starts at the next word, if one does. The cursor passes them."""
        src, text = self._src, self._src.source.text
        start = src.spans[src.index][0]
        if start < self._tried or not (run := _RUN.match(text, start)):
            return NO_ENTRIES
        last = run.span(1)
        self._tried = end = last[1]
        if end - start < SHORTEST:
            return NO_ENTRIES
        pieces = address_words.pieces(text[start:end].translate(_SEPARATORS))
        entries = EntryList.joined(piece.entries(piece.spans()) for piece in pieces)
        if not entries.standings.all():
            return NO_ENTRIES
        if end <= src.spans[-1][0]:
            src.index = bisect_left(src.spans, (end,), src.index)
        else:
            src.words[src.index :], src.spans[src.index :] = [run[1]], [last]
            src.index, src.source.offset = src.index + 1, end
            src.read_line()
        src.word = src.words[src.index]
        return entries
