import numpy as np
import pytest

from donburiko_agents.results.tensor_files import read_tensors, write_tensors


@pytest.mark.parametrize("flip", [1, 2, 32])
def test_any_changed_byte_of_a_header_is_refused(tmp_path, flip):
    path, header = tmp_path / "checkpoint.safetensors", {"version": 1, "steps": 4000, "rate": 0.5}
    write_tensors(path, header, {"weights": np.arange(6, dtype=np.float32).reshape(2, 3)})
    whole = path.read_bytes()
    assert read_tensors(path)[0].items() >= header.items()
    for place in range(whole.rindex(b"}") + 1):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
        with pytest.raises(ValueError, match=r"checkpoint\.safetensors"):
            read_tensors(path)


def test_a_changed_setting_is_called_damage(tmp_path):
    write_tensors(path := tmp_path / "checkpoint.safetensors", {"steps": "four"}, {"weights": np.zeros(2)})
    path.write_bytes(path.read_bytes().replace(b"four", b"pour"))
    with pytest.raises(ValueError, match="is damaged: its header"):
        read_tensors(path)
