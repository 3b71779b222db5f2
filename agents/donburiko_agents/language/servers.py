"""`llm:MODEL`: a model on any server that speaks OpenAI's chat API."""

import contextlib
import functools
import hashlib
import json
import math
import os
import re
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from donburiko_agents.language.agent import MAX_CONCURRENCY, MAX_RETRIES, LanguageAgent
from donburiko_agents.language.replies import Reply, text_in
from donburiko_agents.language.retries import ModelError, retry_after
from donburiko_env.rules import Rules
from donburiko_env.utils import one_of, require, whole_number
from donburiko_env.utils.textfiles import MAX_SETTINGS_BYTES, parse_json, read_text

PREFIX = "llm:"
# What changes the replies is written in the name, which results cite. What doesn't is set in the environment.
_SETTINGS: dict[str, Callable[[str], Any]] = {
    "temperature": float,
    "top_p": float,
    "max_tokens": int,
    "max_completion_tokens": int,
    "reasoning_effort": str,
    "history": int,
    "reask": int,
    "style": str,
    "system": str,
    "extra": str,
}
_OUR_FIELDS = {"model", "messages", "stream"}
_RETRIES = 6
_TIMEOUT = 3600.0  # seconds for a reply, which a reasoning model on a small machine can need
_CONNECT_TIMEOUT = 5.0
_PASSING = {408, 409, 429}  # and every status from 500
_CLIENT_LOCKS: dict[int, threading.Lock] = {}  # by process. Or each thread would make a client, which is slow.
_SHORTEST_KEY = 8  # a shorter one is a local server's dummy, such as "none", which a reply may hold by chance


class ChatModel:
    """A text-to-text function. It holds no key, so none travels with it to a worker: each process reads its own."""

    def __init__(self, model: str, settings: dict[str, Any], system: str = "") -> None:
        self.model = model
        self.settings = settings
        self.system = system
        self.retries = _from_environment("DONBURIKO_LLM_RETRIES", 0, MAX_RETRIES)
        self.timeout = _timeout()
        self.base_url = os.environ.get("OPENAI_BASE_URL", "").strip() or None
        if self.base_url is None and not _key():
            raise ValueError(f"{PREFIX}{model} needs OPENAI_BASE_URL for a server of your own, or else OPENAI_API_KEY")
        if self.base_url is not None and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("OPENAI_BASE_URL must start with http:// or https://, as in http://localhost:8000/v1")

    def __call__(self, prompt: str) -> Reply:
        process = os.getpid()
        with _CLIENT_LOCKS.setdefault(process, threading.Lock()):
            client = _client(process, self.base_url, _key() or "none", self.timeout)  # the package insists on some key
        messages = [{"role": "system", "content": self.system}] if self.system else []
        messages.append({"role": "user", "content": prompt})
        try:
            answer = client.chat.completions.create(model=self.model, messages=messages, extra_body=self.settings)
            return _reply_in(answer)
        except Exception as error:
            # The exception itself is left behind, since a server's message may quote the key.
            raise self._failure(error, client.base_url.netloc.decode()) from None

    def _failure(self, error: Any, server: str) -> ModelError:
        openai = require("openai", "llm")
        cause = " ".join(_without_key(f"{error} {error.__cause__ or ''}").split())[:500]
        message = f"{server} gave no reply from {self.model}: {cause}"
        if isinstance(error, openai.APITimeoutError):
            message += f" (DONBURIKO_LLM_TIMEOUT gives a reply {self.timeout:g} seconds)"
        if not isinstance(error, openai.APIConnectionError | openai.APIStatusError):
            return ModelError(message)
        status = getattr(error, "status_code", 500)
        if (status < 500 and status not in _PASSING) or error.code == "insufficient_quota":
            return ModelError(message)
        usual = MAX_RETRIES if status == 429 else _RETRIES
        asked = retry_after(error.response.headers) if isinstance(error, openai.APIStatusError) else None
        return ModelError(message, usual if self.retries is None else self.retries, asked)


def _reply_in(answer: Any) -> Reply:
    """Servers differ: the content may be text, a list of parts, or null beside reasoning or a refusal."""
    if not getattr(answer, "choices", None):
        raise ValueError(f"the answer is no chat completion: {answer}")
    choice = answer.to_dict(warnings=False)["choices"][0]
    message = choice.get("message")
    if not isinstance(message, dict) or choice.get("error"):
        raise ValueError(f"the answer is no chat completion: {choice}")
    content = message.get("content")
    thoughts = [
        message.get("reasoning_content") or message.get("reasoning"),
        text_in(content, ("thinking", "reasoning")),
    ]
    return Reply(
        _without_key(text_in(content)),
        finish_reason=choice.get("finish_reason"),
        reasoning=_without_key("".join(str(thought) for thought in thoughts if thought)),
        refusal=_without_key(str(message.get("refusal") or text_in(content, ("refusal",)))),
    )


def is_llm(name: str) -> bool:
    return name.strip().lower().startswith(PREFIX)


def llm(name: str, rules: Rules, seed: int | None) -> LanguageAgent:
    """The agent for a name such as `llm:qwen3:8b:temperature=0`. A model's own name may have colons and slashes."""
    model, *written = map(str.strip, re.split(r":(?=\s*[\w-]+\s*=)", name.partition(":")[2]))
    if not model or "=" in model:
        raise ValueError(f"{PREFIX} needs a model's name before any settings, as in {PREFIX}qwen3:8b:temperature=0")
    settings = dict(sorted(map(_setting, written)))
    history = settings.pop("history", None)
    reask = settings.pop("reask", 0)
    style = settings.pop("style", "full")
    system = _written_out(settings.pop("system", ""))
    extra = _extra_fields(settings.pop("extra", "{}"))
    cited = model + "".join(f":{key}={value}" for key, value in settings.items())
    if system or extra:  # by their contents, which a file's name doesn't pin down
        cited += ":" + hashlib.sha256(json.dumps([system, extra], sort_keys=True).encode()).hexdigest()[:12]
    require("openai", "llm")
    return LanguageAgent(
        ChatModel(model, extra | settings, system),
        rules,
        seed,
        history,
        concurrency=_from_environment("DONBURIKO_LLM_CONCURRENCY", 1, MAX_CONCURRENCY) or 8,
        cache=os.environ.get("DONBURIKO_LLM_CACHE") or None,
        model=cited,
        reask=reask,
        style=style,
    )


def _written_out(text: str) -> str:
    """The text itself, or for `@FILE` that file's."""
    return read_text(text[1:], MAX_SETTINGS_BYTES).strip() if text.startswith("@") else text


def _extra_fields(text: str) -> dict[str, Any]:
    wanted = 'extra must be a JSON object such as {"top_k": 20}, or @FILE'
    text = _written_out(text)
    try:
        fields = parse_json(text)
    except ValueError as error:
        raise ValueError(f"{wanted}: {error}") from None
    if not isinstance(fields, dict):
        raise ValueError(wanted)
    if taken := sorted(_OUR_FIELDS & fields.keys()):
        raise ValueError(f"extra can't set the request's {taken[0]!r}")
    return fields


def _setting(text: str) -> tuple[str, Any]:
    key, _, typed = map(str.strip, text.partition("="))
    convert = _SETTINGS[key := one_of("setting of a model", key.lower(), _SETTINGS)]
    with contextlib.suppress(ValueError):
        value = convert(typed)
        if isinstance(value, str) or 0 <= value < math.inf:
            return key, value
    kind = "whole number" if convert is int else "number"
    raise ValueError(f"{key} must be a {kind} of 0 or more, not {typed!r}")


def _from_environment(variable: str, low: int, high: int) -> int | None:
    text = os.environ.get(variable, "").strip()
    return whole_number(variable, int(text) if text.isdecimal() else text, low, high) if text else None


def _timeout() -> float:
    text = os.environ.get("DONBURIKO_LLM_TIMEOUT", "").strip()
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(text or _TIMEOUT)) <= 1e6:
            return seconds
    raise ValueError(f"DONBURIKO_LLM_TIMEOUT must be a number of seconds, above 0 and up to a million, not {text!r}")


def _key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()


def _without_key(text: str) -> str:
    return text.replace(_key(), "[key]") if len(_key()) >= _SHORTEST_KEY else text


@functools.cache
def _client(_process: int, base_url: str | None, key: str, timeout: float) -> Any:
    """One for each process: a fork that shared its parent's connections would read the replies to other prompts."""
    openai = require("openai", "llm")
    limits = openai.Timeout(timeout, connect=_CONNECT_TIMEOUT)
    # The package's own retries would give up on a quota within half a minute.
    return openai.OpenAI(base_url=base_url, api_key=key, timeout=limits, max_retries=0)
