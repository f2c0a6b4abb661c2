import contextlib
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from analysis_support import subject
from pfctl_support import NET, Controller

from p4pf.compiler.diagnostics import ConfigError
from p4pf.controller.active_rules import ActiveRules
from p4pf.controller.early.loop import EarlyAccept
from p4pf.controller.early.settings import EarlySettings
from p4pf.controller.settings import Settings

SETTINGS = EarlySettings((("lan", "dmz"),), fixed=0.5)


def test_a_standby_refuses_translation_before_it_takes_over():
    rules = ActiveRules(subject("pass out on dmz inet nat-to (dmz)").configuration)
    with pytest.raises(ConfigError, match="could translate"):
        EarlyAccept(SimpleNamespace(link=None), rules, SETTINGS)


def test_translation_is_refused_in_a_later_load_too():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Controller(Path(folder))) as controller:
        controller.startup.net.write_text(NET + '[interfaces.dmz]\nport = 3\naddresses = ["10.1.0.1/24"]\n')
        veto = Settings(controller.startup, early=SETTINGS).veto
        controller.start("pass out on wan inet nat-to (wan)\n", veto=veto)
        assert "could translate" in controller.run("-f-", stdin="pass out on dmz inet nat-to (dmz)\n")[2]
