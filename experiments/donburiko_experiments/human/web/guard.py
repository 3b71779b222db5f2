"""Which requests a server on 127.0.0.1 answers. Any user of the machine, or any page in a browser, can send some."""

import re
import secrets
from collections.abc import Mapping

from donburiko_experiments.human.web.store import RefusedError

MAX_UPLOAD_BYTES = 4 << 20
MAX_REQUEST_BYTES = 4 << 10
UPLOADS = "/api/reviews"


def check_token(token: str, query: Mapping[str, str], headers: Mapping[str, str]) -> None:
    """There is no cookie, since a browser would send it to the servers on all other ports too."""
    given = query.get("token") or headers.get("authorization", "").rpartition(" ")[2]
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        raise RefusedError(403, "the token is missing or out of date: open the whole address that the server printed")


def check_request(method: str, path: str, headers: Mapping[str, str]) -> None:
    """Refuse a request by its headers, before any of its body is read."""
    host = headers.get("host", "").lower()
    # Any port will do, for the sake of SSH tunnels. Another name would be a site that has pointed its DNS here.
    if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", host):
        raise RefusedError(403, "this server answers only to the hosts 127.0.0.1 and localhost")
    by_a_link = (method, path, headers.get("sec-fetch-dest")) == ("GET", "/", "document")
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not by_a_link
    if from_elsewhere or headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        raise RefusedError(403, "this server answers only its own page, not another origin")
    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not re.fullmatch(r"[0-9]{1,18}", length):
        raise RefusedError(411, "a request must state its length")
    if path == UPLOADS and int(length) > MAX_UPLOAD_BYTES:
        raise RefusedError(413, f"the file is larger than the limit of {MAX_UPLOAD_BYTES >> 20} MB")
    if path != UPLOADS and int(length) > MAX_REQUEST_BYTES:
        raise RefusedError(413, f"the request is larger than the limit of {MAX_REQUEST_BYTES >> 10} KB")
