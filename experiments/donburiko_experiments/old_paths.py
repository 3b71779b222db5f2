"""Where each module of a release now lives."""

OLD_PATHS = {
    **{name: f"parallel.{name}" for name in ("executors", "ray_executor")},
    **{name: f"studies.{name}" for name in ("demo", "exploiter", "runs", "sweeps")},
    **{f"sittings.{name}": f"human.{name}" for name in ("opponents", "terminal", "typed")},
    **{f"web.{name}": f"human.web.{name}" for name in ("app", "guard", "menu", "page", "server")},
    "cli.exact": "cli.solve",
    "cli.exports": "cli.shared",
    "replays.odds": "replays.probabilities",
    "sittings": "human",
    "sittings.sitting": "human.game",
    "web": "human.web",
    "web.lounge": "human.web.store",
    "web.store": "human.web.folder",
}
