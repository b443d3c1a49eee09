"""The pages of packages and saved trips."""
