"""The cities of the generated catalogue."""

from dataclasses import dataclass


@dataclass(frozen=True)
class City:
    """Parameters for generating one city's hotels."""

    name: str
    centre: tuple[float, float]
    hotel_count: int
    median_price: float
    spread_km: float
    # Each district's kilometres east and north of the centre, and its price level.
    districts: dict[str, tuple[float, float, float]]


PARIS = City(
    "Paris",
    centre=(48.8566, 2.3522),
    hotel_count=5000,
    median_price=163,
    spread_km=0.5,
    districts={
        "Louvre": (-1.0, 0.6, 1.35),
        "Le Marais": (0.6, 0.3, 1.2),
        "Latin Quarter": (-0.3, -0.9, 1.1),
        "Saint-Germain": (-1.4, -0.4, 1.35),
        "Opéra": (-1.3, 1.9, 1.1),
        "Champs-Élysées": (-3.3, 1.7, 1.45),
        "Invalides": (-3.0, 0.0, 1.3),
        "Passy": (-5.2, 0.1, 1.15),
        "Batignolles": (-2.5, 3.3, 0.95),
        "Montmartre": (-0.8, 3.4, 0.9),
        "Canal Saint-Martin": (0.9, 1.9, 0.9),
        "Bastille": (1.6, -0.3, 0.95),
        "Belleville": (2.5, 1.7, 0.75),
        "La Villette": (2.3, 3.5, 0.7),
        "Bercy": (2.5, -2.2, 0.85),
        "Gobelins": (0.2, -2.7, 0.8),
        "Montparnasse": (-2.0, -1.9, 0.95),
        "Vaugirard": (-3.9, -1.8, 0.9),
    },
)
LYON = City(
    "Lyon",
    centre=(45.7578, 4.8320),
    hotel_count=600,
    median_price=108,
    spread_km=0.35,
    districts={
        "Presqu'île": (0.1, 0.4, 1.25),
        "Vieux Lyon": (-0.4, 0.5, 1.2),
        "Croix-Rousse": (0.0, 2.0, 0.95),
        "Part-Dieu": (1.9, 0.3, 0.95),
        "Confluence": (-1.0, -1.8, 1.0),
        "Gerland": (0.1, -2.9, 0.75),
    },
)
ANNECY = City(
    "Annecy",
    centre=(45.8992, 6.1294),
    hotel_count=120,
    median_price=124,
    spread_km=0.25,
    districts={
        "Old Town": (-0.3, 0.0, 1.15),
        "Albigny": (1.4, 1.0, 1.25),
        "Novel": (0.4, 1.9, 0.85),
        "Seynod": (-2.6, -1.5, 0.75),
    },
)
CITIES = (PARIS, LYON, ANNECY)
