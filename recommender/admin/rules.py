"""The pages for business rules, which boost, pin or block an item."""

from collections.abc import Iterator, Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Case, QuerySet, Value, When
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from recommender.admin.base import ModelAdmin
from recommender.admin.item_search import MAX_MATCHES, can_search, is_listed, search_items
from recommender.catalogues.labels import get_titles
from recommender.catalogues.registry import CATALOGUES
from recommender.models import CatalogueState, Rule
from recommender.models.catalogues import VALID_YEARS
from recommender.tables.text import normalise_text
from recommender.web.stale_forms import VersionedForm

ACTIVE, SCHEDULED, INEFFECTIVE, ENDED = STATES = "In force", "Scheduled", "No effect", "Ended"
GLOBAL_SCOPE_LABEL = "Everywhere"
ACTION_LABELS = {
    Rule.Action.BOOST: "Boost: move it up from the rank that it earns",
    Rule.Action.PIN: "Pin: put it at a fixed position",
    Rule.Action.BLOCK: "Block: leave it out of lists",
}


def _attach_titles(rules: Sequence[Rule]) -> None:
    """Set `title` on each rule, with one lookup for each catalogue."""
    titles = get_titles((rule.catalogue, rule.item) for rule in rules)
    for rule in rules:
        rule.title = titles[rule.catalogue, rule.item]


def _find_ineffective_ids(rules: Sequence[Rule]) -> Iterator[int]:
    """Yield the ids of the `rules` whose item is unlisted, or is no longer in their scope."""
    for name in {rule.catalogue for rule in rules}:
        own_rules = [rule for rule in rules if rule.catalogue == name]
        titles = get_titles((name, rule.item) for rule in own_rules)
        keys = [key for (_, key), title in titles.items() if title.is_listed]
        scopes = CATALOGUES[name].scopes_of(keys) if keys else {}
        for rule in own_rules:
            if rule.item not in scopes or (
                rule.scope not in ("", scopes[rule.item])
                and rule.scope not in CATALOGUES[name].scopes_holding(rule.item)
            ):
                yield rule.pk


def _get_affected_scopes(rule: Rule, scope: str) -> set[str]:
    """Return the scopes whose lists the item of `rule` is steered in, if the rule has `scope`."""
    catalogue = CATALOGUES.get(rule.catalogue)
    if scope or not (catalogue and catalogue.has_scopes):
        return {scope}
    return set(catalogue.scopes_holding(rule.item))


def _get_item_params(request: HttpRequest) -> dict[str, str]:
    """Return a new rule's catalogue and item from the query string. `add_view` validates them."""
    return {field: request.GET.get(field, "") for field in ("catalogue", "item")}


class RuleForm(VersionedForm):
    """Edits a rule whose item is fixed by the instance or by `item_params`."""

    action = forms.ChoiceField(choices=ACTION_LABELS.items(), widget=forms.RadioSelect)
    scope = forms.ChoiceField(label="In searches of", required=False)
    # A separate field, so that a block defaults to every scope.
    block_scope = forms.ChoiceField(label="Block it in", required=False)
    item_params: dict[str, str]

    def __init__(self, *args: Any, instance: Rule | None = None, **kwargs: Any) -> None:
        rule = instance or Rule(**self.item_params)
        _attach_titles([rule])
        kwargs["initial"] = {"block_scope": rule.scope if rule.action == Rule.Action.BLOCK else ""}
        super().__init__(*args, instance=rule, **kwargs)
        catalogue = CATALOGUES.get(rule.catalogue)
        item_scopes = catalogue.scopes_holding(rule.item) if catalogue else {}
        scopes = {**item_scopes, "": GLOBAL_SCOPE_LABEL}
        # The item may have left the rule's scope, and saving must not widen that scope.
        scopes.setdefault(rule.scope, rule.scope)
        for name in "scope", "block_scope":
            self.fields[name].choices = scopes.items()  # type: ignore[attr-defined]
        if not rule.pk:
            self.initial["scope"] = next(iter(scopes))
        if "starts_at" in self.fields:
            self["starts_at"].help_text = f"Times are in {timezone.get_current_timezone_name()}."

    def clean(self) -> None:
        super().clean()
        values = self.cleaned_data
        if values.get("ends_at") and not self.instance.pk and values["ends_at"] <= timezone.now():
            self.add_error("ends_at", "This is in the past, so the rule would never apply.")
        if values.get("action") == Rule.Action.BLOCK:
            values["scope"] = values.get("block_scope", "")
        if not self.errors and values["action"] == Rule.Action.PIN:
            self._check_pin_conflict(**values)

    def _check_pin_conflict(self, starts_at: Any, ends_at: Any, **values: Any) -> None:
        """Reject a pin that overlaps another in position and period, in any scope."""
        now, rule = timezone.now(), self.instance
        # `Rule.clean` rejects such a year next, and a query could not convert it to UTC.
        has_invalid_year = any(
            time.year not in VALID_YEARS for time in (starts_at, ends_at) if time
        )
        if has_invalid_year or (ends_at and ends_at <= now):
            return
        # The row lock serialises concurrent submissions.
        CatalogueState.objects.select_for_update().get_or_create(name=rule.catalogue)
        lookups = {field: values[field] for field in ("action", "position")}
        pins = Rule.objects.filter(catalogue=rule.catalogue, **lookups)
        pins = pins.exclude(pk=rule.pk).exclude(ends_at__lte=max(starts_at, now))
        scopes = _get_affected_scopes(rule, values["scope"])
        for pin in pins.filter(starts_at__lt=ends_at) if ends_at else pins:
            if scopes & _get_affected_scopes(pin, pin.scope):
                _attach_titles([pin])
                self.add_error("position", f"“{pin.title}” is pinned there in that period.")
                return


class ItemSearchForm(forms.Form):
    """Validates the item search query."""

    q = forms.CharField(max_length=200, required=False)


class StateFilter(admin.SimpleListFilter):
    """Filters by the `state` annotation of `RuleAdmin.get_queryset`."""

    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(state, state) for state in STATES]

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(state=self.value()) if self.value() else queryset


@admin.register(Rule)
class RuleAdmin(ModelAdmin):
    """Edits rules. Adding one takes two steps: an item search, then the form."""

    form = RuleForm
    fields = [
        "action",
        "position",
        "factor",
        "scope",
        "block_scope",
        "starts_at",
        "ends_at",
        "version",
    ]
    list_display = [
        *("get_title", "format_effect", "format_scope"),
        *("get_state", "starts_at", "ends_at"),
    ]
    list_filter = [StateFilter, "action"]
    ordering = ["-starts_at"]
    search_fields = ["=item", "scope"]
    actions = ["end_rules"]

    class Media:
        css = {"all": ["recommender/rules.css"]}

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rule]:
        now = timezone.now()
        open_rules = list(Rule.objects.exclude(ends_at__lte=now))
        state = Case(
            When(ends_at__lte=now, then=Value(ENDED)),
            When(pk__in=list(_find_ineffective_ids(open_rules)), then=Value(INEFFECTIVE)),
            When(starts_at__gt=now, then=Value(SCHEDULED)),
            default=Value(ACTIVE),
        )
        rules: QuerySet[Rule] = super().get_queryset(request).annotate(state=state)
        return rules

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Rule], search_term: str
    ) -> tuple[QuerySet[Rule], bool]:
        """Match item titles as well as `search_fields`."""
        matches, may_have_duplicates = super().get_search_results(request, queryset, search_term)
        if query := normalise_text(search_term):
            titles = get_titles(queryset.values_list("catalogue", "item"))
            keys = [key for (_, key), title in titles.items() if query in normalise_text(title)]
            matches |= queryset.filter(item__in=keys)
        return matches, may_have_duplicates

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        _attach_titles(changelist.result_list)
        return changelist

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        name, key = _get_item_params(request).values()
        if name in CATALOGUES and is_listed(CATALOGUES[name], key):
            return super().add_view(request, *args, **kwargs)
        return self._render_item_search(request)

    def _render_item_search(self, request: HttpRequest) -> HttpResponse:
        site, form, catalogues = self.admin_site, ItemSearchForm(request.GET), CATALOGUES.values()
        query = form.cleaned_data["q"] if form.is_valid() else ""
        matches = [
            match
            for catalogue in (catalogues if query else ())
            for match in search_items(site, request, catalogue, query)
        ]
        item_names = " or ".join(dict.fromkeys(catalogue.item_name for catalogue in catalogues))
        context = site.each_context(request) | {
            "title": f"Which {item_names} is the rule for?",
            "opts": self.opts,
            "media": self.media,
            "form": form,
            "query": query,
            "matches": matches,
            "is_truncated": len(matches) >= MAX_MATCHES,
            "is_item_unlisted": "item" in request.GET,
            "can_search": any(can_search(site, request, catalogue) for catalogue in catalogues),
        }
        request.current_app = site.name
        return TemplateResponse(request, "admin/recommender/rule/find_item.html", context)

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        # Django creates a form class for each request, so a class attribute is safe.
        form_class: Any = super().get_form(request, obj, change, **kwargs)
        form_class.item_params = _get_item_params(request)
        return form_class

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        """Ignore the query string, because Django fails on a date-time value from it."""
        return {}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context["subtitle"] = context["adminform"].form.instance.title
        return super().render_change_form(request, context, *args, **kwargs)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        is_editable = not obj or self.has_change_permission(request, obj)
        return [name for name in self.fields if is_editable or name != "block_scope"]

    @admin.display(description="item")
    def get_title(self, rule: Rule) -> str:
        return rule.title

    @admin.display(description="effect", ordering="action")
    def format_effect(self, rule: Rule) -> str:
        details = {"pin": f" at position {rule.position}", "boost": f" by {rule.factor}"}
        return rule.get_action_display() + details.get(rule.action, "")

    @admin.display(description="where", ordering="scope")
    def format_scope(self, rule: Rule) -> str:
        return rule.scope or GLOBAL_SCOPE_LABEL

    @admin.display(description="state", ordering="state")
    def get_state(self, rule: Any) -> str:
        return str(rule.state)

    @admin.action(description="End selected rules now", permissions=["change"])
    def end_rules(self, request: HttpRequest, queryset: QuerySet[Rule]) -> None:
        now = timezone.now()
        rules = list(queryset.exclude(ends_at__lte=now))
        for rule in rules:
            rule.starts_at, rule.ends_at = min(rule.starts_at, now), now
            rule.save()
            self.log_change(request, rule, "Ended.")
        self.message_user(request, f"Ended: {len(rules):,}.")
