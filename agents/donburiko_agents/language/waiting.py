"""How long to wait before a model is asked again, and the waiting."""

import contextlib
import email.utils
import math
import time
from collections.abc import Mapping

from donburiko_agents.language.turns import STOPPING

_LONGEST_PAUSE = 60.0  # seconds, after which a quota by the minute is new


def backoff(first_pause: float, tries: int) -> float:
    return min(first_pause * 2**tries, _LONGEST_PAUSE)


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
