import gzip
import json

import pytest

from donburiko_env.utils import read_json, read_text
from donburiko_env.utils.textfiles import MAX_SETTINGS_BYTES, read_lines


def test_a_stored_file_may_be_larger_and_deeper_than_a_config(tmp_path):
    content = {"long": "x" * 2 * MAX_SETTINGS_BYTES, "deep": json.loads("[" * 20 + "]" * 20)}
    (tmp_path / "result.json").write_text(json.dumps(content))
    assert read_json(tmp_path / "result.json") == content


@pytest.mark.parametrize("content", [b"{", b"[]", b"\xff\x00\xfe", b"[" * 100_000], ids=range(4))
def test_a_damaged_stored_file_is_named(content, tmp_path):
    (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"result\.json is damaged"):
        read_json(tmp_path / "result.json")


@pytest.mark.parametrize("read", [read_text, lambda *given: list(read_lines(*given))])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_in_another_encoding_is_refused_at_its_line(read, pack, tmp_path):
    (tmp_path / "file").write_bytes(pack(b"a line of text\r\n" * 5000 + "caf\u00e9\n".encode("latin-1")))
    with pytest.raises(ValueError, match=r"line 5001: .* save it as UTF-8"):
        read(tmp_path / "file", MAX_SETTINGS_BYTES)
