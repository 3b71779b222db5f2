"""What `honest` and `bluffer` care about, in points. `experiments/scripts/tune_scripted.py` fits the values."""

import numpy as np

# For 2, 3 and 4 players.
TUNED = {
    # How much likelier than chance it is that others' hidden cards make a Donburiko.
    "suspicion": (5.45, 3.11, 2.25),
    # Taking a row, beside its value.
    "donburiko": (1.57, 1.33, -0.14),
    "near_win": (1.22, 1.81, 2.3),
    "rival_card": (3.64, 0.94, -0.02),
    "runner_up": (0.65, -0.23, 0.11),
    "left_alone": (0.48, 0.87, 0.71),
    "left_to_win": (1.21, 2.44, 7.21),
    # Playing a card: what stays in hand, the row on offer to the next rival, and the row likely to be left for us.
    "play": (-0.69, -0.24, 0.15),
    "card": (1.62, 1.16, 1.94),
    "last_two": (0.53, -0.23, -0.02),
    "offered": (0.03, -0.17, 0.05),
    "offered_good": (-0.13, 1.44, 0.37),
    "offered_six": (18.67, 9.28, 1.55),
    "offered_forced": (1.45, 0.95, 0.11),
    "offered_last_two": (0.14, 0.08, 0.08),
    "offered_win": (10.3, 10.42, 10.11),
    "lurking_six": (5.69, 0.9, 1.06),
    "leftover": (0.3, 1.06, 0.65),
    "leftover_forced": (1.89, 1.08, 0.53),
    "finisher": (-0.94, 0.53, 0.17),
    "finishers": (0.44, 1.62, 1.11),
    # Hiding a card, where the edge is how far the row's value then is from its looks.
    "secret": (0.11, -0.29, 0.84),
    "hide_card": (0.88, -0.08, -0.71),
    "hide_rival": (-0.1, -0.58, 0.07),
    "stash": (-5.47, -1.46, -1.56),
    "stash_six": (1.24, 0.53, 0.5),
    "stash_edge": (-0.71, -0.06, -0.9),
    "stash_safe": (-0.14, 0.24, 0.24),
    "stash_tempting": (-0.06, 0.02, 0.33),
    "bait": (-3.7, -3.42, -5.35),
    "bait_looks": (1.09, 0.67, -0.67),
    "bait_edge": (-1.38, 0.89, 2.27),
    "bait_tempting": (-0.28, 0.11, 0.16),
}
WEIGHTS = np.dtype([(name, "f8") for name in TUNED])


def tuned_weights(players: int) -> np.ndarray:
    return np.array([tuple(values[players - 2] for values in TUNED.values())], WEIGHTS)
