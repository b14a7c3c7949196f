"""Writes estimates, or a user's draws, as a versioned Frictionless data package."""

from probdem.publishing.archive import archive_release
from probdem.publishing.publisher import publish_estimates
from probdem.publishing.user_release import publish_release

__all__ = ["archive_release", "publish_estimates", "publish_release"]
