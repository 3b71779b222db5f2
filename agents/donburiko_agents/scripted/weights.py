"""What `honest` and `bluffer` care about, in points. `experiments/tune_scripted.py` fits the values."""

import numpy as np

# For 2, 3 and 4 players.
TUNED = {
    # How much likelier than chance it is that others' hidden cards make a Donburiko.
    "suspicion": (1.27, 1.15, 1.09),
    # Taking a row, beside its worth.
    "donburiko": (0.79, 0.34, 1.19),
    "near_win": (1.57, 1.12, 2.22),
    "rival_card": (1.58, 0.59, 0.35),
    "runner_up": (0.8, 0.1, 0.2),
    "left_alone": (2.21, 0.55, 0.36),
    "left_to_win": (1.01, 1.87, 7.17),
    # Playing a card: what stays in hand, the row on offer to the next rival, and the row likely to be left for us.
    "play": (0.22, 0.1, 0.37),
    "card": (0.28, 0.73, 1.64),
    "last_two": (0.05, -0.27, -0.04),
    "offered": (0.13, -0.17, 0.25),
    "offered_good": (0.16, 1.0, 0.13),
    "offered_six": (7.97, 3.54, 1.64),
    "offered_forced": (0.93, 0.55, 0.59),
    "offered_last_two": (-0.13, 0.11, -0.17),
    "offered_win": (8.96, 9.21, 7.05),
    "leftover": (-0.42, 0.98, 0.54),
    "leftover_forced": (1.32, 1.09, 0.66),
    "finisher": (-0.37, 1.26, 1.21),
    "finishers": (0.22, 0.74, 0.66),
    # Hiding a card, where the edge is how far the row's worth then is from its looks.
    "secret": (0.09, -0.23, 0.13),
    "hide_card": (0.0, 0.0, 0.0),
    "hide_rival": (0.0, 0.0, 0.0),
    "stash": (-3.14, -1.52, -2.4),
    "stash_six": (4.51, 2.82, 1.29),
    "stash_edge": (0.06, -0.04, -0.32),
    "stash_safe": (0.3, 0.3, 0.3),
    "stash_tempting": (0.0, 0.0, 0.0),
    "bait": (-2.04, -2.96, -3.11),
    "bait_looks": (0.9, 0.23, 0.3),
    "bait_edge": (-0.51, 0.6, 0.64),
    "bait_tempting": (0.0, 0.0, 0.0),
}
WEIGHTS = np.dtype([(name, "f8") for name in TUNED])


def tuned_weights(players: int) -> np.ndarray:
    return np.array([tuple(values[players - 2] for values in TUNED.values())], WEIGHTS)
