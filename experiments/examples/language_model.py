"""Any text-to-text function as an agent. Put a call to your model in place of `complete`.

python experiments/examples/language_model.py
"""

from donburiko_agents import LanguageAgent
from donburiko_experiments import tournament


def complete(prompt: str) -> str:
    """Stands in for a model, so that the example needs none: it names the last legal move, and sometimes none."""
    moves = prompt.rpartition("Legal moves: ")[2].partition(".\n")[0].split(", ")
    return "I am not sure." if len(moves) == 5 else f"Let me think.\nMove: **{moves[-1].upper()}**"


if __name__ == "__main__":
    print(tournament({"model": LanguageAgent(complete, "duel"), "random": "random"}, "duel", games=100))
