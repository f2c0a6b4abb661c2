import pytest

from p4pf.engine import memory

SOURCE = []


@pytest.fixture(scope="module", autouse=True)
def translate_once():
    """Every replay loads the same program, and translating it is most of a short replay's time."""
    translate = memory.translate

    def remembered(layout):
        if not SOURCE:
            SOURCE.append(translate(layout))
        return SOURCE[0]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "translate", remembered)
        yield
