"""Choices and ratings."""
