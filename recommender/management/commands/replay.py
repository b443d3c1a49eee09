"""The `replay` command."""

from recommender.reporting.replay_command import ReplayCommand


class Command(ReplayCommand):
    """Reads an event log's items from a registered catalogue."""
