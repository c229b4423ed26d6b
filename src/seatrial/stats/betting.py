"""A test that may be read after every case, without raising its false alarms."""

import numpy as np

# Small stakes suit small drops in noisy suites, and large ones large drops. The mix suits all.
_STAKES = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9])


class Bet:
    """Bets on a drop, a case at a time.

    If there is none, each bet is at best fair, so the wealth ever reaches 1/p with a chance of
    at most p (Ville's inequality).
    """

    def __init__(self) -> None:
        self._log_wealth = np.zeros(len(_STAKES))
        self.p = 1.0

    def settle(self, drop: float) -> None:
        """Settle the bet on one case, and update `p`.

        `drop` is the case's baseline score less its new one, from -1 to 1.
        """
        if drop:
            self._log_wealth += np.log1p(_STAKES * drop)
            wealth = np.exp(np.minimum(self._log_wealth, 700)).mean()
            self.p = min(self.p, 1 / max(float(wealth), 1.0))
