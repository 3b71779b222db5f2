"""Fine-tune a small language model on moves drawn from the equilibrium, and grade it before and after.

pip install ".[trl]" && python experiments/examples/trl_sft.py

The sizes suit one core. With a GPU, name a larger --model, train all its --layers, and take thousands of --steps.
"""

import argparse
import functools

import torch
from datasets import Dataset
from transformers import pipeline
from trl import SFTConfig, SFTTrainer

from donburiko_agents import LanguageAgent, text_positions
from donburiko_experiments import grade

RULES, STYLE, BATCH = "mini", "short", 4
SYSTEM = [{"role": "system", "content": "Play Donburiko."}]  # the model's own is longer


class Trainer(SFTTrainer):
    def compute_loss(self, model, inputs, **_):
        """On a CPU, TRL would also work out logits for the prompt's tokens. A GPU needs no such change."""
        labels = inputs.pop("labels")[:, 1:]
        kept = (labels >= 0).any(dim=0).nonzero()[:, 0]
        return torch.nn.functional.cross_entropy(model(**inputs, logits_to_keep=kept).logits.mT, labels[:, kept])


def graded(chat, calls):
    """By its likeliest replies. To see whether it has learnt to mix, sample them, and drop the cache."""

    @functools.cache
    def complete(prompt):
        messages = [*SYSTEM, {"role": "user", "content": prompt}]
        return chat(messages, max_new_tokens=8, do_sample=False, return_full_text=False)[0]["generated_text"]

    chat.model.eval()
    result = grade(LanguageAgent(complete, RULES, style=STYLE), calls=calls)
    print(result, flush=True)
    return result


def train(chat, steps, layers, out):
    lines = text_positions(RULES, steps * BATCH, split="train", style=STYLE)
    data = Dataset.from_list([{"prompt": SYSTEM + line["prompt"], "completion": line["completion"]} for line in lines])
    chat.model.requires_grad_(False)
    chat.model.base_model.layers[-layers:].requires_grad_(True)
    settings = SFTConfig(
        out,
        max_steps=steps,
        per_device_train_batch_size=BATCH,
        learning_rate=3e-4,
        warmup_steps=steps // 20,
        bf16=torch.cuda.is_available(),
        activation_checkpointing=False,
        report_to="none",
        save_only_model=True,
    )
    Trainer(chat.model, settings, train_dataset=data, processing_class=chat.tokenizer).train()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--steps", type=int, default=160)
    parser.add_argument("--layers", type=int, default=10, help="how many of the last layers are trained")
    parser.add_argument("--calls", type=int, default=200, help="for each grade; 0 for none")
    parser.add_argument("--out", default="runs/trl-sft")
    options = parser.parse_args()
    chat = pipeline("text-generation", options.model, dtype=torch.float32)
    before = graded(chat, options.calls) if options.calls else None
    train(chat, options.steps, options.layers, options.out)
    if before:
        after = graded(chat, options.calls)
        print(after.minus(before), after.minus(grade("random", RULES, options.calls)), sep="\n")
