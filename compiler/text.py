"""The text of configuration files, and the characters that have no place in it."""

import re
import unicodedata
from collections.abc import Iterator

from p4pf.compiler.diagnostics import ConfigError, Position
from p4pf.compiler.reading import ENCODING

BAD_BYTE = re.compile("[\udc80-\udcff]")
"""What `decode` leaves of a byte that is not UTF-8. It may stand in a comment, and nowhere else."""

_NOT_PLAIN = re.compile(r"[^ -~\t]")
_CR_IN_COMMENT = re.compile(r"[#;][^\r\n#;]*+\r(?!\n|\Z)")


def decode(data: bytes) -> str:
    return data.decode(*ENCODING)


def check_line_ends(text: str, file: str) -> None:
    """Only LF ends a comment, so a file with bare CRs for line ends would be read as cut at its first."""
    bare = "\r" in text and text.count("\r") - text.count("\r\n")
    if bare and bare > text.count("\n") and (cr := _CR_IN_COMMENT.search(text)):
        raise ConfigError.at(Position(file, text.count("\n", 0, cr.end()) + 1), *describe("\r"))


def rows(text: str, file: str) -> Iterator[list[str]]:
    """The words on each line of a file like /etc/hosts. Raises ConfigError."""
    check_line_ends(text, file)
    for number, line in enumerate(text.split("\n"), 1):
        content = line.removesuffix("\r").partition("#")[0]
        if stray := _NOT_PLAIN.search(content):
            raise ConfigError.at(Position(file, number), *describe(stray[0]))
        if words := content.split():
            yield words


def describe(char: str) -> tuple[str, str]:
    """The cause and the way out for a character that is not printable ASCII."""
    if BAD_BYTE.match(char):
        return f"a byte that is not UTF-8 (0x{ord(char) & 0xFF:02X})", "save the file as UTF-8"
    if char == "\r":
        return "a carriage return without a line feed", "save the file with LF or CRLF line ends"
    name = f"U+{ord(char):04X} {unicodedata.name(char, 'control character').lower()}"
    if "quotation mark" in name:
        return f"a smart quote ({name})", 'use a plain " instead'
    if unicodedata.category(char) in ("Zs", "Cf"):
        return f"an invisible character ({name})", "use a plain space instead"
    if unicodedata.category(char) == "Pd":
        return f"a typographic dash ({name})", "use a plain - instead"
    return f"unexpected character ({name})", "outside comments and quotes, the file is ASCII"
