"""Results of online experiments."""
