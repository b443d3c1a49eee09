"""Accuracy on two public logs of real hotel clicks. docs/real-clicks.md has the method."""
