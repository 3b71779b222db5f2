"""Language models as agents."""

from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.language.replies import parse_reply

__all__ = ["LanguageAgent", "parse_reply"]
