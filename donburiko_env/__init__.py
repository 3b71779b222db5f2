"""The game of Donburiko: its rules, one game, a PettingZoo environment, and batches of games."""

import pettingzoo

from donburiko_env import donburiko_v0
from donburiko_env.actions import NUM_ACTIONS, IllegalActionError, action_number, action_text
from donburiko_env.batch import BatchEnv
from donburiko_env.core.observation import OBSERVATION_SIZE, fields
from donburiko_env.core.worlds import action_masks
from donburiko_env.game import Game
from donburiko_env.public import public_observations
from donburiko_env.records import GameRecord, read_records, records_to_arrays, write_records
from donburiko_env.rules import PRESETS, Rules
from donburiko_env.settings import read_rules
from donburiko_env.view import Card, Row, Turn, View, decode

__all__ = [
    "NUM_ACTIONS",
    "OBSERVATION_SIZE",
    "PRESETS",
    "BatchEnv",
    "Card",
    "Game",
    "GameRecord",
    "IllegalActionError",
    "Row",
    "Rules",
    "Turn",
    "View",
    "action_masks",
    "action_number",
    "action_text",
    "decode",
    "donburiko_v0",
    "fields",
    "public_observations",
    "read_records",
    "read_rules",
    "records_to_arrays",
    "write_records",
]

pettingzoo.register("aec", "donburiko-v0", entry_point="donburiko_env.donburiko_v0:env")
pettingzoo.register("parallel", "donburiko-v0", entry_point="donburiko_env.donburiko_v0:parallel_env")
