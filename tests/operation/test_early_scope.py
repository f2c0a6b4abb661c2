from types import SimpleNamespace

import pytest
from analysis_support import subject

from p4pf.compiler.diagnostics import ConfigError
from p4pf.controller.early.loop import EarlyAccept
from p4pf.controller.early.settings import EarlySettings

SETTINGS = EarlySettings((("lan", "dmz"),), fixed=0.5)


def standing_by(text):
    rules = SimpleNamespace(config=subject(text).configuration, vetoes=[])
    EarlyAccept(SimpleNamespace(link=None), rules, SETTINGS)
    return rules


def test_a_standby_refuses_translation_before_it_takes_over():
    translating = "pass out on dmz inet nat-to (dmz)"
    with pytest.raises(ConfigError, match="could translate"):
        standing_by(translating)
    (veto,) = standing_by("pass out on wan inet nat-to (wan)").vetoes
    with pytest.raises(ConfigError, match="could translate"):
        veto(subject(translating).configuration)
