"""What `honest` and `bluffer` care about, in points. `experiments/tune_scripted.py` fits the values."""

import numpy as np

# For 2, 3 and 4 players.
TUNED = {
    # How much likelier than chance it is that others' hidden cards make a Donburiko.
    "suspicion": (3.45, 3.11, 2.25),
    # Taking a row, beside its worth.
    "donburiko": (0.61, 1.33, -0.14),
    "near_win": (1.2, 1.81, 2.3),
    "rival_card": (4.61, 0.94, -0.02),
    "runner_up": (1.53, -0.23, 0.11),
    "left_alone": (0.81, 0.87, 0.71),
    "left_to_win": (1.9, 2.44, 7.21),
    # Playing a card: what stays in hand, the row on offer to the next rival, and the row likely to be left for us.
    "play": (0.19, -0.24, 0.15),
    "card": (1.07, 1.16, 1.94),
    "last_two": (0.89, -0.23, -0.02),
    "offered": (0.02, -0.17, 0.05),
    "offered_good": (-0.46, 1.44, 0.37),
    "offered_six": (14.01, 9.28, 1.55),
    "offered_forced": (1.14, 0.95, 0.11),
    "offered_last_two": (0.8, 0.08, 0.08),
    "offered_win": (12.99, 10.42, 10.11),
    "lurking_six": (3.15, 0.9, 1.06),
    "leftover": (0.41, 1.06, 0.65),
    "leftover_forced": (1.49, 1.08, 0.53),
    "finisher": (-1.16, 0.53, 0.17),
    "finishers": (0.26, 1.62, 1.11),
    # Hiding a card, where the edge is how far the row's worth then is from its looks.
    "secret": (-0.2, -0.29, 0.84),
    "hide_card": (0.76, -0.08, -0.71),
    "hide_rival": (0.54, -0.58, 0.07),
    "stash": (-3.31, -1.46, -1.56),
    "stash_six": (4.15, 0.53, 0.5),
    "stash_edge": (0.17, -0.06, -0.9),
    "stash_safe": (0.23, 0.24, 0.24),
    "stash_tempting": (0.61, 0.02, 0.33),
    "bait": (-3.45, -3.42, -5.35),
    "bait_looks": (1.05, 0.67, -0.67),
    "bait_edge": (-1.06, 0.89, 2.27),
    "bait_tempting": (-0.2, 0.11, 0.16),
}
WEIGHTS = np.dtype([(name, "f8") for name in TUNED])


def tuned_weights(players: int) -> np.ndarray:
    return np.array([tuple(values[players - 2] for values in TUNED.values())], WEIGHTS)
