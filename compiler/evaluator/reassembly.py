"""Whether the rule set wants a fragment's datagram whole, before any of it goes on."""

from typing import NamedTuple

from p4pf.compiler.evaluator.configuration import Configuration
from p4pf.compiler.evaluator.effects import reassembling
from p4pf.compiler.evaluator.hooks import FirstChoice
from p4pf.compiler.evaluator.packet import Descriptor
from p4pf.compiler.evaluator.registry import RuleList, RuleRef
from p4pf.compiler.evaluator.walk import evaluate, scrub
from p4pf.compiler.rules import Direction
from p4pf.p4src.generated.layout import IFACE_NONE, IFACE_SELF


class Hold(NamedTuple):
    """The side that asks for reassembly. Without `no_df`, it drops a fragment that says don't fragment."""

    direction: Direction
    no_df: bool


class _Unlucky(FirstChoice):
    """Under these hooks no rule with `probability` or `max-pkt-rate` matches, as all do under the others."""

    def draw(self) -> int:
        return 0xFFFFFFFF

    def within_rate(self, ref: RuleRef) -> bool:
        return False


def reassembly(
    config: Configuration, fragment: Descriptor, proto: int, link: int = IFACE_NONE, bridged: bool = False
) -> Hold | None:
    """The way in decides first. What it lets through as a fragment, the way out may still want whole.

    The way out is that of the destination, whatever rules say. `proto` is the one that each fragment of
    the datagram names, so that they all fare alike. On the host's `link`, only that link counts. Out of a
    bridge, any member that it may leave by does.
    """
    seen = fragment._replace(proto=proto)
    if hold := _asked(config, seen):
        return hold
    if link not in (IFACE_NONE, seen.interface):
        return _asked(config, seen.leaving(link, seen.flow))
    network = config.network
    way_out = IFACE_SELF if link else network.exit(seen.family, seen.dst).interface
    members = network.bridges.get(network.home(seen.interface) if bridged else way_out)
    ways = [each.id for each in members if not bridged or each.id != seen.interface] if members else [way_out]
    hold = next(filter(None, (_asked(config, seen.leaving(way, seen.flow)) for way in ways)), None)
    # One that can't get in is for the pipeline to block, count and log.
    return hold if hold and (not config.filters(seen.interface) or _may_pass(config, fragment)) else None


def _may_pass(config: Configuration, fragment: Descriptor) -> bool:
    return any(evaluate(config, fragment, hooks(config)).passes for hooks in (FirstChoice, _Unlucky))


def _asked(config: Configuration, seen: Descriptor) -> Hold | None:
    """Scrub rules, if there are any, overrule `set reassemble`."""
    if not config.filters(seen.interface):
        return None
    if not config.main.lists[RuleList.SCRUB]:
        return Hold(seen.direction, config.options.reassemble_no_df) if config.options.reassemble else None
    ref, _ = scrub(config, seen)
    asked = ref and reassembling(ref.rule)
    return Hold(seen.direction, asked.no_df) if asked else None
