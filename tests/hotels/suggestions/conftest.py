import pytest

from hotels.models import Alias, Hotel, Landmark
from tests.support.factories import create_destination


@pytest.fixture
def rome(db):
    """Create Rome, with a landmark and a named hotel, and four other cities."""
    rome = create_destination("Rome", 30, country="IT")
    Hotel.objects.filter(destination=rome).update(district="Trastevere")
    create_destination("Paris", 80, seed=2, country="FR")
    create_destination("Lisbon", 20, seed=3)
    create_destination("Nice", 5, seed=4)
    florence = create_destination("Florence", 5, seed=5, country="IT")
    Alias.objects.create(name="Firenze", destination=florence)
    Landmark.objects.create(
        name="Colosseum", destination=rome, latitude=41.89, longitude=12.4922, aliases="Colosseo"
    )
    Hotel.objects.create(
        external_id="named", name="Grand Café Pool House", destination=rome, amenities=["sauna"]
    )
    return rome
