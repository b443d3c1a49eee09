"""The import_transport command."""

from argparse import ArgumentParser

from trips.importing import TRANSPORT_FORMAT
from trips.management.base import TicketImportCommand


class Command(TicketImportCommand):
    help = "Add or update departures between destinations, from any format of import_hotels."
    ticket_format = TRANSPORT_FORMAT

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--dates", choices=["day-first", "month-first"], help="The order in 01/02/2027."
        )
