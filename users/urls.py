"""URLs of the privacy and account pages."""

from allauth.account import views as allauth
from django.urls import include, path, re_path

from users import account_views, views

app_patterns = [
    path("privacy/", views.show_privacy_page, name="privacy"),
    path("privacy/agree/", views.grant_consent, name="agree"),
    path("privacy/decline/", views.withdraw_consent, name="decline"),
    path("privacy/forget/", views.reset_history, name="forget"),
    path("privacy/download/", views.download_data, name="download"),
    path("accounts/delete/", views.delete_account, name="delete"),
]
urlpatterns = [
    path("", include((app_patterns, "users"))),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/signup/", account_views.SignupView.as_view(), name="account_signup"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/reauthenticate/", allauth.reauthenticate, name="account_reauthenticate"),
    path("accounts/email/", account_views.edit_email, name="account_email"),
    path(
        "accounts/confirm-email/<key>/", account_views.confirm_email, name="account_confirm_email"
    ),
    path(
        "accounts/password/change/",
        account_views.PasswordChangeView.as_view(),
        name="account_change_password",
    ),
    path(
        "accounts/password/set/",
        account_views.PasswordSetView.as_view(),
        name="account_set_password",
    ),
    path(
        "accounts/password/reset/",
        account_views.PasswordResetView.as_view(),
        name="account_reset_password",
    ),
    path(
        "accounts/password/reset/done/",
        allauth.password_reset_done,
        name="account_reset_password_done",
    ),
    re_path(
        r"^accounts/password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        account_views.PasswordResetFromKeyView.as_view(),
        name="account_reset_password_from_key",
    ),
]
