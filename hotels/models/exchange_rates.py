"""Exchange rates."""

from django.db import models


class ExchangeRate(models.Model):
    """The latest known value of one euro in another currency."""

    currency = models.CharField(max_length=3, primary_key=True)
    rate = models.FloatField(help_text="Units of this currency for one euro.")
    date = models.DateField()
    generated = models.BooleanField(default=False, help_text="Part of the generated sample data.")

    class Meta:
        ordering = ["currency"]

    def __str__(self) -> str:
        return self.currency
