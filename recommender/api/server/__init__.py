"""The API that an operator's own servers call, with an API key."""
