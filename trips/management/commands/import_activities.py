"""The import_activities command."""

from trips.importing import ACTIVITY_FORMAT
from trips.management.base import TicketImportCommand


class Command(TicketImportCommand):
    help = "Add or update activities, from any format that import_hotels reads."
    ticket_format = ACTIVITY_FORMAT
