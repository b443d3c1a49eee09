"""The list of handled errors."""

from django.contrib import admin

from recommender.admin.base import ReadOnlyAdmin
from recommender.models import Failure


@admin.register(Failure)
class FailureAdmin(ReadOnlyAdmin):
    """Lists handled errors, newest first."""

    list_display = ["error", "count", "stage", "last_at"]
    list_filter = ["stage"]
    ordering = ["-last_at"]
