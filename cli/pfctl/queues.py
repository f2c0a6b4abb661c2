"""-s queue, laid out as each dialect's pfctl has it."""

import time
from collections.abc import Iterator
from typing import Any

from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.control.protocol import Json

INTERVAL_SECONDS = 5
_AVERAGED = 8  # intervals


def fetch(terminal: Terminal) -> Any:
    options = terminal.options
    counters = bool(options.json or options.verbose)
    return terminal.client.request("queues", interface=options.interface, counters=counters)


def show(terminal: Terminal, queues: list[Json]) -> None:
    """With -vv it goes on until it is interrupted."""
    if not queues and terminal.classic:
        terminal.print(["No queue in use"])
    terminal.print(lines(queues, terminal.options.verbose))
    if terminal.options.debug or terminal.options.verbose:
        for interface, discipline in {each["interface"]: each["discipline"] for each in queues}.items():
            state = f"shaped by {discipline}" if discipline else "not shaped"
            terminal.say(f"queues on {interface} are {state}")
    rounds = 0
    while queues and terminal.options.verbose > 1:
        terminal.print([""])
        terminal.out.flush()
        time.sleep(INTERVAL_SECONDS)
        before, queues = {(each["interface"], each["name"]): each for each in queues}, fetch(terminal)
        rounds = min(rounds + 1, _AVERAGED)
        for queue in queues:
            if old := before.get((queue["interface"], queue["name"])):
                queue["measured"] = [
                    mean + (max(0, queue[unit] - old[unit]) / INTERVAL_SECONDS - mean) / rounds
                    for unit, mean in zip(("packets", "bytes"), old.get("measured", (0, 0)), strict=True)
                ]
        terminal.print(lines(queues, terminal.options.verbose))


def lines(queues: list[Json], verbose: int) -> Iterator[str]:
    for queue in queues:
        yield queue["text"]
        if not verbose:
            continue
        # Linux does not count the bytes that it drops.
        yield (
            f"  [ pkts: {queue['packets']:10}  bytes: {queue['bytes']:10}  "
            f"dropped pkts: {queue['dropped_packets']:6} bytes: {0:6} ]"
        )
        cbq = f"  borrows: {queue['borrows']:6}  suspends: {queue['suspends']:6}"
        yield f"  [ qlength: {queue['qlength']:3}/{queue['qlimit']:3}{cbq * (queue['scheduler'] == 'cbq')} ]"
        if "measured" in queue:
            packets, size = queue["measured"]
            yield f"  [ measured: {packets:7.1f} packets/s, {_rate(8 * size)}/s ]"


def _rate(bits: float) -> str:
    power = 0
    while bits >= 1000 and power < 3:
        bits, power = bits / 1000, power + 1
    return (f"{bits:.2f}" if int(bits * 100) % 100 else str(int(bits))) + f"{' KMG'[power]}b"
