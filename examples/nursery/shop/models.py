import uuid

from django.db import models
from django.urls import reverse
from recommender.host import Catalogue, Number, Scorer, Tags, register


class Plant(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=20)
    height = models.PositiveIntegerField(help_text="In centimetres.")
    price = models.DecimalField(max_digits=6, decimal_places=2)
    in_stock = models.BooleanField(default=True)

    def __str__(self):
        return self.name

    def get_absolute_url(self):
        return reverse("plant", args=[self.pk])

    def get_summary(self):
        return f"{self.kind.capitalize()}, {self.height} cm"


class Pot(models.Model):
    code = models.SlugField(primary_key=True)
    material = models.CharField(max_length=20)
    width = models.PositiveIntegerField(help_text="In centimetres.")
    price = models.DecimalField(max_digits=6, decimal_places=2)

    def __str__(self):
        return f"{self.material.capitalize()} pot"

    def get_absolute_url(self):
        return reverse("pot", args=[self.pk])

    def get_summary(self):
        return f"{self.width} cm wide"


class Plants(Catalogue):
    model = Plant
    features = [Number("price", prefer=-0.5, log=True), Number("height"), Tags("kind")]
    api = True

    def describe(self, keys):
        """Return the JSON for the REST endpoints. The admin also shows the name."""
        plants = Plant.objects.filter(pk__in=keys).values("id", "name", "price")
        return {str(plant["id"]): plant for plant in plants}


class MatchingSet(Scorer):
    """Ranks pots by how many of the same material the visitor liked, as pots are bought in sets."""

    name = "matching_set"

    def score(self, items, liked):
        return [liked.column("material").count(material) for material in items.column("material")]


class Pots(Catalogue):
    model = Pot
    features = [Number("price", prefer=-0.5), Number("width"), Tags("material")]
    strategy = MatchingSet

    def describe(self, keys):
        return {pot.pk: {"name": str(pot)} for pot in Pot.objects.filter(pk__in=keys)}


PLANTS = register(Plants())
POTS = register(Pots())
