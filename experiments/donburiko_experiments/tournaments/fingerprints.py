"""The released path of what is now `donburiko_agents.base.fingerprints`."""

from donburiko_agents.base.fingerprints import Fingerprint, differ, fingerprint

__all__ = ["Fingerprint", "differ", "fingerprint"]
