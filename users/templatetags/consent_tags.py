"""The template filter for the consent status."""

from django import template
from django.http import HttpRequest

from recommender.host import consent_of

register = template.Library()


@register.filter("consent")
def get_consent_status(request: HttpRequest) -> str:
    """Return "yes", "no" or "unasked"."""
    return consent_of(request)
