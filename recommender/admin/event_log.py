"""Base classes for pages over the event log, whose query cost is independent of its size."""

import re
from collections.abc import Callable
from typing import Any, ClassVar
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import F, Model, Q, QuerySet, UUIDField
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.html import format_html

from recommender.admin.base import ReadOnlyAdmin

ID_PATTERN = re.compile("[0-9]{1,18}")
SIMULATED_BADGE = format_html(' <span class="badge">{}</span>', "simulated")
WINDOW_SIZE = 10_000
"""A change list covers this many newest rows, which bounds the cost of any filter or count."""


def can_view(request: HttpRequest, model: type[Model]) -> bool:
    app, name = model._meta.app_label, model._meta.model_name
    return any(request.user.has_perm(f"{app}.{action}_{name}") for action in ("view", "change"))


def get_visitor_url(visitor_id: int) -> str:
    return reverse("admin:recommender_visitor_change", args=[visitor_id])


def parse_short_id(term: str) -> tuple[UUID, UUID] | None:
    """Return the inclusive range of the UUIDs that start with `term`, as in "Slate 1a2b3c4d"."""
    digits = term.lower().removeprefix("slate").strip().replace("-", "")
    if not re.fullmatch("[0-9a-f]{8,32}", digits):
        return None
    return UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))


class WindowedChangeList(ChangeList):
    """A change list of the newest rows, or of all rows for a search or a visitor filter."""

    model_admin: EventLogAdmin
    is_truncated = False
    window_size = WINDOW_SIZE

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        """Return the indexed ordering, ignoring the query string."""
        return list(dict.fromkeys([f"-{self.model_admin.window_field}", "-pk"]))

    def get_queryset(self, request: HttpRequest, *args: Any, **kwargs: Any) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request, *args, **kwargs)
        if not (self.query.strip() or "visitor" in self.params):
            for cutoff in self.model_admin.get_window_values()[WINDOW_SIZE - 1 : WINDOW_SIZE]:
                rows = rows.filter(**{f"{self.model_admin.window_field}__gte": cutoff})
                self.is_truncated = True
        return rows.defer(*self.model_admin.deferred_fields)


class EventLogAdmin(ReadOnlyAdmin):
    """A read-only admin whose detail page is `detail/MODEL.html`, with `get_detail_context`."""

    window_field: ClassVar[str] = "pk"
    """The indexed field that orders the change list."""
    deferred_fields: ClassVar[list[str]] = []
    """Large fields that the change list does not load."""
    get_detail_context: Callable[[HttpRequest, Any], dict[str, Any]]

    change_list_template = "admin/recommender/windowed_change_list.html"
    list_per_page = 50
    list_select_related = []
    search_fields = ["pk"]
    search_help_text = "An id, or a visitor's number. It searches every row."
    show_facets = admin.ShowFacets.NEVER
    sortable_by = []

    class Media:
        css = {"all": ["recommender/admin.css"]}

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return WindowedChangeList

    def get_window_values(self) -> QuerySet[Any, Any]:
        """Return the values of `window_field`, newest first."""
        values: QuerySet[Any, Any] = self.model.objects.values_list(self.window_field, flat=True)
        return values.order_by(f"-{self.window_field}")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        is_list_filter = lookup.removesuffix("__exact") in self.list_filter
        return is_list_filter and super().lookup_allowed(lookup, value, request)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        term = search_term.strip()
        return queryset.filter(self.build_search_filter(request, term)) if term else queryset, False

    def build_search_filter(self, request: HttpRequest, term: str) -> Q:
        """Return the filter for a search term. It must use only indexed lookups."""
        if isinstance(getattr(self.opts.pk, "target_field", self.opts.pk), UUIDField) and (
            id_range := parse_short_id(term)
        ):
            return Q(pk__gte=id_range[0], pk__lte=id_range[1])
        try:
            return Q(pk=self.opts.pk.to_python(term))
        except ValidationError:
            return Q(pk__in=[])

    def change_view(
        self, request: HttpRequest, object_id: str, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        if request.method == "POST":
            raise PermissionDenied
        instance = self.get_viewable_object(request, object_id)
        context = self.get_detail_context(request, instance)
        return self.render_detail(request, str(self.opts.model_name), instance, context)

    def get_viewable_object(self, request: HttpRequest, object_id: str) -> Any:
        """Return the object, or raise `PermissionDenied` or `Http404`."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        if (instance := self.get_object(request, unquote(object_id))) is None:
            raise Http404
        return instance

    def render_detail(
        self, request: HttpRequest, template_name: str, instance: Model, context: dict[str, Any]
    ) -> HttpResponse:
        request.current_app = self.admin_site.name
        defaults = {"opts": self.opts, "original": instance, "title": str(instance)}
        context = self.admin_site.each_context(request) | defaults | {"media": self.media} | context
        return TemplateResponse(request, f"admin/recommender/detail/{template_name}.html", context)


class VisitorDataAdmin(EventLogAdmin):
    """An admin for a model with a `visitor` foreign key, which staff can filter and search by."""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = (
            super().get_queryset(request).annotate(simulated=F("visitor__simulated"))
        )
        return rows

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest) -> bool:
        if lookup == "visitor":
            return bool(ID_PATTERN.fullmatch(value))
        return super().lookup_allowed(lookup, value, request)

    def build_search_filter(self, request: HttpRequest, term: str) -> Q:
        condition = super().build_search_filter(request, term)
        return condition | Q(visitor=term) if ID_PATTERN.fullmatch(term) else condition

    @admin.display(description="Visitor")
    def render_visitor_link(self, row: Any) -> str:
        url, badge = get_visitor_url(row.visitor_id), SIMULATED_BADGE if row.simulated else ""
        return format_html('<a href="{}">Visitor {}</a>{}', url, row.visitor_id, badge)
