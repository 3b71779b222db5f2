"""Wilson's interval, which training curves and tournaments share."""

import numpy as np


def wilson(share: float, z2_over_n: float) -> list[float]:
    """`z2_over_n` is z² / n: the squared quantile divided by the number of trials."""
    half = np.sqrt(z2_over_n * share * (1 - share) + z2_over_n**2 / 4)
    return [float(np.clip((share + z2_over_n / 2 + sign * half) / (1 + z2_over_n), 0, 1)) for sign in (-1, 1)]
