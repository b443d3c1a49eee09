"""The pages that create, edit and revoke API keys."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils import timezone

from recommender.admin.base import ModelAdmin, ModelForm
from recommender.models import ApiKey
from recommender.visitors.api_keys import issue_api_key


class ApiKeyForm(ModelForm):
    """Shows the scopes as checkboxes."""

    scopes = forms.MultipleChoiceField(choices=ApiKey.Scope, widget=forms.CheckboxSelectMultiple)

    class Meta:
        # The admin's own widget is too narrow for five digits.
        widgets = {"max_per_minute": forms.NumberInput}


@admin.register(ApiKey)
class ApiKeyAdmin(ModelAdmin):
    """Shows a new key once. A key is revoked rather than deleted, so that its record remains."""

    form = ApiKeyForm
    list_display = ["name", "prefix", "format_scopes", "last_used_at", "revoked_at"]
    ordering = ["-created_at"]
    actions = ["revoke_keys"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["prefix", "created_at", "last_used_at", "revoked_at"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: ApiKey, form: Any, change: bool) -> None:
        if change:
            # Saving every field could undo a concurrent revocation.
            obj.save(update_fields=form.changed_data)
        else:
            vars(request)["api_key_token"] = issue_api_key(obj)

    def response_add(
        self, request: HttpRequest, obj: ApiKey, post_url_continue: str | None = None
    ) -> HttpResponse:
        """Render the token directly, because a message would store it in a cookie or session."""
        context = self.admin_site.each_context(request) | {
            "title": f"The API key for {obj}",
            "opts": self.opts,
            "token": vars(request)["api_key_token"],
        }
        return TemplateResponse(request, "admin/recommender/apikey/created.html", context)

    @admin.action(description="Revoke the selected API keys", permissions=["change"])
    def revoke_keys(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> None:
        for api_key in queryset.filter(revoked_at=None):
            api_key.revoked_at = timezone.now()
            api_key.save(update_fields=["revoked_at"])
            self.log_change(request, api_key, "Revoked.")
        self.message_user(request, "Revoked. Requests with these keys now fail.")

    @admin.display(description="Scopes")
    def format_scopes(self, api_key: ApiKey) -> str:
        return ", ".join(api_key.scopes)
