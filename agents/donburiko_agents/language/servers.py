"""`llm:MODEL`: a model on any server that speaks OpenAI's chat API."""

import contextlib
import functools
import hashlib
import itertools
import json
import math
import os
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from donburiko_agents.language.agent import MAX_CONCURRENCY, MAX_RETRIES, LanguageAgent
from donburiko_agents.language.replies import Reply
from donburiko_agents.language.waiting import backoff, retry_after, wait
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
    "system": str,
    "extra": str,
}
_OUR_FIELDS = {"model", "messages", "stream"}
_RETRIES = 6
_FIRST_PAUSE = 0.5  # seconds
_LONGEST_WAIT = 24 * 3600  # seconds, after which a quota by the day is new
_LONG_WAIT = 30  # seconds, from which the user is told why nothing moves
_PASSING = {408, 409, 429}  # and every status from 500
_CLIENT_LOCK = threading.Lock()  # or each thread would make a client of its own, which is slow
_SHORTEST_KEY = 8  # a shorter one is a local server's dummy, such as "none", which a reply may hold by chance


class ModelError(ValueError):
    """A server gave no reply, even after the retries."""


class ChatModel:
    """A text-to-text function. It holds no key, so none travels with it to a worker: each process reads its own."""

    def __init__(self, model: str, settings: dict[str, Any], retries: int | None, system: str = "") -> None:
        self.model = model
        self.settings = settings
        self.retries = retries
        self.system = system
        self.base_url = os.environ.get("OPENAI_BASE_URL", "").strip() or None
        if self.base_url is None and not _key():
            raise ValueError(f"{PREFIX}{model} needs OPENAI_BASE_URL for a server of your own, or else OPENAI_API_KEY")
        if self.base_url is not None and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("OPENAI_BASE_URL must start with http:// or https://, as in http://localhost:8000/v1")

    def __call__(self, prompt: str) -> Reply:
        with _CLIENT_LOCK:
            client = _client(self.base_url, _key() or "none")  # the package insists on some key
        messages = [{"role": "system", "content": self.system}] if self.system else []
        messages.append({"role": "user", "content": prompt})
        try:
            return _reply_in(self._request(client, messages))
        except Exception as error:
            cause = " ".join(_without_key(f"{error} {error.__cause__ or ''}").split())[:500]
            # The exception itself is left behind, since a server's message may quote the key.
            raise ModelError(f"{client.base_url.netloc.decode()} gave no reply from {self.model}: {cause}") from None

    def _request(self, client: Any, messages: list[dict[str, str]]) -> Any:
        """The package's own retries would give up on a quota within half a minute."""
        openai = require("openai", "llm")
        tries = {"quota": itertools.count(), "fault": itertools.count()}
        while True:
            try:
                return client.chat.completions.create(model=self.model, messages=messages, extra_body=self.settings)
            except (openai.APIConnectionError, openai.APIStatusError) as error:
                status = getattr(error, "status_code", 500)
                tried = next(tries["quota" if status == 429 else "fault"])
                allowed = MAX_RETRIES if status == 429 else _RETRIES
                may_pass = (status in _PASSING or status >= 500) and error.code != "insufficient_quota"
                if not may_pass or tried >= (allowed if self.retries is None else self.retries):
                    raise
                asked = retry_after(error.response.headers) if hasattr(error, "response") else None
                pause = backoff(_FIRST_PAUSE, tried) if asked is None else asked
                if pause > _LONGEST_WAIT:
                    raise ValueError(f"it asks for a wait of {pause / 3600:,.0f} hours.") from error
                if pause >= _LONG_WAIT:
                    minutes = math.ceil(pause / 60)
                    warnings.warn(
                        f"{self.model} answered {status}, so it is asked again in {minutes} min", stacklevel=1
                    )
                if not wait(pause):
                    raise


def _reply_in(answer: Any) -> Reply:
    """Servers differ: the content may be text, a list of parts, or null beside reasoning or a refusal."""
    if not getattr(answer, "choices", None):
        raise ValueError(f"the answer is no chat completion: {answer}")
    choice = answer.to_dict(warnings=False)["choices"][0]
    message = choice.get("message")
    if not isinstance(message, dict) or choice.get("error"):
        raise ValueError(f"the answer is no chat completion: {choice}")
    content = message.get("content")
    thoughts = [message.get("reasoning_content") or message.get("reasoning"), _text(content, "thinking", "reasoning")]
    return Reply(
        _without_key(content if isinstance(content, str) else _text(content, "text", "output_text")),
        finish_reason=choice.get("finish_reason"),
        reasoning=_without_key("".join(str(thought) for thought in thoughts if thought)),
        refusal=_without_key(str(message.get("refusal") or _text(content, "refusal"))),
    )


def _text(content: Any, *kinds: str) -> str:
    """That of the parts of these kinds."""
    texts = []
    for part in content if isinstance(content, list) else [content] if isinstance(content, dict) else []:
        if isinstance(part, str):
            part = {"text": part}
        kind = part.get("type", "text")
        inner = part.get(kind) or part.get("text")
        if kind in kinds:
            texts.append(inner if isinstance(inner, str) else _text(inner, "text"))
    return "".join(texts)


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
    system = _written_out(settings.pop("system", ""))
    extra = _extra_fields(settings.pop("extra", "{}"))
    cited = model + "".join(f":{key}={value}" for key, value in settings.items())
    if system or extra:  # by their contents, which a file's name doesn't pin down
        cited += ":" + hashlib.sha256(json.dumps([system, extra], sort_keys=True).encode()).hexdigest()[:12]
    require("openai", "llm")
    return LanguageAgent(
        ChatModel(model, extra | settings, _from_environment("DONBURIKO_LLM_RETRIES", 0, MAX_RETRIES), system),
        rules,
        seed,
        history,
        concurrency=_from_environment("DONBURIKO_LLM_CONCURRENCY", 1, MAX_CONCURRENCY) or 8,
        cache=os.environ.get("DONBURIKO_LLM_CACHE") or None,
        model=cited,
        retries=0,  # the chat model's own know which failures pass, and how long to wait
        reask=reask,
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


def _key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()


def _without_key(text: str) -> str:
    return text.replace(_key(), "[key]") if len(_key()) >= _SHORTEST_KEY else text


@functools.cache
def _client(base_url: str | None, key: str) -> Any:
    return require("openai", "llm").OpenAI(base_url=base_url, api_key=key, max_retries=0)
