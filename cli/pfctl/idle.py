"""Notes on flags that have nothing to act on. pfctl takes them, so the exit status stays 0."""

from collections.abc import Iterator

from p4pf.cli.pfctl.terminal import Terminal
from p4pf.controller.errors import ControlError

# By modifier of -s and -F.
ABSENT = {
    "osfp": "there are no fingerprints: `os` is not supported",
}


def idle_flags(terminal: Terminal) -> Iterator[str]:
    options = terminal.options
    if options.host_names and not terminal.dns:
        raise ControlError("-N and -r are mutually exclusive")
    shown = {"nat", "rules", "states", "Tables"} if "all" in options.show else set(options.show)
    ends_states = bool(options.kill or {"states", "all"} & set(options.flush))
    by_interface = options.kill or options.flush or shown & {"states", "Interfaces", "queue"}
    rule_file = options.loads and options.file
    by_anchor = options.file or options.command or options.zero or options.flush or options.show
    for flag, given, acts, scope in (
        ("-a", options.anchor, by_anchor, "-f, -F, -s, -T and -z"),
        ("-A", options.only_queues, rule_file, "-f"),
        ("-D", options.macros, rule_file, "-f"),
        (
            "-g",
            options.debug,
            shown & {"ethernet", "nat", "rules", "Tables"},
            "-s rules, nat, ether and Tables",
        ),
        (
            "-i",
            options.interface,
            by_interface,
            "-k, -F states and info, and -s states, queue and Interfaces",
        ),
        ("-M", options.matching, ends_states or "states" in shown, "-k, -F states and -s states"),
        ("-m", options.merge, rule_file, "-f"),
        ("-N", options.nat_or_no_dns and terminal.classic, rule_file, "-f"),
        ("-O", options.only_options, rule_file, "-f"),
        ("-R", options.only_rules, rule_file, "-f, or with a number to -s"),
        ("-P", options.other_ports, shown & {"nat", "rules", "states"}, "-s rules, nat and states"),
        ("-r", options.host_names, "states" in shown or options.command, "-s states and -T"),
    ):
        if given and not acts:
            yield f"{flag} has no effect here: it applies to {scope}"
    if options.optimization not in (None, "none"):
        yield "-o has no effect: the switch tries all rules at once; `p4pf optimize` rewrites a file"
