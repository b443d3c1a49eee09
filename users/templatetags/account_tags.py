"""Template tags for the site's mail settings."""

from django import template
from django.conf import settings

from users import mail

register = template.Library()
register.simple_tag(mail.is_mail_enabled)


@register.inclusion_tag("users/contact.html")
def show_contact() -> dict[str, str]:
    """Render how to reach the site's operator."""
    return {"contact": settings.OPERATOR_CONTACT}
