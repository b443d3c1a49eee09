"""Real landmarks of the demo's cities, at approximate coordinates."""

from django.db import transaction

from hotels.models import Alias, Destination, Landmark

LANDMARKS = {
    "paris": [
        ("Eiffel Tower", 48.8584, 2.2945, "Tour Eiffel"),
        ("Louvre Museum", 48.8606, 2.3376, "Musée du Louvre"),
        ("Notre-Dame", 48.8530, 2.3499, "Notre-Dame Cathedral"),
        ("Sacré-Cœur", 48.8867, 2.3431, "Sacre Coeur"),
        ("Arc de Triomphe", 48.8738, 2.2950, ""),
        ("Gare du Nord", 48.8809, 2.3553, ""),
    ],
    "lyon": [
        ("Place Bellecour", 45.7578, 4.8320, ""),
        ("Fourvière Basilica", 45.7623, 4.8226, "Basilique de Fourvière"),
        ("Parc de la Tête d'Or", 45.7772, 4.8553, ""),
    ],
    "annecy": [
        ("Palais de l'Île", 45.8986, 6.1271, ""),
        ("Annecy Castle", 45.8975, 6.1260, "Château d'Annecy"),
        ("Pont des Amours", 45.9004, 6.1318, "Lovers' Bridge"),
    ],
}
ALIASES = {
    "paris": [("Parigi", ""), ("Quartier Latin", "Latin Quarter")],
    "lyon": [("Lione", ""), ("Old Lyon", "Vieux Lyon")],
    "annecy": [("Vieille Ville", "Old Town")],
}


@transaction.atomic
def create_demo_landmarks() -> None:
    """Add landmarks and aliases to each demo city that has generated hotels and no landmark."""
    cities = Destination.objects.filter(slug__in=LANDMARKS, hotels__generated=True, landmarks=None)
    for city in cities.distinct():
        for name, latitude, longitude, aliases in LANDMARKS[city.slug]:
            Landmark.objects.create(
                name=name, destination=city, latitude=latitude, longitude=longitude, aliases=aliases
            )
        for name, district in ALIASES[city.slug]:
            Alias.objects.get_or_create(name=name, destination=city, district=district)
