"""Files, configs and checks of plain values. Nothing here knows the game."""

# ruff: noqa: F401
from donburiko_env.utils.checks import InvalidValueError, as_integer, as_list, one_of, plain, whole_number
from donburiko_env.utils.config import ConfigFile, check_version_in
from donburiko_env.utils.extras import MissingExtraError, command_line, require
from donburiko_env.utils.files import PathLike, check_new, locked, new_folder, remove_partials, user_cache, write_whole
from donburiko_env.utils.textfiles import decoded, json_text, known_keys, parse_json, parse_toml, read_json, read_text
