import json

import numpy as np
import pytest
from typer.testing import CliRunner

from donburiko_agents import LanguageAgent, move_reward, solved_positions, text_positions
from donburiko_env import action_number, text
from donburiko_experiments import grade
from donburiko_experiments.cli import app
from tests.agents.language.models import Counting, legal_moves


def columns(lines):
    return {key: [line[key] for line in lines] for key in lines[0] if key != "prompt"}


@pytest.mark.parametrize("rules", ["mini", "duel"])
def test_a_line_has_the_solvers_figures_for_the_moves_that_its_prompt_lists(rules):
    positions = solved_positions(rules, 50, split="test")
    for index, line in enumerate(text_positions(rules, 50, split="test")):
        actions = list(map(action_number, line["moves"]))
        assert line["moves"] == legal_moves(line["prompt"][0]["content"])
        assert line["values"] == positions.action_values[index, actions].tolist()
        assert line["equilibrium"] == positions.equilibrium[index, actions].tolist()


@pytest.mark.parametrize(("rules", "style"), [("duel", "full"), ("mini", "short")])
def test_the_prompts_are_those_that_a_grade_asks(rules, style):
    model = Counting()
    count = grade(LanguageAgent(model, rules, style=style), calls=100).to_dict()["positions"]
    lines = text_positions(rules, count, split="test", style=style)
    assert {line["prompt"][0]["content"] for line in lines} <= set(model.prompts)


def test_completions_are_drawn_from_the_equilibrium_and_not_its_likeliest_moves():
    lines = text_positions("mini", 1500, split="test", style="short")
    drawn = [line["moves"].index(line["completion"][0]["content"].removeprefix("Move: ")) for line in lines]
    assert all(line["equilibrium"][move] > 0 for line, move in zip(lines, drawn, strict=True))
    chances = np.array([max(line["equilibrium"]) for line in lines])
    likeliest = sum(np.argmax(line["equilibrium"]) == move for line, move in zip(lines, drawn, strict=True))
    spread = np.sqrt(chances @ (1 - chances))
    assert abs(likeliest - chances.sum()) < 4 * spread < len(lines) - likeliest


@pytest.mark.parametrize(
    "form",
    [
        str,
        lambda reply: [{"role": "assistant", "content": reply}],
        lambda reply: [{"role": "assistant", "content": [{"type": "text", "text": reply}]}],
    ],
    ids=["text", "chat", "parts"],
)
def test_a_reward_is_the_value_of_the_move(form):
    (line,) = text_positions("mini", 1, split="test")
    lines = [line] * len(line["moves"])
    completions = [form(f"Let me see.\nMove: {move}") for move in line["moves"]]
    assert move_reward(prompts=[], completions=completions, trainer_state=None, **columns(lines)) == line["values"]


def test_no_legal_move_gets_one_less_than_the_worst():
    (line,) = text_positions("mini", 1, split="test")
    legal = f"Move: {line['moves'][0]}"
    completions = ["", None, [], "Move: fives 1", "Move: " + ", ".join(line["moves"]), "9" * 5000]
    completions += [[{"role": "assistant", "content": None}], [{"role": "user", "content": legal}]]
    rewards = move_reward(prompts=[], completions=completions, **columns([line] * len(completions)))
    assert rewards == [min(line["values"]) - 1] * len(completions)
    with pytest.raises(ValueError, match="have 8, 1 and 1"):
        move_reward(prompts=[], completions=completions, **columns([line]))


@pytest.mark.parametrize("style", text.STYLES)
def test_the_command_writes_the_lines_and_replaces_no_file(style, tmp_path):
    path = tmp_path / "data" / "test.jsonl"
    arguments = ["positions", "--split", "test", "--count", "20", "--style", style, "--out", str(path)]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    written = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
    assert written == text_positions("mini", 20, split="test", style=style)
    assert "already exists" in str(CliRunner().invoke(app, arguments).exception)
