"""Language models as agents."""

from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.language.replies import Reply, parse_reply
from donburiko_agents.language.transcripts import read_transcript

__all__ = ["LanguageAgent", "Reply", "parse_reply", "read_transcript"]
