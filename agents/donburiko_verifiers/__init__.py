"""`TextGame` for verifiers, as the taskset `donburiko-verifiers`. That library finds only packages at the top level."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import verifiers.v1 as vf
from openai import AsyncOpenAI
from verifiers.v1.dialects.chat import message_to_wire

from donburiko_agents.language import Reply
from donburiko_agents.seats.text_game import TextGame, escaped

__all__ = ["ChatHarness", "DonburikoEnv", "DonburikoTaskset"]


class Deal(vf.TaskData):
    seed: int


class DonburikoTask(vf.Task[Deal, vf.State, vf.TaskConfig]):
    """It has no prompt, since each seat gets its own."""


class DonburikoTaskset(vf.Taskset[DonburikoTask, vf.TasksetConfig]):
    INFINITE = True

    def load(self) -> Iterator[DonburikoTask]:
        return (DonburikoTask(Deal(seed=seed), self.config.task) for seed in itertools.count())


class ChatHarness(vf.Harness[vf.HarnessConfig]):
    """One call of the model a turn, with no tools. The built-in `null` harness would start a program for each."""

    APPENDS_SYSTEM_PROMPT = True
    SUPPORTS_RESUME = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self, ctx: Any, trace: Any, runtime: Any, endpoint: str, secret: str, mcp_urls: Any, data: Any
    ) -> vf.ProgramResult:
        system, chat = self.resolve_prompt(data)
        messages: list[Any] = [{"role": "system", "content": system}] if system else []
        messages += map(message_to_wire, chat)
        for message in messages:
            if message["role"] == "assistant":
                message["content"] = escaped(message["content"] or "")
                message.pop("tool_calls", None)  # nothing answers them
        async with AsyncOpenAI(base_url=endpoint, api_key=secret, timeout=None) as client:
            await client.chat.completions.create(model=ctx.model, messages=messages)
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")


class DonburikoConfig(vf.EnvConfig):
    """`player` is the model, in every seat that no opponent has. The rest is as for `TextGame`."""

    player: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    rules: str | dict[str, Any] | None = None
    opponents: list[str] = []  # noqa: RUF012 - pydantic copies it
    seat: int | None = None
    style: str = "full"
    on_illegal: str = "forfeit"
    reward: str = "win"


class DonburikoEnv(vf.Env[DonburikoConfig]):
    """An episode is a game, with a trace for each of the model's seats."""

    def __init__(self, config: DonburikoConfig) -> None:
        super().__init__(config)
        settings = config.model_dump(include={"rules", "opponents", "seat", "style", "on_illegal", "reward"})
        game = TextGame(**settings)
        self._settings = settings | {"rules": game.rules, "opponents": game.opponents}

    async def run(self, task: DonburikoTask, agents: vf.Agents) -> None:
        game = TextGame(seed=task.data.seed, **self._settings)
        async with contextlib.AsyncExitStack() as stack:
            chats = {seat: await stack.enter_async_context(agents.player.interaction(task)) for seat in game.seats}
            while not game.is_over:
                chat = chats[game.current_player]
                segment = await chat.turn(game.messages()[-1]["content"])
                if not segment.terminated:
                    game.step(Reply(segment.last_reply, finish_reason=chat.trace.calls[-1].finish_reason))
                elif chat.trace.errors:
                    return  # the server failed, which is no move of the model's: the episode has no rewards
                else:
                    game.step(None)  # it has used up its turns or tokens
            for seat, chat in chats.items():
                chat.trace.record_reward("game", game.rewards[seat])
                chat.trace.record_metrics({"fallbacks": game.fallbacks[seat], "forfeits": game.forfeits[seat]})
                chat.trace.info.update(seat=seat, points=game.points)
