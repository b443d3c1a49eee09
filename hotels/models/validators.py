"""Limits and validators that the models share."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator

MAX_PARTY = 100
MAX_DISTANCE_KM = 1000
MAX_AMENITY_LENGTH = 100
MAX_URL_LENGTH = 2000
HTTP_URL_PATTERN = re.compile(
    r"\Ahttps?://[^\s/?#\\<>\"]+(?:[/?#][^\s\x00-\x1f]*)?\Z", re.IGNORECASE
)


def build_range_validators(low: float, high: float) -> list[Any]:
    return [MinValueValidator(low), MaxValueValidator(high)]


def validate_amenities(value: object) -> None:
    if not isinstance(value, list) or not all(isinstance(name, str) and name for name in value):
        raise ValidationError('Give a list of names, such as ["wifi", "pool"].')


def validate_web_address(value: object) -> None:
    if not (
        isinstance(value, str) and len(value) <= MAX_URL_LENGTH and HTTP_URL_PATTERN.match(value)
    ):
        raise ValidationError("Give an address that starts with http:// or https://.")


def validate_photos(value: object) -> None:
    if not isinstance(value, list):
        raise ValidationError("Give a list of addresses.")
    for url in value:
        validate_web_address(url)
