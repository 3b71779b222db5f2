"""The examples for TRL. Where the weights don't matter, a tiny network with the model's tokenizer stands in."""

import functools
import math
import runpy
import sys

import datasets
import pytest
import torch
import transformers
import trl
from typer.testing import CliRunner

import donburiko_agents
from donburiko_agents import text_positions
from donburiko_experiments.cli import app
from tests.test_examples import EXAMPLES

pytestmark = pytest.mark.language
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("tiny"))
    sizes = {"hidden_size": 16, "head_dim": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    config = transformers.AutoConfig.from_pretrained(MODEL, num_attention_heads=1, num_key_value_heads=1, **sizes)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(MODEL).save_pretrained(folder)
    return folder


@pytest.fixture
def fine_tune(monkeypatch, tmp_path):
    def fine_tune(*arguments):
        monkeypatch.setattr(sys, "argv", ["trl_sft.py", "--steps", "2", "--out", str(tmp_path), *arguments])
        return runpy.run_path(str(EXAMPLES / "trl_sft.py"), run_name="__main__")

    return fine_tune


def test_two_steps_change_only_the_last_layers_of_the_real_model(fine_tune, tmp_path):
    fine_tune("--calls", "0", "--layers", "2")
    paths = MODEL, tmp_path / "checkpoint-2"
    before, after = (transformers.AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32) for path in paths)
    pairs = zip(before.model.layers, after.model.layers, strict=True)
    changed = [not torch.equal(one.mlp.up_proj.weight, other.mlp.up_proj.weight) for one, other in pairs]
    assert changed == [False] * 28 + [True] * 2


def test_the_example_grades_before_and_after_and_its_loss_is_the_models_own(fine_tune, tiny):
    names = fine_tune("--model", tiny, "--calls", "100")
    assert names["before"].to_dict()["calls"] == names["after"].to_dict()["calls"] == 100
    tokens = torch.arange(100, 116).reshape(2, 8)
    inputs = {"input_ids": tokens, "labels": tokens.where(tokens % 5 > 2, -100)}
    model = names["chat"].model
    assert names["Trainer"].compute_loss(None, model, dict(inputs)).item() == pytest.approx(model(**inputs).loss.item())


def test_grpo_takes_the_written_positions_and_their_reward(tiny, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["positions", "--count", "1", "--style", "short", "--out", "a.jsonl"]).exit_code == 0
    (line,) = datasets.load_dataset("json", data_files="a.jsonl", cache_dir="cache")["train"]
    assert line["prompt"] == text_positions("mini", 1, style="short")[0]["prompt"]
    trainers = []
    grpo = trl.GRPOTrainer
    monkeypatch.setattr(donburiko_agents, "text_positions", lambda *_, **__: [line])
    monkeypatch.setattr(trl, "GRPOConfig", functools.partial(trl.GRPOConfig, max_steps=1, bf16=False))
    monkeypatch.setattr(trl, "GRPOTrainer", lambda _, *others: trainers.append(grpo(tiny, *others)) or trainers[0])
    runpy.run_path(str(EXAMPLES / "trl_grpo.py"))
    reward = trainers[0].state.log_history[-1]["rewards/move_reward/mean"]
    assert math.isclose(reward, min(line["values"]) - 1, abs_tol=1e-5)  # random tokens name no move


def test_the_short_prompt_has_a_quarter_of_the_tokens():
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    def tokens(rules, style):
        lines = text_positions(rules, 200, split="test", style=style)
        return sum(len(tokenizer.encode(line["prompt"][0]["content"])) for line in lines)

    assert all(tokens(rules, "short") <= 0.25 * tokens(rules, "full") for rules in ("mini", "duel"))
