import json
import re
from pathlib import Path

import pytest

from donburiko_env import GameRecord
from donburiko_experiments import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = (re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL) for page in PAGES)
    return [
        pytest.param(code, id=f"{page.stem}-{number}", marks=[pytest.mark.slow] * ("open_spiel" in code))
        for page, codes in zip(PAGES, found, strict=True)
        for number, code in enumerate(codes)
    ]


@pytest.mark.parametrize("code", blocks("python"))
def test_the_code_in_the_docs_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})


@pytest.mark.parametrize("line", blocks("json"))
def test_the_records_in_the_docs_replay(line):
    assert GameRecord.from_dict(json.loads(line)).replay().is_over


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / target if target else page).read_text(encoding="utf-8")
        headings = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"#+ (.*)", text)}
        assert not heading or heading in headings


def test_each_committed_tournament_has_the_result_of_its_config():
    for path in (ROOT / "experiments" / "configs").glob("*.toml"):
        result = json.loads((ROOT / "experiments" / "results" / f"{path.stem}.json").read_text())
        if result["format"] == "tournament_result":
            config = read_config(path)
            assert (list(config["agents"]), config["rules"].to_dict()) == (list(result["agents"]), result["rules"])
            assert (config["games"], config["seed"]) == (result["games"], result["seed"])
