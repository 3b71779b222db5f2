import pickle
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from donburiko_agents import load
from donburiko_agents.base.tensor_files import read_tensors, write_tensors
from tests.helpers import infostates, some_network


@pytest.fixture
def weights(tmp_path):
    some_network("duel").save(tmp_path / "agent.safetensors")
    return tmp_path / "agent.safetensors"


def test_weights_load_by_file_or_folder_and_play_the_same(weights):
    given = infostates("duel")
    for name in (weights, str(weights), str(weights.parent)):
        assert np.array_equal(load(name, "duel").policy(*given), some_network("duel").policy(*given))


def test_other_rules_get_a_warning(weights):
    with pytest.warns(UserWarning, match="trained for other rules: hand_size 4, not 2"):
        load(weights, "small")


def rewrite(path, header=None, tensors=None):
    old_header, old_tensors = read_tensors(path)
    write_tensors(path, old_header | (header or {}), old_tensors | (tensors or {}))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(b""), "not a safetensors file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1] + b"\x01"), "checksum"),
        (lambda path: path.write_bytes(pickle.dumps({"weights": 1})), "not a safetensors file"),
        (lambda path: zipfile.ZipFile(path, "w").writestr("data", "x"), "can run code"),
        (lambda path: safetensors.numpy.save_file({"w": np.zeros(2)}, path), "not a Donburiko agent"),
        (lambda path: rewrite(path, {"version": 99}), "version 99"),
        (lambda path: rewrite(path, {"observation_version": 1}), "observation_version 1"),
        (lambda path: rewrite(path, {"rules": {"players": 9}}), "players must"),
        (lambda path: rewrite(path, tensors={"layers.0.bias": np.full(16, np.nan)}), "NaN"),
        (lambda path: rewrite(path, tensors={"layers.1.weight": np.zeros((79, 3))}), "layer 1 has shapes"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(weights, spoil, cause):
    spoil(weights)
    with pytest.raises(ValueError, match=f"agent.safetensors.*{cause}"):
        load(weights, "duel")
