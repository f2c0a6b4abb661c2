"""What `ptf-tests/run` was given for every test, which it passes on in the environment."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

_GIVEN = json.loads(os.environ.get("P4PF_PTF_OPTIONS", "{}"))
OPTIONS = SimpleNamespace(
    bmv2_flags=_GIVEN.get("bmv2_flags", ()),
    **{name: _GIVEN.get(name) and Path(_GIVEN[name]) for name in ("pipeline", "rules", "net", "root")},
)
