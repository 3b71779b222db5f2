"""`trusted:MODEL.zip`: a saved MaskablePPO from any release. Opening one runs whatever code it holds."""

import base64
import importlib
import io
import json
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from sb3_contrib import MaskablePPO

# A zip names its policy's class by its module, and so all that a class from the user's own script refers to.
_MOVED_FROM_TO = {
    ("donburiko_env", "donburiko_env.core"): "decks engine legal observation rewards scoring state worlds",
    ("donburiko_env", "donburiko_env.utils"): "checks",
    ("donburiko_agents", "donburiko_agents.base"): "no_hiding policy",
    ("donburiko_agents", "donburiko_agents.networks"): "features network row_features row_layout row_network",
    ("donburiko_agents.training", "donburiko_agents.training.common"): "critic optimizer privileged row_layers",
    ("donburiko_agents.training", "donburiko_agents.training.sb3"): "live model policies row_policy vec_env",
}
RENAMED = {
    **{f"{old}.{name}": f"{new}.{name}" for (old, new), names in _MOVED_FROM_TO.items() for name in names.split()},
    "donburiko_agents.inputs": "donburiko_agents.networks.features",
    "donburiko_agents.seat_env": "donburiko_agents.seats.env",
    "donburiko_agents.training.secrets": "donburiko_agents.training.common.privileged",
    "donburiko_agents.training.self_play": "donburiko_agents.training.sb3.model",
}
_PICKLED = ":serialized:"  # how Stable-Baselines3 marks a value that JSON can't hold


def _import_renamed(module: str) -> Any:
    return importlib.import_module(RENAMED.get(module, module))


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("cloudpickle") and name == "subimport":  # for a reference to a whole module
            return _import_renamed
        return super().find_class(RENAMED.get(module, module), name)


def unpickle(path: str) -> MaskablePPO:
    """The model, with the statistics of any `VecNormalize` that was saved beside it."""
    zipped = Path(path).expanduser()
    if not zipped.is_file():
        raise ValueError(f"there is no model at {zipped}")
    try:
        with torch.random.fork_rng(devices=[]):  # making a model draws from it, and a stored seed would reset all
            model = MaskablePPO.load(zipped, device="cpu", custom_objects=_our_objects(zipped) | {"seed": None})
        as_checkpoint = re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", zipped.stem)  # CheckpointCallback's name
        for name in (as_checkpoint, f"{zipped.stem}_vecnormalize"):  # the later one wins
            if name != zipped.stem and (statistics := zipped.with_name(f"{name}.pkl")).is_file():
                model._vec_normalize_env = _Unpickler(io.BytesIO(statistics.read_bytes())).load()
        return model
    except Exception as error:
        raise ValueError(f"{zipped} won't open as a MaskablePPO: {type(error).__name__}: {error}") from error


def _our_objects(zipped: Path) -> dict[str, Any]:
    """The pickled values that name one of our modules."""
    with zipfile.ZipFile(zipped) as archive:
        values = json.loads(archive.read("data"))
    encoded = {key: value[_PICKLED] for key, value in values.items() if isinstance(value, dict) and _PICKLED in value}
    pickles = {key: base64.b64decode(text) for key, text in encoded.items()}
    return {key: _Unpickler(io.BytesIO(raw)).load() for key, raw in pickles.items() if b"donburiko" in raw}
