"""GRPO on exact rewards, with a GPU. It teaches a model not to blunder; trl_sft.py also teaches it to mix.

pip install ".[trl]" && python experiments/examples/trl_grpo.py
"""

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from donburiko_agents import move_reward, text_positions

data = Dataset.from_list(text_positions("mini", 10_000, style="short"))
settings = GRPOConfig("runs/trl-grpo", max_completion_length=16, report_to="none")
GRPOTrainer("HuggingFaceTB/SmolLM2-135M-Instruct", move_reward, settings, data).train()
