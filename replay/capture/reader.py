"""One capture file, read as a stream."""

from __future__ import annotations

import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, Self

from p4pf.replay.capture import records
from p4pf.replay.capture.links import Frame, decode
from p4pf.replay.capture.records import CaptureError, RawFrame

_GZIP = b"\x1f\x8b"
_COMPRESSORS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4", b"\xfd7zX": "xz", b"BZh": "bzip2"}


class _Rewound(io.RawIOBase):
    """A file with its first bytes put back, which a pipe can't do by seeking. It counts what is read."""

    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self.position = 0
        self._start = start
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._start = self._start[: len(buffer)], self._start[len(buffer) :]
        data = data or self._file.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class Capture:
    """A pcap or pcapng file, gzipped or not; `-` is standard input. Iterate over it once, inside `with`.

    A file that ends inside a record gives all before that, and sets `cut`. Other faults raise CaptureError.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._piped = path == "-"
        self._path = path
        self.name = "stdin" if self._piped else os.fspath(path)
        self.size: int | None = None  # of a regular file
        self.frames = 0
        self.cut = False

    def __enter__(self) -> Self:
        self._file: BinaryIO = sys.stdin.buffer if self._piped else open(self._path, "rb")
        try:
            self._records = self._open()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if not self._piped:
            self._file.close()

    @property
    def position(self) -> int:
        """How many of the file's bytes have been read."""
        return self._raw.position

    def _open(self) -> Iterator[RawFrame]:
        if self._piped and self._file.isatty():
            raise CaptureError("stdin: is a terminal; pipe a capture in, as from `tcpdump -w -`")
        if not self._piped and stat.S_ISREG((status := os.fstat(self._file.fileno())).st_mode):
            self.size = status.st_size
        start = self._file.read(len(_GZIP))
        self._raw = _Rewound(start, self._file)
        plain = io.BufferedReader(self._raw, 1 << 16)
        read = gzip.GzipFile(fileobj=plain).read if start == _GZIP else plain.read
        try:
            magic = read(4)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise CaptureError(f"{self.name}: the compressed data is damaged") from None
        if magic in records.PCAP_MAGICS:
            return records.pcap(magic, read)
        if magic == records.PCAPNG_MAGIC:
            return records.pcapng(read)
        for mark, tool in _COMPRESSORS.items():
            if magic.startswith(mark):
                raise CaptureError(f"{self.name}: is compressed with {tool}; pipe it through `{tool} -dc`")
        if magic:
            raise CaptureError(f"{self.name}: is not a pcap or pcapng file")
        return iter(())

    def __iter__(self) -> Iterator[Frame]:
        try:
            for record in self._records:
                frame = decode(record)
                self.frames += 1
                yield frame
        except EOFError:
            self.cut = True
        except (gzip.BadGzipFile, zlib.error):
            raise self._error("the compressed data is damaged") from None
        except CaptureError as error:
            raise self._error(str(error)) from None

    def _error(self, cause: str) -> CaptureError:
        place = f"after packet {self.frames}: " if self.frames else ""
        return CaptureError(f"{self.name}: {place}{cause}")
