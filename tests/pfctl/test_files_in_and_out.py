"""Table files and listings, through the controller."""

import pytest


def test_every_way_to_fill_a_classic_table_keeps_the_first_entry(controller):
    path = controller.folder / "bogons"
    path.write_text("; ours\n!10.0.0.0/8\n192.0.2.0/24 ; SBL1\n10.0.0.0/8\n!192.0.2.0/24\n")
    controller.load(f'table <f> persist file "{path}"\nscrub in\n')
    for command in ("add", "replace", "replace"):
        controller.out("-t", command, "-T", command, "-f", path)
    for name in ("f", "add", "replace"):
        assert controller.out("-t", name, "-T", "show").split() == ["!10.0.0.0/8", "192.0.2.0/24"]


@pytest.mark.parametrize(
    "text",
    [
        "scrub in\nnat on wan -> (wan)\nrdr proto tcp to port 80 -> { 10.0.0.2 10.0.0.3 }\n"
        "block\npass in proto tcp to port { 443 8080 } rdr-to 10.0.0.2\n",
        "queue q on wan bandwidth 1M default\npass set queue q\n"
        "match from 10.0.0.0/24 binat-to 192.0.2.0/24\n"
        "pass in rdr-to { 10.0.0.2 weight 2, 10.0.0.3 }\nanchor in {\nblock proto udp\n}\n",
    ],
)
def test_a_listing_loads_back_and_outlasts_a_restart(controller, text):
    def state():
        rules = [ref.rule for ref in controller.rules.active.config.refs()]
        return controller.out("-sn") + controller.out("-sr"), rules

    controller.load(text)
    before = state()
    controller.load(before[0])
    assert state() == before
    assert controller.start("pass sideways\n").rules.adopted
    assert state() == before
