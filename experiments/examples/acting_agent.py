"""An agent with only `act`, which reads the decoded observation and answers in text.

python experiments/examples/acting_agent.py
"""

import numpy as np

from donburiko_env import action_text, decode
from donburiko_env.agent import Observation
from donburiko_experiments import tournament


class SixSpotter:
    """Takes a row whose plain acorns show 6, and otherwise makes the first legal move."""

    def act(self, observation: Observation) -> str:
        moves = [action_text(action) for action in np.flatnonzero(observation["action_mask"])]
        for row in decode(observation).rows:
            labels = [card.label or "?" for card in row.cards]
            if f"take {row.name}" in moves and all(map(str.isdigit, labels)) and sum(map(int, labels)) == 6:
                return f"take {row.name}"
        return moves[0]


if __name__ == "__main__":
    print(tournament({"six spotter": SixSpotter(), "random": "random"}, "duel", games=200))
