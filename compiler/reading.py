"""Reading a file within the limits. p4pfctl does so at most starts, so this imports next to nothing."""

import errno
import os
import stat

from p4pf.compiler import limits

ENCODING = "utf-8-sig", "surrogateescape"
TOO_LARGE = f"larger than the limit of {limits.FILE_BYTES >> 20} MiB"


def read_file(path: str, *, pipe: bool = False) -> str:
    """Raises OSError."""
    if "\0" in path:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
    # A pipe or terminal that a rule set names would hang the load; one on the command line is meant.
    status = os.stat(path)
    mode = status.st_mode
    if not (pipe or stat.S_ISREG(mode) or stat.S_ISDIR(mode) or os.path.samefile(path, os.devnull)):
        raise OSError(errno.EINVAL, "not a regular file", path)
    with open(path, "rb") as file:
        if (
            status.st_size > limits.FILE_BYTES
            or len(data := file.read(limits.FILE_BYTES + 1)) > limits.FILE_BYTES
        ):
            raise OSError(errno.EFBIG, TOO_LARGE, path)
    return data.decode(*ENCODING)
