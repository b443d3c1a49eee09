"""The charts of the admin pages, as inline images."""
