"""What a load leaves behind is freed without a search for cycles, from which large loads are exempt."""

import gc

import pytest

from p4pf.compiler.rules import Rule

LOADS = {
    "plain": "",
    "classic": "scrub in all\n",
    "a file to ask for": 'table <t> file "{}"\n',
    "a syntax error": "pass from\n",
    "past a limit": "set limit table-entries 1\ntable <t> persist {{ 10.0.0.1 10.0.0.2 }}\n",
}


@pytest.mark.parametrize("case", LOADS)
def test_the_rules_of_earlier_loads_are_in_no_cycle(controller, case):
    (file := controller.folder / "list").write_text("10.0.0.1\n")
    gc.collect()
    gc.disable()
    try:
        controller.run("-f-", stdin=LOADS[case].format(file) + "pass from 192.0.2.77 label leak\n")
        for text in ("pass\n", "block\n"):
            controller.load(text)
            controller.wait(controller.rules.ids.collect())
        left = [each for each in gc.get_objects() if type(each) is Rule and each.label == "leak"]
    finally:
        gc.enable()
    assert not left
