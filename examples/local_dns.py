"""DNS from the LAN is redirected to a resolver on the firewall's own host, whose other ports stay closed."""

from collections.abc import Callable

from examples.stage import (
    CURL,
    CURL_REFUSED,
    INSIDE,
    LAPTOP,
    OUTSIDE,
    REMOTE,
    REMOTE6,
    Stage,
    check,
    main,
    program,
)

NAME, ADDRESS = "printer.home.test", "10.0.0.9"
DRILL = ("drill", "-Q")
PING = ("ping", "-n", "-q", "-c", "1", "-w", "30")
# One static name, and no server to ask about any other.
DNSMASQ = "--no-daemon --conf-file=/dev/null --no-resolv --no-hosts --port=5353"


class LocalDns:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        stage.serve("self", 5353, program("dnsmasq"), *DNSMASQ.split(), f"--host-record={NAME},{ADDRESS}")
        for host, port in (("self", 8000), ("self", 8001), ("internet", 80)):
            stage.serve_web(host, port)

    def steps(self) -> list[Callable[[], None]]:
        return [self.redirect, self.closed_port, self.outbound, self.fragments]

    def redirect(self) -> None:
        """Ask a name server on the Internet, where none runs"""
        for server in (REMOTE, REMOTE6):
            for flag, protocol in (("-u", "UDP"), ("-t", "TCP")):
                answer = self.stage.run("laptop", DRILL, flag, f"@{server}", NAME).stdout.strip()
                check(answer == ADDRESS, f"the resolver on self answered, over {protocol}")

    def closed_port(self) -> None:
        """Try two ports on which self listens"""
        seen = self.stage.run("laptop", CURL, f"http://{INSIDE}:8000/").stdout.strip()
        check(seen == LAPTOP, "the one that the rules pass is open")
        check(
            self.stage.run("self", CURL, f"http://{INSIDE}:8001/").returncode == 0, "the other has a server"
        )
        result = self.stage.run("laptop", CURL, f"http://{INSIDE}:8001/")
        check(result.returncode == CURL_REFUSED, "but it is closed to the LAN")

    def outbound(self) -> None:
        """Connect from self"""
        seen = self.stage.run("self", CURL, f"http://{REMOTE}/").stdout.strip()
        check(seen == OUTSIDE, "it leaves with the address of wan")
        states = [state for state in self.stage.firewall.states() if state["dst"]["port"] in (80, 8000)]
        sides = sorted((state["dst"]["port"], state["direction"]) for state in states)
        check(sides == [(80, "out"), (8000, "in")], "each connection was filtered once, and has one state")

    def fragments(self) -> None:
        """Ping self with packets that need three fragments"""
        for address in (INSIDE, "2001:db8:1::1"):
            check(self.stage.run("laptop", PING, "-s", "4000", address).returncode == 0, "it answers")


if __name__ == "__main__":
    main(__doc__, "dns.conf", lambda stage: LocalDns(stage).steps())
