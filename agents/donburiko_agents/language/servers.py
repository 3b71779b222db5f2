"""`llm:MODEL`: a model on any server that speaks OpenAI's chat API."""

import contextlib
import functools
import math
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from donburiko_agents.language.agent import MAX_CONCURRENCY, MAX_RETRIES, LanguageAgent
from donburiko_env.rules import Rules
from donburiko_env.utils import one_of, require, whole_number

PREFIX = "llm:"
# What changes the replies is written in the name, which results cite. What doesn't is set in the environment.
_SETTINGS: dict[str, Callable[[str], Any]] = {
    "temperature": float,
    "top_p": float,
    "max_tokens": int,
    "max_completion_tokens": int,
    "reasoning_effort": str,
    "history": int,
}
_SHORTEST_KEY = 8  # a shorter one is a local server's dummy, such as "none", which a reply may hold by chance


class ModelError(ValueError):
    """A server gave no reply, even after the retries."""


class ChatModel:
    """A text-to-text function. It holds no key, so none travels with it to a worker: each process reads its own."""

    def __init__(self, model: str, settings: dict[str, Any], retries: int) -> None:
        self.model = model
        self.settings = settings
        self.retries = retries
        self.base_url = os.environ.get("OPENAI_BASE_URL", "").strip() or None
        if self.base_url is None and not _key():
            raise ValueError(f"{PREFIX}{model} needs OPENAI_BASE_URL for a server of your own, or else OPENAI_API_KEY")
        if self.base_url is not None and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("OPENAI_BASE_URL must start with http:// or https://, as in http://localhost:8000/v1")

    def __call__(self, prompt: str) -> str:
        client = _client(self.base_url, _key() or "none", self.retries)  # the package insists on some key
        messages = [{"role": "user", "content": prompt}]
        try:
            answer = client.chat.completions.create(model=self.model, messages=messages, extra_body=self.settings)
            if not getattr(answer, "choices", None):
                raise ValueError(f"the answer is no chat completion: {answer}")
        except Exception as error:
            cause = " ".join(_without_key(f"{error} {error.__cause__ or ''}").split())[:500]
            # The exception itself is left behind, since a server's message may quote the key.
            raise ModelError(f"{client.base_url.netloc.decode()} gave no reply from {self.model}: {cause}") from None
        return _without_key(answer.choices[0].message.content or "")


def is_llm(name: str) -> bool:
    return name.strip().lower().startswith(PREFIX)


def llm(name: str, rules: Rules, seed: int | None) -> LanguageAgent:
    """The agent for a name such as `llm:qwen3:8b:temperature=0`. A model's own name may have colons and slashes."""
    model, *written = map(str.strip, re.split(r":(?=\s*[\w-]+\s*=)", name.partition(":")[2]))
    if not model or "=" in model:
        raise ValueError(f"{PREFIX} needs a model's name before any settings, as in {PREFIX}qwen3:8b:temperature=0")
    settings = dict(sorted(map(_setting, written)))
    history = settings.pop("history", None)
    require("openai", "llm")
    return LanguageAgent(
        ChatModel(model, settings, _from_environment("DONBURIKO_LLM_RETRIES", 6, 0, MAX_RETRIES)),
        rules,
        seed,
        history,
        concurrency=_from_environment("DONBURIKO_LLM_CONCURRENCY", 8, 1, MAX_CONCURRENCY),
        cache=os.environ.get("DONBURIKO_LLM_CACHE") or None,
        model=model + "".join(f":{key}={value}" for key, value in settings.items()),
        retries=0,  # the package's own know which failures pass, and how long to wait
    )


def _setting(text: str) -> tuple[str, Any]:
    key, _, typed = map(str.strip, text.partition("="))
    convert = _SETTINGS[key := one_of("setting of a model", key.lower(), _SETTINGS)]
    with contextlib.suppress(ValueError):
        value = convert(typed)
        if isinstance(value, str) or 0 <= value < math.inf:
            return key, value
    raise ValueError(f"{key} must be a {'whole ' * (convert is int)}number of 0 or more, not {typed!r}")


def _from_environment(variable: str, default: int, low: int, high: int) -> int:
    text = os.environ.get(variable, "").strip() or str(default)
    return whole_number(variable, int(text) if text.isdecimal() else text, low, high)


def _key() -> str:
    return os.environ.get("OPENAI_API_KEY", "").strip()


def _without_key(text: str) -> str:
    return text.replace(_key(), "[key]") if len(_key()) >= _SHORTEST_KEY else text


@functools.cache
def _client(base_url: str | None, key: str, retries: int) -> Any:
    return require("openai", "llm").OpenAI(base_url=base_url, api_key=key, max_retries=retries)
