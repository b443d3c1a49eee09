"""Feature types, encoders and the basis."""
