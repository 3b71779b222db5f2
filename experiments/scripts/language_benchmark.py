"""Benchmarks a small language model, untrained, and stores its result for the leaderboard. It needs the [trl] extra.

python experiments/scripts/language_benchmark.py

It gets the default prompt. Its reply is begun for it with "Move:", and it goes on with its likeliest tokens.
"""

import functools
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from donburiko_agents import LanguageAgent
from donburiko_agents.language import Reply
from donburiko_experiments import benchmark

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORED = Path(__file__).parents[1] / "results" / "benchmark" / "smollm2.json"
CALLS = 240
NEW_TOKENS = 4  # room for one move
BEGUN = "Move:"


class Model:
    """A text-to-text function. It reads only the tokens after those that a prompt shares with the last one."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.network = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
        self.cache = DynamicCache()
        self.last: list[int] = []

    def __call__(self, prompt: str) -> Reply:
        messages = [{"role": "user", "content": prompt}]
        text = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        inputs = self.tokenizer(text + BEGUN, return_tensors="pt")
        tokens = inputs.input_ids[0].tolist()
        differing = (place for place, token in enumerate(self.last) if token != tokens[place])
        shared = next(differing, max(len(self.last) - 1, 0))
        if self.last:
            self.cache.crop(shared - self.cache.get_seq_length())
        self.last = tokens
        output = self.network.generate(**inputs, cache=self.cache, max_new_tokens=NEW_TOKENS)
        new = output[0, len(tokens) :]
        reason = "stop" if new[-1] == self.tokenizer.eos_token_id else "length"
        return Reply(BEGUN + self.tokenizer.decode(new, skip_special_tokens=True), finish_reason=reason)


if __name__ == "__main__":
    name = f"{MODEL}, greedy, {NEW_TOKENS} tokens after {BEGUN!r}"
    agent = LanguageAgent(functools.cache(Model()), "mini", model=name)
    out = Path("runs", "benchmark-smollm2")
    about = {"name": "SmolLM2-135M-Instruct", "cost": f"untrained; its reply is begun with {BEGUN!r}"}
    result = benchmark(agent, ["mini"], calls=CALLS, out=out, resume=out.exists(), **about)
    STORED.write_text(result.to_json(), encoding="utf-8")
    print(result)
