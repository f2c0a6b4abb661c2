"""Random `ether` rules and frames, drawn from so few values that they meet."""

from ipaddress import ip_address

from p4pf.compiler.evaluator.ether import Frame
from rules_support.generator import HOSTS, TABLES, TAGS, Generator

MACS = (
    "02:00:00:00:01:02",
    "02:00:00:00:01:03",
    "02:00:00:00:03:02",
    "ff:ff:ff:ff:ff:ff",
    "01:00:5e:00:00:01",
)
TYPES = {0x0800: 4, 0x86DD: 6, 0x0806: 0, 0x0801: 0}


class EtherGenerator(Generator):
    def _mac(self):
        mask = self._some(0.3, "/24", "/40", "/47", "/0", "&01:00:00:00:00:00", "&00:00:00:00:02:01")
        return f"{self._some(0.25, '! ')}{self.rng.choice(MACS)}{mask}"

    def _l3(self, family):
        choices = [f"<{self.rng.choice(TABLES)}>", "(inside:network)", *[self.prefix(family)] * 3]
        return f"{self._some(0.3, '! ')}{self.rng.choice(choices)}"

    def _head(self, chance):
        family = self.rng.choice((4, 4, 6))
        types = ("0x0800" if family == 4 else "0x86dd", "0x0806", "{ 2049 0x0806 }")
        return [
            self._some(0.4, "in", "out"),
            self._some(0.2, "quick"),
            self._some(chance, f"on {self._interface()}"),
            self._some(chance, f"proto {self.rng.choice(types)}"),
            self._some(1.5 * chance, f"from {self._mac()}", f"from {{ {self._mac()} {self._mac()} }}"),
            self._some(chance, f"to {self._mac()}"),
            self._some(
                chance,
                f"l3 from {self._l3(family)}",
                f"l3 to {self._l3(family)}",
                f"l3 from {self._l3(family)} to {self.prefix(family)}",
            ),
        ]

    def lines(self, count, depth=0):
        lines = []
        for _ in range(count):
            if depth < 2 and self.rng.random() < 0.15:
                body = self.lines(self.rng.randint(1, 3), depth + 1)
                lines += [" ".join(["ether anchor", *self._head(0.12), "{"]), body, "}"]
                continue
            words = ["ether", self.rng.choice(("pass", "pass", "block")), *self._head(0.25)]
            words.append(self._some(0.4, f"tag {self.rng.choice(TAGS)}"))
            words.append(self._some(0.3, f"{self._some(0.4, '! ')}tagged {self.rng.choice(TAGS)}"))
            lines.append(" ".join([*words, self._some(0.15, "queue q1", "queue q2")]))
        return "\n".join(lines)

    def ruleset(self, count):
        """It calls the anchors below `w`."""
        call = " ".join(['ether anchor "w/*"', *self._head(0.1)])
        return "\n".join(
            [*map(self.table, TABLES), self.lines(count // 2), call, self.lines(count - count // 2)]
        )

    def frame(self, configuration, direction):
        choice = self.rng.choice
        number = choice((0x0800, *TYPES))
        macs = (int(choice(MACS).replace(":", ""), 16) for _ in range(2))
        ends = [int(ip_address(choice(HOSTS[TYPES[number]]))) if TYPES[number] else 0 for _ in range(2)]
        tag = self._some(0.6 * (direction.value == "out"), *TAGS, "OTHER")
        return Frame(*macs, number, TYPES[number], *ends, configuration.registry.tag_id(tag) if tag else 0)
