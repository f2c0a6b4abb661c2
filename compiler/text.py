"""Turn the bytes of a configuration file into text, whichever editor saved it."""

import codecs


def decode(data: bytes) -> str:
    """Decode UTF-8, UTF-16 or Latin-1. Never fails; the result has no BOM and LF line ends."""
    text = _decode(data).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    # UTF-16 without a BOM: configuration starts with ASCII, so every other byte is zero.
    head = data[:16]
    if len(head) >= 2 and len(data) % 2 == 0:
        if all(head[0::2]) and not any(head[1::2]):
            return data.decode("utf-16-le", "replace")
        if all(head[1::2]) and not any(head[0::2]):
            return data.decode("utf-16-be", "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        # Line by line, so that one Latin-1 comment does not garble the UTF-8 around it.
        lines = data.removeprefix(codecs.BOM_UTF8).split(b"\n")
        return "\n".join(_decode_line(line) for line in lines)


def _decode_line(line: bytes) -> str:
    try:
        return line.decode("utf-8")
    except UnicodeDecodeError:
        return line.decode("latin-1")
