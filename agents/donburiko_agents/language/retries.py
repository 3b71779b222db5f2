"""Asking a model again after a failure."""

import contextlib
import email.utils
import math
import random
import time
import warnings
from collections import Counter
from collections.abc import Callable, Mapping

from donburiko_agents.language.turns import STOPPING

# In seconds.
_LEAST_PAUSE = 0.5
_LONGEST_PAUSE = 60.0  # after which a quota by the minute is new
_LONGEST_WAIT = 24 * 3600  # after which a quota by the day is new
_LONG_WAIT = 30  # from which the user is told why nothing moves
_JITTER = random.SystemRandom()  # with no seed, so that no two workers come back in step


class ModelError(ValueError):
    """A server gave no reply. It may be asked again `retries` times, after the `seconds` that it asked for, if any."""

    def __init__(self, message: str, retries: int = 0, seconds: float | None = None) -> None:
        super().__init__(message)
        self.retries = retries
        self.seconds = seconds


def with_retries(complete: Callable[[str], str], prompt: str, retries: int) -> str:
    """`complete(prompt)`. A `ModelError` says how often to try again, and any other exception gets `retries`."""
    failures = Counter[int]()  # by their allowance, so that waiting out a quota uses up none for other faults
    while True:
        try:
            return complete(prompt)
        except Exception as error:
            allowed, asked = (error.retries, error.seconds) if isinstance(error, ModelError) else (retries, None)
            if failures[allowed] == allowed:
                raise
            pause = max(asked, _LEAST_PAUSE) if asked else min(_LEAST_PAUSE * 2 ** failures[allowed], _LONGEST_PAUSE)
            failures[allowed] += 1
            if pause > _LONGEST_WAIT:
                raise ModelError(f"{error}; it asks for a wait of {pause / 3600:,.0f} hours") from None
            if pause >= _LONG_WAIT:
                minutes = math.ceil(pause / 60)
                warnings.warn(f"the model is busy or failing, so it is asked again in {minutes} min", stacklevel=1)
            if not wait(pause + _JITTER.uniform(0, min(pause, _LONGEST_PAUSE) / 4)):
                raise


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a server asks for, which it may give as a date.

    >>> retry_after({"retry-after": "90"}), retry_after({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"})
    (90.0, 0.0)
    """
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with contextlib.suppress(KeyError, ValueError):
            seconds = float(headers[header]) * unit
            if 0 <= seconds < math.inf:
                return seconds
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return None if date is None else max(email.utils.mktime_tz(date) - time.time(), 0.0)


def wait(seconds: float) -> bool:
    """False if the run stopped meanwhile. Ctrl-C reaches only the main thread, so the others have to look."""
    stopping = STOPPING.get()
    while seconds > 0:
        if stopping is not None and stopping.is_set():
            return False
        time.sleep(min(seconds, 1))
        seconds -= 1
    return True
