"""Database access below the ORM. No other package of the plugin contains SQL text."""
