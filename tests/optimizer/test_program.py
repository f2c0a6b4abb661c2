"""The optimized program is what the optimizer makes of p4c's, and the two treat packets alike."""

import json
import random
import secrets

import pytest
from conversations import CONVERSATIONS, RULES, converse
from rules_support import NET

from p4pf.controller.rulesets.files import Startup
from p4pf.controller.switch.pipeline import Pipeline
from p4pf.engine import build
from p4pf.p4src.generate import GENERATED, optimized
from p4pf.p4src.optimizer import optimize
from p4pf.p4src.optimizer.program import UnsupportedError
from p4pf.replay.rig import Rig


@pytest.mark.slow
def test_both_programs_send_and_count_the_same(tmp_path, monkeypatch):
    (tmp_path / "pf.conf").write_text(RULES)
    (tmp_path / "net.toml").write_text(NET)
    runs = []
    # The one that only serves for comparison compiles five times as fast with -Og.
    for name, level in (("p4pf.optimized.json", build.OPTIMIZATION), ("p4pf.json", "-Og")):
        monkeypatch.setattr(build, "OPTIMIZATION", level)
        pipeline = Pipeline.load(GENERATED / name, GENERATED / "p4pf.p4info.txtpb")
        monkeypatch.setattr(Pipeline, "builtin", lambda pipeline=pipeline: pipeline)
        monkeypatch.setattr(secrets, "randbits", random.Random(1).getrandbits)  # for the ids of replies
        with Rig(Startup(tmp_path / "pf.conf", tmp_path / "net.toml"), 1, None) as rig:
            runs.append(list(converse(rig)))
    assert sum(bool(effects.sent) for effects in runs[1]) > 3 * CONVERSATIONS
    for number, (faster, plain) in enumerate(zip(*runs, strict=False)):
        assert plain == faster, f"packet {number}"


def test_the_built_in_program_is_what_the_optimizer_makes():
    current = optimized((GENERATED / "p4pf.json").read_text()).encode() == Pipeline.builtin().program
    assert current, "run `make p4`"


def test_an_unknown_primitive_is_refused():
    tree = json.loads((GENERATED / "p4pf.json").read_text())
    tree["actions"][0]["primitives"].append({"op": "exit", "parameters": []})
    with pytest.raises(UnsupportedError, match="exit"):
        optimize(tree)
