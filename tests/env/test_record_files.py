"""Files of records that another tool has zipped or wrapped."""

import gzip

import pytest

from donburiko_env.utils import read_text
from tests.env.test_records import LINE, TEXT, read


def test_a_gzipped_file_is_read(tmp_path):
    assert read(tmp_path, gzip.compress(TEXT.encode())) == read(tmp_path, TEXT)


def test_half_of_a_gzipped_file_is_called_cut_off(tmp_path):
    with pytest.raises(ValueError, match="gzipped, but damaged or cut off"):
        read(tmp_path, gzip.compress(TEXT.encode())[:40])


def test_the_limit_on_size_holds_after_unzipping(tmp_path):
    (path := tmp_path / "large.gz").write_bytes(gzip.compress(b" " * (2 << 20)))
    with pytest.raises(ValueError, match="unzips to more than the limit of 1 MB"):
        read_text(path, 1 << 20)


@pytest.mark.parametrize("before", ['"decks"', '"3"', "L a"])
def test_a_wrapped_game_is_told_to_be_one_line(tmp_path, before):
    with pytest.raises(ValueError, match=r"line 2: .*each game must be one line"):
        read(tmp_path, LINE + "\n" + LINE.replace(before, "\n" + before))


def test_a_game_that_is_cut_off_is_not_called_wrapped(tmp_path):
    with pytest.raises(ValueError, match="line 1") as caught:
        read(tmp_path, f"{LINE[:40]}\n{LINE}")
    assert "one line" not in str(caught.value)
