"""The metadata of table entries. Each text is kept once, and its entries carry a number, their *mark*."""

import threading
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Label = tuple[bytes, int]
"""`metadata` and `controller_metadata`."""
NO_LABEL: Label = b"", 0


class Labels:
    def __init__(self) -> None:
        self.lock = threading.Lock()  # for a write, and from reading a mark until its label has been found
        self._marks = {NO_LABEL: 0}
        self._labels = [NO_LABEL]
        self._uses = [0]
        self._vacant: list[int] = []

    def __len__(self) -> int:
        return len(self._marks) - 1

    def find(self, marks: Iterable[int]) -> list[Label]:
        return list(map(self._labels.__getitem__, marks))

    def hold(self, label: Label, uses: int = 1) -> int:
        mark = self._marks.get(label)
        if mark is None:
            if not self._vacant:
                self._vacant.append(len(self._labels))
                self._labels.append(NO_LABEL)
                self._uses.append(0)
            mark = self._marks[label] = self._vacant.pop()
            self._labels[mark] = label
        self._uses[mark] += uses
        return mark

    def hold_texts(self, texts: Sequence[bytes], count: int) -> int | list[int]:
        """The marks of `count` entries, which have a text each or one for all."""
        if len(texts) == 1:
            return self.hold((texts[0], 0), count)
        marks = {text: self.hold((text, 0), uses) for text, uses in Counter(texts).items()}
        return list(map(marks.__getitem__, texts))

    def release(self, marks: NDArray[np.uint32]) -> None:
        found, counts = np.unique(marks[marks != 0], return_counts=True)
        for mark, count in zip(found.tolist(), counts.tolist(), strict=True):
            self._uses[mark] -= count
            if not self._uses[mark]:
                del self._marks[self._labels[mark]]
                self._labels[mark] = NO_LABEL
                self._vacant.append(mark)
