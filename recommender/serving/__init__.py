"""Building of the lists that a visitor is shown."""
