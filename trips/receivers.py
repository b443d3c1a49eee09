"""Signal receivers for sign-in, data exports, the hourly clean-up and hotel imports."""

from typing import Any

from django.contrib.auth.signals import user_logged_in
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils import timezone

from hotels.models import Destination, Hotel
from hotels.signals import hotels_changed
from recommender.host import Visitor, cleanup_due, export_requested, visitor_signing_in
from trips.models import Activity, SavedTrip, Transport
from trips.saved import Owner, export_trips, get_browser_digest
from users.models import User


@receiver(user_logged_in)
def move_browser_trips_to_account(request: HttpRequest, user: User, **_: Any) -> None:
    if digest := get_browser_digest(request):
        SavedTrip.objects.filter(browser_digest=digest).update(user=user, browser_digest="")


@receiver(visitor_signing_in)
def move_visitor_trips_to_account(visitor: Visitor, user: User, **_: Any) -> None:
    SavedTrip.objects.filter(visitor=visitor).update(user=user, visitor=None)


@receiver(export_requested)
def export_saved_trips(subject: Visitor | User | HttpRequest, **_: Any) -> dict[str, Any]:
    match subject:
        case Visitor():
            return export_trips(Owner(subject.user_id, subject.pk))
        case User():
            return export_trips(Owner(subject.pk))
    return export_trips(Owner.from_request(subject))


@receiver(cleanup_due)
def delete_expired_trips(**_: Any) -> None:
    SavedTrip.objects.filter(expires_on__lt=timezone.localdate()).delete()


@receiver(hotels_changed)
def delete_sample_tickets(quotes_only: bool = False, names_changed: bool = True, **_: Any) -> None:
    """Delete the generated tickets with the generated hotels, and those of deleted destinations.

    An import deletes the generated destinations in SQL, which does not cascade.
    """
    if quotes_only or not names_changed or Hotel.objects.filter(generated=True).exists():
        return
    cities = Destination.objects.all()
    Activity.objects.exclude(generated=False, destination__in=cities).delete()
    Transport.objects.exclude(generated=False, origin__in=cities, destination__in=cities).delete()
