"""Other learners behind the strategy protocol. They need `uv sync --group peers`."""
