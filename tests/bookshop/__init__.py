"""A second host of the plugin, which has nothing to do with hotels."""
