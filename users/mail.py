"""Sends account mail outside the request, so that the SMTP server cannot delay a response."""

import logging
from collections.abc import Callable
from random import SystemRandom
from threading import Timer
from typing import Any

from django.conf import settings
from django.core.mail import EmailMessage
from django.db import connection
from django.template.loader import render_to_string

DELAY_RANGE_SECONDS = 0.1, 0.5

logger = logging.getLogger(__name__)


def is_mail_enabled() -> bool:
    return bool(settings.MAILERS)


def build_message(
    template_name: str, subject: str, recipient: str, path: str, **context: Any
) -> EmailMessage:
    """Return a message with a link to `path` on `SITE_URL`, which no request header affects."""
    body = render_to_string(template_name, {"url": settings.SITE_URL + path, **context})
    return EmailMessage(subject, body, to=[recipient])


def send_in_background(get_message: Callable[[], EmailMessage | None]) -> None:
    """Call `get_message` in a thread, and send its result. A failure is logged, not retried.

    The random delay keeps that work from slowing the response, or a predictable later one.
    """
    timer = Timer(SystemRandom().uniform(*DELAY_RANGE_SECONDS), _send_message, [get_message])
    timer.name = __name__
    timer.start()


def _send_message(get_message: Callable[[], EmailMessage | None]) -> None:
    try:
        try:
            message = get_message()
        finally:
            connection.close()
        if message:
            message.send()
    except Exception as error:
        logger.error("Sending account mail failed: %s", error)
