import random
import uuid
from itertools import product

from django.core.management.base import BaseCommand, CommandError

from shop.models import Plant, Pot

MAX_HEIGHTS = {"cactus": 60, "fern": 90, "herb": 40, "orchid": 70, "palm": 180}
ADJECTIVES = ["Amber", "Dappled", "Dusky", "Frosted", "Misty", "Painted", "Silver", "Velvet"]
HABITATS = ["canyon", "cliff", "harbour", "island", "meadow"]
MATERIALS = ["clay", "concrete", "copper", "wicker"]


class Command(BaseCommand):
    help = "Generate synthetic plants and pots."

    def handle(self, *args, **options):
        if Plant.objects.exists() or Pot.objects.exists():
            raise CommandError("The database already contains plants or pots.")
        rng = random.Random(1)
        plants = Plant.objects.bulk_create(
            Plant(
                id=uuid.UUID(int=rng.getrandbits(128), version=4),
                name=f"{adjective} {habitat} {kind}",
                kind=kind,
                height=rng.randint(10, MAX_HEIGHTS[kind]),
                price=round(rng.lognormvariate(3, 0.5)),
                in_stock=rng.random() < 0.9,
            )
            for adjective, habitat, kind in product(ADJECTIVES, HABITATS, MAX_HEIGHTS)
        )
        pots = Pot.objects.bulk_create(
            Pot(f"{material}-{width}", material, width, width // 2 + rng.randint(0, 9))
            for material, width in product(MATERIALS, range(10, 65, 5))
        )
        self.stdout.write(f"Generated {len(plants)} plants and {len(pots)} pots.")
