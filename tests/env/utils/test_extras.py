import json
import os
import shlex
import sys
from types import SimpleNamespace

import pytest

from donburiko_env.utils import extras


@pytest.mark.skipif(os.name == "nt", reason="these paths and quotes are POSIX's")
@pytest.mark.parametrize(
    ("origin", "arguments"),
    [
        ({"url": "file:///my%20caf%C3%A9", "dir_info": {"editable": True}}, ["--editable", "/my caf\u00e9[web]"]),
        ({"url": "file:///dist/d.whl", "archive_info": {}}, ["/dist/d.whl[web]"]),
        ({"url": "https://example.org/d.whl", "archive_info": {}}, ["donburiko[web] @ https://example.org/d.whl"]),
        (
            {"url": "file:///d e", "vcs_info": {"vcs": "git", "commit_id": "f"}},
            ["donburiko[web] @ git+file://localhost/d%20e@f"],
        ),
        (None, [".[web]"]),
    ],
)
def test_a_missing_extra_comes_with_the_command_for_this_copy(origin, arguments, monkeypatch):
    installed = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(extras.metadata, "distribution", lambda _: installed)
    with pytest.raises(extras.MissingExtraError, match=r"needs absent, from the \[web\] extra") as raised:
        extras.require("absent", "web")
    pip = [sys.executable, "-m", "pip"] if origin else ["pip"]
    assert shlex.split(str(raised.value).partition(": ")[2]) == [*pip, "install", *arguments]
