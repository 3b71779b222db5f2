from donburiko_agents.training.runs.run_settings import RunSettings


def make_learner(rules, **settings):
    """As `train` does, from seed 0."""
    return RunSettings.of(rules, **{"reward": "win"} | settings).learner()
