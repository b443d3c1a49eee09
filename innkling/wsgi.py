"""The WSGI application, for a server other than `serve`."""

from config.wsgi import application

__all__ = ["application"]
