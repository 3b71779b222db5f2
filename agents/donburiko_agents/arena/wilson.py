"""Wilson's interval, which training curves and tournaments share."""

import numpy as np


def wilson(share: float, pull: float) -> list[float]:
    """`pull` is the squared quantile divided by the number of trials."""
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return [float(np.clip((share + pull / 2 + sign * half) / (1 + pull), 0, 1)) for sign in (-1, 1)]
