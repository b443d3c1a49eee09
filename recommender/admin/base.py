"""Base classes and helpers for all admin pages."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import admin
from django.db.models import Model
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join

from recommender.db import lookups  # noqa: F401 (it registers `folded_contains`)

# These classes are generic only in django-stubs.
if TYPE_CHECKING:
    DjangoAdmin = admin.ModelAdmin[Any]
    ModelForm = forms.ModelForm[Any]
else:
    DjangoAdmin = admin.ModelAdmin
    ModelForm = forms.ModelForm


class ModelAdmin(DjangoAdmin):
    """The base class of the plugin's admin pages."""

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        """Reject a NUL, which PostgreSQL cannot take and Django checks only in forms and search."""
        return "\0" not in value and super().lookup_allowed(lookup, value, request)


class ReadOnlyAdmin(ModelAdmin):
    """A page for rows that staff cannot add, change or delete."""

    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        """Allow deletion only as a cascade from another app, such as the host's user admin."""
        url_name = request.resolver_match and request.resolver_match.url_name
        return obj is not None and not (url_name or "").startswith("recommender_")


def render_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return an HTML table with every cell escaped."""

    def render_cells(tag: str, cells: Sequence[object]) -> str:
        return format_html_join("", f"<{tag}>{{}}</{tag}>", ([cell] for cell in cells))

    head = render_cells("th", headings)
    body = format_html_join("", "<tr>{}</tr>", ([render_cells("td", row)] for row in rows))
    return format_html('<table class="nowrap"><thead><tr>{}</tr></thead>{}</table>', head, body)
