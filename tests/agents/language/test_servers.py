import json
import multiprocessing
import pickle
import sys
import threading
import time
import traceback

import pytest

from donburiko_agents import LanguageAgent, load, read_transcript
from donburiko_agents.language import retries
from donburiko_env import Game, Rules
from donburiko_experiments import TournamentError, read_config, tournament
from donburiko_experiments.human.game import HumanGame
from donburiko_experiments.human.terminal import SAVED
from tests.agents.language.models import chat_server, fixed
from tests.experiments.human.web.serving import serving
from tests.helpers import donburiko

KEY = "sk-test-0123456789abcdef"
MICRO = Rules.preset("micro")


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Every test here has its base URL on this server."""
    with chat_server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("CACHE", "CONCURRENCY", "RETRIES", "TIMEOUT"):
            monkeypatch.delenv(f"DONBURIKO_LLM_{name}", raising=False)
        yield server


def ask(name):
    return load(name, MICRO).act(Game(MICRO, 0).observe(0))


def written(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(retries, "_LEAST_PAUSE", 0)


@pytest.mark.usefixtures("no_pauses")
def test_a_server_that_sometimes_answers_429_and_500_changes_no_result(server, monkeypatch, tmp_path):
    server.status = lambda number: {1: 429, 4: 500}.get(number % 7, 200)
    monkeypatch.setenv("DONBURIKO_LLM_CACHE", str(tmp_path))
    monkeypatch.setenv("DONBURIKO_LLM_RETRIES", "30")
    command = "tournament", "llm:tiny", "random", "--rules", "mini", "--games", 20, "--json"
    run, plain = donburiko(*command), LanguageAgent(fixed, "mini", model="tiny")
    expected = tournament({"llm:tiny": plain, "random": "random"}, "mini", 20).to_dict()
    assert json.loads(run.out)["bluffing"] == expected["bluffing"]
    assert json.loads(run.out)["agents"]["llm:tiny"] == expected["agents"]["llm:tiny"] | {"source": "llm:tiny"}
    assert {request["status"] for request in server.requests} == {200, 429, 500}
    server.requests.clear()
    assert (donburiko(*command).out, server.requests) == (run.out, [])


@pytest.mark.usefixtures("no_pauses")
@pytest.mark.parametrize("status", [401, 500])
def test_a_failure_names_its_cause_but_not_the_key_and_loses_no_reply(status, server, tmp_path):
    server.status, server.aside = lambda number: 200 if number < 15 else status, f"Hello, {KEY}. "
    command = "tournament", "llm:tiny", "random", "--rules", "mini", "--games", 20, "--out", tmp_path
    failed = donburiko(*command)
    assert failed.status == 1
    assert all(part in " ".join(failed.err.split()) for part in (str(status), "Bad: Bearer [key]", "127.0.0.1"))
    assert len(read_transcript(tmp_path / "replies")) == 15
    server.status = lambda number: 200
    resumed = donburiko(*command, "--resume")
    assert resumed.status == 0
    assert [request["status"] for request in server.requests].count(200) == len(read_transcript(tmp_path))
    assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    assert KEY not in f"{failed}{resumed}{written(tmp_path)}"


def test_no_traceback_or_pickle_holds_the_key(server):
    server.status, agent = lambda number: 401, load("llm:tiny", MICRO)
    with pytest.raises(TournamentError) as raised:
        tournament([agent, "random"], MICRO, 2)
    assert KEY not in "".join(traceback.format_exception(raised.value))
    assert KEY.encode() not in pickle.dumps(agent)


@pytest.mark.slow
def test_workers_share_a_cache_and_write_the_transcript(server, monkeypatch, tmp_path):
    monkeypatch.setenv("DONBURIKO_LLM_CACHE", str(tmp_path / "cache"))
    result = tournament(["llm:tiny", "random"], MICRO, 300, workers=2, out=tmp_path / "run")
    assert tournament(["llm:tiny", "random"], MICRO, 300).to_dict() == result.to_dict()
    assert read_transcript(tmp_path / "run") == read_transcript(tmp_path / "cache")
    assert len(read_transcript(tmp_path / "run")) == len(server.requests)


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("llm:tiny", {"model": "tiny"}),
        (" LLM: Org/Tiny-1.5B +honest", {"model": "Org/Tiny-1.5B"}),
        (
            "llm:qwen3:8b:Temperature = 0:max_tokens=9:history=0",
            {"model": "qwen3:8b", "temperature": 0, "max_tokens": 9},
        ),
    ],
)
def test_a_name_gives_the_model_and_its_settings(name, sent, server, tmp_path):
    (tmp_path / "run.toml").write_text(f'agents = ["{name}", "random"]\nrules = "micro"\ngames = 2')
    tournament(**read_config(tmp_path / "run.toml"))
    request = server.requests[0]
    assert {key: request[key] for key in request.keys() - {"messages", "status", "key"}} == sent
    assert ("The game so far" in request["messages"][0]["content"]) == ("history" not in name)


def test_other_settings_get_none_of_a_caches_replies(server, monkeypatch, tmp_path):
    monkeypatch.setenv("DONBURIKO_LLM_CACHE", str(tmp_path))
    for name in ("llm:tiny", "llm:tiny:temperature=0", "llm:huge", "llm:tiny:temperature=0.0"):
        ask(name)
    assert len(server.requests) == 3


def test_a_local_server_needs_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    ask("llm:tiny")
    assert len(server.requests) == 1


def test_an_empty_reply_is_a_fallback_and_no_completion_an_error(server):
    server.answer = {"choices": [{"message": {"content": None}}]}
    assert tournament(["llm:tiny", "random"], MICRO, 2).to_dict()["agents"]["llm:tiny"]["fallbacks"] == len(
        server.requests
    )
    server.answer = {"error": "out of credit"}
    with pytest.raises(ValueError, match=r"no chat completion.*out of credit"):
        ask("llm:tiny")


@pytest.mark.parametrize(
    ("name", "variables", "cause"),
    [
        ("llm:", {}, "needs a model's name"),
        ("llm:temperature=0", {}, "needs a model's name"),
        ("llm:tiny:temprature=0", {}, "did you mean 'temperature'"),
        ("llm:tiny:temperature=nan", {}, "temperature must be a number"),
        ("llm:tiny:max_tokens=1.5", {}, "max_tokens must be a whole number"),
        (f"llm:tiny:api_key={KEY}", {}, "unknown setting of a model 'api_key'"),
        ("llm:tiny+search", {}, "needs an agent's policy"),
        ("llm:tiny", {"DONBURIKO_LLM_CONCURRENCY": "many"}, "DONBURIKO_LLM_CONCURRENCY must be"),
        ("llm:tiny", {"DONBURIKO_LLM_TIMEOUT": "0"}, "DONBURIKO_LLM_TIMEOUT must be"),
    ],
)
def test_bad_names_and_variables(name, variables, cause, monkeypatch):
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(ValueError, match=cause) as raised:
        load(name, MICRO)
    assert KEY not in str(raised.value)


def test_a_base_url_without_its_scheme(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.removeprefix("http://"))
    with pytest.raises(ValueError, match="must start with http"):
        load("llm:tiny", MICRO)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "[llm] extra" in donburiko("tournament", "llm:tiny", "random").err


def test_a_factory_in_a_module_called_llm_is_still_called(server, monkeypatch, tmp_path):
    (tmp_path / "llm.py").write_text("from donburiko_agents.scripted import Greedy as make")
    monkeypatch.syspath_prepend(tmp_path)
    try:
        assert (load("llm:make", MICRO).name, type(load("llm:tiny", MICRO))) == ("greedy", LanguageAgent)
    finally:
        sys.modules.pop("llm", None)


def test_a_saved_game_does_not_reach_a_model(server, tmp_path):
    HumanGame(MICRO, 1, ["llm:org/tiny", "me"], 0).save(tmp_path / SAVED)
    assert "name its opponents again" in donburiko("play", "--resume", "--out", tmp_path).err
    assert server.requests == []


def test_a_visitor_reaches_only_a_model_that_is_offered(server, tmp_path):
    record = {"rules": "micro", "decks": ["1 2 5 4 3 -2 L"], "actions": ["down 5 a", "take a"]}

    def begin(client, opponent):
        return client.post("/api/games", json={"rules": "micro", "seat": 1, "opponents": [opponent]})

    with serving(tmp_path, ["honest", "llm:tiny"], [MICRO]) as client:
        for name in ("llm:huge", "llm:tiny:max_tokens=99999", "llm:tiny+honest"):
            assert begin(client, name).status_code == 422
        assert client.post("/api/reviews", json=record | {"agents": ["llm:tiny", "llm:huge"]}).status_code == 200
        assert server.requests == []
        server.status = lambda number: 401
        stalled = begin(client, "llm:tiny").json()
        assert stalled["stalled"] == "llm:tiny failed to move, and the server's terminal says why"
        server.status = lambda number: 200
        assert begin(client, "llm:tiny").json()["move"] == 1
    server.requests.clear()
    with serving(tmp_path, ["honest"], [MICRO]) as client:
        assert begin(client, "llm:tiny").status_code == 422
        assert client.get(f"/api/games/{stalled['id']}").status_code == 409
    assert server.requests == []


def test_games_that_begin_at_once_share_one_client(monkeypatch):
    import openai

    real, made = openai.OpenAI, []

    def slow_client(**settings):
        made.append(settings)
        time.sleep(0.2)
        return real(**settings)

    monkeypatch.setattr(openai, "OpenAI", slow_client)
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}-of-no-other-test")
    tournament(["llm:tiny", "random"], MICRO, 8)
    assert len(made) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_opens_a_connection_of_its_own(server):
    complete = load("llm:tiny", MICRO).complete
    complete("from the parent")
    child = multiprocessing.get_context("fork").Process(target=complete, args=("from the child",))
    child.start()
    child.join()
    complete("from the parent again")
    parent, forked, parent_again = server.ports
    assert (child.exitcode, parent_again) == (0, parent)
    assert forked != parent


def test_the_timeout_is_a_setting_and_by_default_an_hour(server, monkeypatch):
    assert load("llm:tiny", MICRO).complete.timeout == 3600
    monkeypatch.setenv("DONBURIKO_LLM_TIMEOUT", "0.05")
    monkeypatch.setenv("DONBURIKO_LLM_RETRIES", "0")
    given_up = threading.Event()
    server.status = lambda number: given_up.wait(60) and 200
    server.handle_error = lambda *_: None  # the client has hung up
    try:
        with pytest.raises(ValueError, match=r"DONBURIKO_LLM_TIMEOUT gives a reply 0\.05 seconds"):
            ask("llm:tiny")
    finally:
        given_up.set()
