"""The `serve` command."""

import os
import socket
from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError, connection

from operations.server import GunicornApplication, hold_startup_lock
from recommender.host import warm_up


class Command(BaseCommand):
    help = "Migrate the database, and serve the site with Gunicorn."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000, help="0 takes any free port.")
        parser.add_argument("--workers", type=int, default=min(os.process_cpu_count() or 1, 4))

    def handle(self, *args: Any, host: str, port: int, workers: int, **options: Any) -> None:
        if workers < 1:
            raise CommandError("--workers must be 1 or more.")
        # Bind first: a later failure would lose the demo's password, which is printed only once.
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            raise CommandError(f"Cannot listen on {host}, port {port}: {error}") from error
        # Headers and body are two writes, and Nagle's algorithm would delay the body by 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            connection.ensure_connection()
        except OperationalError as error:
            raise CommandError(f"Cannot reach the database: {error}") from error
        with hold_startup_lock():
            call_command("migrate", verbosity=0)
            self.prepare_database()
        warm_up()
        url_host = f"[{host}]" if ":" in host else host
        url = f"http://{url_host}:{listener.getsockname()[1]}"
        self.configure_mail(url)
        self.stdout.write(f"Innkling is at {url}/")
        self.stdout.flush()
        GunicornApplication(listener, workers).run()

    def configure_mail(self, url: str) -> None:
        """Do nothing. Subclasses change the mail settings here, before the workers are forked."""

    def prepare_database(self) -> None:
        """Do nothing. Subclasses populate the migrated database here, under the startup lock."""
