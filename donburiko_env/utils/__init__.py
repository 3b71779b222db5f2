"""Files, configs and checks of plain values. Nothing here knows the game."""
