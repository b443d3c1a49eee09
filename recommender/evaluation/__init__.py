"""Offline evaluation of strategies, by simulation and by replay of logs. It does not use Django."""
