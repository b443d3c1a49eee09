"""The visitor pages: history, posterior, and the recompute, export, reset and erase actions."""

import re
from contextlib import suppress
from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Model, OuterRef, Q, QuerySet, Subquery
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed, JsonResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.html import format_html

from recommender.admin.event_log import (
    SIMULATED_BADGE,
    EventLogAdmin,
    can_view,
    get_visitor_url,
    parse_short_id,
)
from recommender.admin.item_search import search_events
from recommender.admin.posteriors import summarise_posterior
from recommender.admin.timeline import get_constraints_context, get_timeline_context
from recommender.exceptions import VisitorErasedError
from recommender.learning.updates import recompute_visitor
from recommender.models import Constraint, Event, Posterior, Slate, Visitor
from recommender.serving.export import export_visitor
from recommender.tracking.controls import reset_visitor
from recommender.visitors.lifecycle import erase_visitor

EXPORTED_MODELS: list[type[Model]] = [Slate, Event, Constraint, Posterior]
MAX_POSTERIORS = 20
MAX_SEARCH_MATCHES = 10_000


@admin.register(Visitor)
class VisitorAdmin(EventLogAdmin):
    """Shows a visitor. Each section needs the view permission of its model."""

    deferred_fields = ["seen", "dismissed"]
    list_filter = ["simulated"]
    search_help_text = (
        "A visitor's number or support code, part of a username, a slate's id, "
        "or the name of an item that they recently chose."
    )

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        user_columns = ["user"] if can_view(request, get_user_model()) else []
        return [
            "render_name",
            *user_columns,
            "support_code",
            "get_last_visit",
            "consented_at",
            "revision",
            "is_up_to_date",
        ]

    def get_list_select_related(self, request: HttpRequest) -> list[str]:
        return ["user"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        def select_latest(rows: QuerySet[Any]) -> Subquery:
            own_rows = rows.filter(visitor=OuterRef("pk")).order_by("-created_at")
            return Subquery(own_rows.values("created_at")[:1])

        visitors: QuerySet[Any] = super().get_queryset(request)
        annotated_visitors: QuerySet[Any] = visitors.annotate(
            last_slate_at=select_latest(Slate.objects.all()),
            last_event_at=select_latest(Event.objects.all()),
        )
        return annotated_visitors

    @admin.display(description="Last visit")
    def get_last_visit(self, visitor: Any) -> Any:
        return max(filter(None, [visitor.last_slate_at, visitor.last_event_at]), default=None)

    @admin.display(description="Visitor")
    def render_name(self, visitor: Visitor) -> str:
        return format_html("{}{}", visitor, SIMULATED_BADGE if visitor.simulated else "")

    @admin.display(description="Up to date", boolean=True)
    def is_up_to_date(self, visitor: Visitor) -> bool:
        return visitor.processed_revision >= visitor.revision

    def build_search_filter(self, request: HttpRequest, term: str) -> Q:
        condition, user_model = super().build_search_filter(request, term), get_user_model()
        if can_view(request, user_model):
            users = user_model._default_manager.filter(
                **{f"{user_model.USERNAME_FIELD}__folded_contains": term}
            )
            condition |= Q(user__in=list(users.values_list("pk", flat=True)[:MAX_SEARCH_MATCHES]))
        if re.fullmatch("[0-9a-f]{12}", code := re.sub(r"[-\s]", "", term.lower())):
            # A range uses the unique index, which SQLite's LIKE does not.
            condition |= Q(token_hash__range=(code, code.ljust(64, "f")))
        if can_view(request, Slate) and (id_range := parse_short_id(term)):
            slates = Slate.objects.filter(pk__range=id_range)
            condition |= Q(pk__in=list(slates.values_list("visitor", flat=True)))
        if can_view(request, Event):
            events = search_events(self.admin_site, request, term).order_by("-visitor")
            visitor_ids = events.values_list("visitor", flat=True).distinct()
            condition |= Q(pk__in=list(visitor_ids[:MAX_SEARCH_MATCHES]))
        return condition

    def get_detail_context(self, request: HttpRequest, visitor: Visitor) -> dict[str, Any]:
        context: dict[str, Any] = {
            "allowed": _get_allowed_actions(request)
            | {"erase": self.has_delete_permission(request)},
            "account": visitor.user if can_view(request, get_user_model()) else None,
            "is_stale": not self.is_up_to_date(visitor),
        }
        if can_view(request, Event):
            active_events = visitor.events.filter(undone=False).values_list("type")
            counts = dict(active_events.annotate(Count("pk")))
            context["events"] = {
                "total": sum(counts.values()),
                "types": [
                    (label, counts[value]) for value, label in Event.Type.choices if value in counts
                ],
            }
        if can_view(request, Slate):
            context["timeline"] = get_timeline_context(request, visitor)
        if can_view(request, Constraint):
            context["constraints"] = get_constraints_context(request, visitor)
        if can_view(request, Posterior):
            queryset = visitor.posteriors.order_by("-updated_at").defer("shortlist")
            if posteriors := list(queryset[:MAX_POSTERIORS]):
                by_id = {str(posterior.pk): posterior for posterior in posteriors}
                selected = by_id.get(request.GET.get("posterior", ""), posteriors[0])
                context["summary"] = summarise_posterior(selected, visitor.revision)
            context["posteriors"] = posteriors
        return context

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.action_view)
        action_urls = [
            path(f"<object_id>/{name}/", view, {"action": name}, f"recommender_visitor_{name}")
            for name in ("recompute", "reset", "export")
        ]
        return action_urls + super().get_urls()

    def action_view(self, request: HttpRequest, object_id: str, action: str) -> HttpResponse:
        """Run `action` on a POST. A GET of "reset" renders its confirmation page."""
        visitor = self.get_viewable_object(request, object_id)
        if not _get_allowed_actions(request)[action]:
            raise PermissionDenied
        if request.method != "POST":
            if action == "reset":
                return self.render_detail(request, "reset", visitor, {"title": f"Reset {visitor}?"})
            return HttpResponseNotAllowed(["POST"])
        if action == "export":
            self.log_change(request, visitor, "Exported.")
            headers = {"Content-Disposition": f'attachment; filename="visitor-{visitor.pk}.json"'}
            return JsonResponse(
                export_visitor(visitor), headers=headers, json_dumps_params={"indent": 2}
            )
        try:
            if action == "reset":
                reset_visitor(visitor)
                self.message_user(request, f"{visitor} is a newcomer again.", "success")
            elif recompute_visitor(visitor):
                self.message_user(request, f"{visitor} was recomputed.", "success")
            else:
                self.message_user(request, "The strategy failed. See the log.", "error")
        except VisitorErasedError:
            raise Http404 from None
        self.log_change(request, visitor, "Reset." if action == "reset" else "Recomputed.")
        return redirect(get_visitor_url(visitor.pk))

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return admin.ModelAdmin.has_delete_permission(self, request, obj)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Skip the permission check of related rows, which staff cannot delete individually."""
        return [f"{visitor}, with all their history" for visitor in objs], {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Visitor) -> None:
        with suppress(VisitorErasedError):
            erase_visitor(obj)

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Visitor]) -> None:
        for visitor in queryset:
            self.delete_model(request, visitor)


def _get_allowed_actions(request: HttpRequest) -> dict[str, bool]:
    return {
        "recompute": request.user.has_perm("recommender.change_posterior"),
        "reset": request.user.has_perms(["recommender.delete_slate", "recommender.delete_event"]),
        "export": all(can_view(request, model) for model in EXPORTED_MODELS),
    }
