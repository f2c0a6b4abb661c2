"""Mininet's classes, from this environment or else from Debian's package. Import this before `mininet`."""

import contextlib
import sys
import types
import warnings
from collections.abc import Iterator

from p4pf.common.errors import SetupError

__all__ = ["CLI", "Mininet", "Node", "Switch", "setLogLevel"]

_DEBIAN_PACKAGES = "/usr/lib/python3/dist-packages"


@contextlib.contextmanager
def _system_mininet() -> Iterator[None]:
    # Mininet 2.3.0 imports distutils, gone since Python 3.12, just to compare Open vSwitch versions.
    version = types.ModuleType("distutils.version")
    vars(version)["StrictVersion"] = lambda text: [int(part) for part in text.split(".")]
    stand_ins = {"distutils": types.ModuleType("distutils"), "distutils.version": version}
    stand_ins = {} if "distutils" in sys.modules else stand_ins
    sys.modules.update(stand_ins)
    # The folder is on the path only for this import: its other packages may be for another Python.
    sys.path.append(_DEBIAN_PACKAGES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except ImportError as error:
        advice = "run: apt-get install --no-install-recommends mininet"
        raise SetupError(f"a lab needs Mininet ({error}); {advice}") from None
    finally:
        sys.path.pop()
        for name in stand_ins:
            del sys.modules[name]


with _system_mininet():
    from mininet.cli import CLI
    from mininet.log import setLogLevel
    from mininet.net import Mininet
    from mininet.node import Node, Switch
