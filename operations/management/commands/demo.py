"""The `demo` command."""

import os
import secrets
import subprocess
import sys
from io import BytesIO
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.demo import create_demo_hotels
from hotels.demo.landmarks import create_demo_landmarks
from hotels.demo.offers import create_demo_offers, refresh_demo_exchange_rates
from hotels.demo.rates import generate_rates_csv
from hotels.demo.visitors import DEFAULT_VISITOR_COUNT, has_only_generated_hotels
from hotels.importing.rates import RateOptions, import_rates
from hotels.management.commands.send_visitors import check_visitor_count
from hotels.models import Hotel
from operations.management.commands import serve
from recommender.host import Simulation
from trips.demo import create_demo_tickets
from users.models import User


class Command(serve.Command):
    help = "Serve the site, with invented hotels, visitors and a staff account if it has none."
    visitors = 0

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--visitors", type=int, default=DEFAULT_VISITOR_COUNT, help="Simulated. 0 for none."
        )

    def handle(self, *args: Any, **options: Any) -> None:
        self.visitors = options["visitors"]
        check_visitor_count(self.visitors)
        super().handle(*args, **options)

    def configure_mail(self, url: str) -> None:
        """Print mail to the terminal, with links to `url`, unless an SMTP server is configured."""
        if not settings.MAILERS:
            backend = "django.core.mail.backends.console.EmailBackend"
            settings.MAILERS = {"default": {"BACKEND": backend}}
            settings.SITE_URL = settings.SITE_URL or url

    def prepare_database(self) -> None:
        if not Hotel.objects.exists():
            self.stdout.write(f"Generated {create_demo_hotels():,} invented hotels.")
            import_rates(BytesIO(generate_rates_csv(timezone.localdate())), RateOptions())
            create_demo_offers(timezone.localdate())
        create_demo_landmarks()
        if has_only_generated_hotels():
            refresh_demo_exchange_rates(timezone.localdate())
            create_demo_tickets(timezone.localdate())
        if not User.objects.exists():
            password = secrets.token_urlsafe(12)
            User.objects.create_superuser("admin", password=password, has_demo_password=True)
            self.stdout.write(f"Staff sign in at /admin/ as admin, with the password {password}")
            self.stdout.write("It is shown only now. To set another: ./run changepassword admin")
            self.stdout.write("Until then, creating another superuser disables this account.")
        if self.visitors and has_only_generated_hotels() and not Simulation(HOTELS).is_finished:
            self.stdout.write(f"Sending {self.visitors:,} simulated visitors in the background.")
            # In a process of their own, which delays no page and can have its own clock.
            options = [f"--visitors={self.visitors}", f"--for-process={os.getpid()}"]
            subprocess.Popen([sys.executable, sys.argv[0], "send_visitors", *options])
