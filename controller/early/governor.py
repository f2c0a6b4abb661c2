"""The probability of early accept as a function of load and of blocks, and the estimate of what it misses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from p4pf.controller.early.settings import EarlySettings

LIGHT_LOAD = 0.5
RECOVERY = 0.05  # of the full probability, for each period without a block


class Draws(NamedTuple):
    """Packets that took part in the draw. Those that lost it ran the rules."""

    accepted: int = 0
    passed: int = 0
    blocked: int = 0


@dataclass
class Governor:
    settings: EarlySettings
    probability: float = 0.0
    load: float = 0.0
    missed: float = 0.0
    _trust: float = 1.0
    _unsampled: int = 0

    def step(self, packets_a_second: float, draws: Draws) -> float:
        """Take in one period's counts, and return the probability for the next."""
        # The packets that ran the rules are a fair sample of those that did not.
        self._unsampled += draws.accepted
        if sample := draws.passed + draws.blocked:
            self.missed += self._unsampled * draws.blocked / sample
            self._unsampled = 0
        self._trust = self._trust / 2 if draws.blocked else min(1.0, self._trust + RECOVERY)

        settings = self.settings
        self.load = packets_a_second / settings.capacity if settings.capacity else 0.0
        if settings.fixed is not None:
            self.probability = settings.fixed
        elif self.load < LIGHT_LOAD:
            self.probability = 0.0
        else:
            pressure = min(1.0, (self.load - LIGHT_LOAD) / (1 - LIGHT_LOAD))
            self.probability = settings.least + (settings.most - settings.least) * pressure * self._trust
        return self.probability
