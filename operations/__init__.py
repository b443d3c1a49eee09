"""The Django app that runs the site: server, database back ends, monitoring and backups."""
