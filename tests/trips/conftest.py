from datetime import date

import pytest

from hotels.models import Hotel
from tests.support.factories import ApiClient, create_destination
from trips.demo import create_demo_tickets


@pytest.fixture
def cities(db):
    """Create three small generated cities, with tickets from 3 May 2040."""
    sizes = {"Paris": 30, "Lyon": 20, "Annecy": 12}
    created = {name: create_destination(name, size, seed=size) for name, size in sizes.items()}
    Hotel.objects.update(generated=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trips.demo.DAY_COUNT", 6)
        create_demo_tickets(date(2040, 5, 3))
    return created


@pytest.fixture
def api(cities):
    return ApiClient().consent()
