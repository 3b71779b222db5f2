import numpy as np
import pytest

from donburiko_agents import MirrorSettings, PPOSettings, Recipe, read_recipe


def test_each_method_has_only_its_own_settings():
    assert set(MirrorSettings.model_fields) - set(PPOSettings.model_fields) == {"magnet", "exploration"}
    with pytest.raises(ValueError, match="unknown setting 'magnet'"):
        PPOSettings(magnet=0.1)
    assert Recipe(method=" Mirror", magnet=1).settings == MirrorSettings(magnet=1)


def test_numbers_are_taken_as_people_write_them():
    recipe = Recipe(steps=1e6, width=np.int64(16), entropy=np.float32(0.5), final_entropy=0, opponents="honest")
    recipe = recipe.settings
    assert (recipe.steps, recipe.width, recipe.entropy, recipe.opponents) == (1_000_000, 16, 0.5, ("honest",))
    assert [type(value) for value in (recipe.steps, recipe.width, recipe.final_entropy)] == [int, int, float]


@pytest.mark.parametrize(
    "bad", [{"steps": 1.5}, {"steps": True}, {"steps": "9"}, {"steps": np.inf}, {"entropy": np.nan}, {"honest": 1}]
)
def test_a_bad_value_carries_its_key(bad):
    with pytest.raises(ValueError, match=f"^{min(bad)} must") as caught:
        Recipe(**bad)
    assert caught.value.key == min(bad)


def test_a_setting_of_the_other_method_is_blamed_on_its_line(tmp_path):
    (tmp_path / "r.toml").write_text("steps = 10\nmagnet = 0.5")
    with pytest.raises(ValueError, match="line 2: the method ppo has no use for magnet"):
        read_recipe(tmp_path / "r.toml")
    assert read_recipe(tmp_path / "r.toml", method="mirror")["magnet"] == 0.5


@pytest.mark.parametrize(("version", "defaults"), [("", ("ppo", "win")), (1, ("ppo", "win")), (2, ("mmd", None))])
def test_only_a_config_of_version_2_has_the_new_defaults(version, defaults, tmp_path):
    (tmp_path / "r.toml").write_text('rules = "micro"\n' + (f"version = {version}" if version else ""))
    found = read_recipe(tmp_path / "r.toml")
    assert (found.get("method"), found.get("reward")) == defaults


def test_a_config_that_asked_for_the_first_round_gain_still_opens(tmp_path):
    (tmp_path / "r.toml").write_text("first_rounds = 200\neval_every = 5")
    assert read_recipe(tmp_path / "r.toml").keys() == {"method", "reward", "rules", "eval_every"}
