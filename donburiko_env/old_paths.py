"""Where each module of a release now lives."""

OLD_PATHS = {
    **{name: f"core.{name}" for name in ("batch_kernels", "decks", "engine", "legal", "observation", "refusal")},
    **{name: f"core.{name}" for name in ("rewards", "scoring", "state", "worlds")},
    **{name: f"jit.{name}" for name in ("compiler", "kernel_files", "primitives", "threads")},
    **{name: f"utils.{name}" for name in ("checks", "extras", "files", "textfiles")},
    "chance": "core.random_keys",
    "render.animation": "render.picture",
    "render.modes": "render.renderer",
    "render.story": "render.frames",
    "render.sketch": "render.text",
}
