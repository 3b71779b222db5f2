"""Ways to show the table. Each draws from an observation, so none can show more than its seat knows."""

from donburiko_env.render.renderer import MODES, Renderer
from donburiko_env.render.scene import ALL, FRAMES_A_SECOND, PUBLIC, Viewpoint

__all__ = ["ALL", "FRAMES_A_SECOND", "MODES", "PUBLIC", "Renderer", "Viewpoint"]
