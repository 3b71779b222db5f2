"""Where each module of a release now lives."""

OLD_PATHS = {
    **{name: f"arena.{name}" for name in ("decisions", "play", "table", "trajectories", "wilson")},
    **{name: f"base.{name}" for name in ("no_hiding", "policy")},
    **{f"base.{name}": f"counting.{name}" for name in ("card_counting", "solo")},
    **{f"base.{name}": f"results.{name}" for name in ("display", "run_folder", "tensor_files")},
    **{name: f"networks.{name}" for name in ("features", "network", "row_features", "row_layout", "row_network")},
    **{f"seat_{name}": f"seats.{name}" for name in ("batch", "env", "vector_env")},
    **{f"training.{name}": f"training.learners.{name}" for name in ("branches", "mirror")},
    "champions": "pretrained.champions",
    "inputs": "networks.features",
    "reading": "counting.card_counting",
    "replies": "language.replies",
    "scripted.alone": "scripted.outlook",
    "search.agent": "search.ismcts",
    "tensor_files": "results.tensor_files",
    "training.folder": "training.loop",
    "training.pool": "training.learners.ppo",
    "training.repeats": "base.repeats",
    "training.secrets": "training.privileged",
    "training.self_play": "training.model",
}
