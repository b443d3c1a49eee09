"""The site's settings. docs/running.md describes the environment variables."""

from pathlib import Path
from urllib.parse import urlsplit

from django.utils.csp import CSP
from jinja2 import StrictUndefined

from config import environment
from operations import log_redaction

PACKAGE_DIR = Path(__file__).resolve().parent
DATA_DIR = environment.ensure_data_directory()

SECRET_KEY = environment.get_configured_secret_key() or environment.get_or_create_secret_key(
    DATA_DIR
)
SECRET_KEY_FALLBACKS = environment.get_str("INNKLING_SECRET_KEY_FALLBACKS").split()
DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
ALLOWED_HOSTS += environment.get_list("INNKLING_HOSTS")

BEHIND_HTTPS_PROXY = environment.get_bool("INNKLING_HTTPS_PROXY", "off")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = BEHIND_HTTPS_PROXY
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if BEHIND_HTTPS_PROXY else None
SECURE_SSL_REDIRECT = BEHIND_HTTPS_PROXY
SECURE_REDIRECT_EXEMPT = ["^healthz$"]
HSTS = environment.get_choice("INNKLING_HSTS", ("host", "preload", "off"), "host")
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if BEHIND_HTTPS_PROXY and HSTS != "off" else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HSTS == "preload"
# These checks ask for HSTS on all subdomains and for preloading, which take months to undo.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"] if HSTS == "host" else []
# X-Forwarded-For is client-supplied, except for the entries that trusted proxies append.
PROXIES = int(environment.get_choice("INNKLING_PROXIES", [*"01234"], f"{BEHIND_HTTPS_PROXY:d}"))
# A proxy returns 502 if the server closes an idle connection just as the proxy reuses it, so this
# must exceed the proxy's idle timeout. With no proxy, each idle client holds a connection.
KEEP_ALIVE_SECONDS = environment.get_int(
    "INNKLING_KEEP_ALIVE_SECONDS", 620 if PROXIES else 75, 0, 86_400, "seconds"
)
METRICS_TOKEN = environment.get_token("INNKLING_METRICS_TOKEN")
DATA_UPLOAD_MAX_MEMORY_SIZE = 1024 * 1024

INSTALLED_APPS = [
    "operations",
    "hotels",
    "trips",
    "users",
    "recommender",
    "allauth",
    "allauth.account",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.sitemaps",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "operations.metrics.build_metrics_middleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "operations.compression.ApiCompressionMiddleware",
    "operations.middleware.DatabaseUnavailableMiddleware",
    "users.idempotency.IdempotentFormMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "users.middleware.delete_cookies_middleware",
    "recommender.host.VisitorMiddleware",
]
CORS_ALLOWED_ORIGINS = environment.get_origins("INNKLING_CORS_ORIGINS")
# An API key must never be in a browser, and pages authenticate by cookie.
CORS_URLS_REGEX = "^/api/(?!v1/server/)"
CORS_EXPOSE_HEADERS = ["Retry-After"]
CORS_MIDDLEWARE = "corsheaders.middleware.CorsMiddleware"
if CORS_ALLOWED_ORIGINS:
    MIDDLEWARE.insert(1, CORS_MIDDLEWARE)
ROOT_URLCONF = "config.urls"
WSGI_APPLICATION = "config.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [PACKAGE_DIR.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    },
    # For the cards and filter options, where Django's engine is too slow.
    {
        "BACKEND": "django.template.backends.jinja2.Jinja2",
        "APP_DIRS": True,
        "OPTIONS": {"undefined": StrictUndefined},
    },
]

DATABASES = {"default": environment.build_database_settings(DATA_DIR)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "users.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "UserAttributeSimilarity")
]

# allauth's is the only back end, so every sign-in is subject to its rate limits.
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
# The email address is optional, and `users.recovery` verifies it.
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_USERNAME_BLACKLIST = ["admin"]
ACCOUNT_ADAPTER = "operations.rate_limits.AccountAdapter"
ACCOUNT_EMAIL_CONFIRMATION_EXPIRE_DAYS = 3
ACCOUNT_RATE_LIMITS = {"reset_password": "20/m/ip,5/900s/key"}
PASSWORD_RESET_TIMEOUT = 3600
LOGIN_REDIRECT_URL = "/"
CSRF_FAILURE_VIEW = "users.views.show_csrf_failure"

MAILERS = environment.build_mailer_settings()
# Mail is optional, and this check reports its absence.
SILENCED_SYSTEM_CHECKS += ["mail.W001"]
SITE_URL = environment.get_site_url(is_required=bool(MAILERS))
DEFAULT_FROM_EMAIL = environment.get_str(
    "INNKLING_MAIL_FROM", f"Innkling <noreply@{urlsplit(SITE_URL).hostname or 'localhost'}>"
)
OPERATOR_CONTACT = environment.get_str("INNKLING_CONTACT")

# Rate limit counters and recent form submissions. The database shares them between servers, with
# or without Redis.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "sign_in_limits",
        "KEY_FUNCTION": "operations.rate_limits.hash_cache_key",
        # The default of 300 would evict counters that are still active.
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}

MAP_TILES = (
    environment.get_url("INNKLING_MAP_TILES", "https", "http")
    or "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
)
MAP_CREDIT = environment.get_str("INNKLING_MAP_CREDIT", "© OpenStreetMap contributors")
PHOTO_HOSTS = [host.lower() for host in environment.get_list("INNKLING_PHOTO_HOSTS")]
# A page that shows the map or third-party photos extends `img-src` for its own response.
SECURE_CSP: dict[str, list[str]] = {
    "default-src": [CSP.NONE],
    "script-src": [CSP.SELF],
    "style-src": [CSP.SELF],
    "connect-src": [CSP.SELF],
    "form-action": [CSP.SELF],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
    "img-src": [CSP.SELF, "data:", *PHOTO_HOSTS],
}

LANGUAGE_CODE = environment.get_str("INNKLING_LANGUAGE", "en")
# Search errors come from DRF, whose translations Django would miss, as it is no installed app.
LOCALE_PATHS = [
    DATA_DIR / "locale",
    environment.find_package_directory("rest_framework") / "locale",
]
TIME_ZONE = "UTC"
STATIC_URL = "/static/"
# Only django-leaflet's copy of Leaflet is used. As an app, it would look for GDAL.
STATICFILES_DIRS = [
    ("leaflet", environment.find_package_directory("leaflet") / "static" / "leaflet")
]
# Serving from the apps' directories makes `collectstatic` unnecessary.
WHITENOISE_USE_FINDERS = True

LOGGING_CONFIG = "operations.log_redaction.configure_logging"
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": "plain",
            "filters": [log_redaction.redact_request_path],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    # Django leaves a HEAD response's body for the server to drop, and Gunicorn warns each time.
    "loggers": {"django": {"level": "ERROR"}, "gunicorn.http.wsgi": {"level": "ERROR"}},
}

REST_FRAMEWORK = {
    "NUM_PROXIES": PROXIES,
    "DEFAULT_SCHEMA_CLASS": "hotels.api.schema.EndpointSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Innkling",
    "VERSION": "1",
    "DESCRIPTION": "Hotel search that learns each visitor's taste. Start with `POST visitors/`.",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
    # The default hook extracts each enum into a component, and derives poor names for them.
    "POSTPROCESSING_HOOKS": [],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}

CELERY_BROKER_URL = environment.get_redis_url()
if CELERY_BROKER_URL.startswith("rediss://"):
    # Kombu's default verifies nothing. `ssl_` parameters in the URL replace these options, and
    # redis-py's defaults, which verify too, then apply.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
CELERY_BROKER_TRANSPORT_OPTIONS = {
    # Tasks refer to visitors by id, so sites that share a Redis must not share a queue.
    "global_keyprefix": environment.get_redis_key_prefix(DATABASES["default"], SECRET_KEY),
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# The database stores each job's due time, so beat needs no schedule file.
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
# Celery would reconnect for each task. The tasks close a broken connection themselves.
CELERY_DB_REUSE_MAX = 1000
# An update must not wait behind a long job while another worker is idle.
CELERY_WORKER_DISABLE_PREFETCH = True

RECOMMENDER = {
    # The version of the text in templates/users/prompt.html. Change it whenever that text changes.
    "CONSENT_WORDING": "site-2",
    "STRATEGY": environment.get_str("INNKLING_STRATEGY", "taste"),
    "BACKGROUND": "celery" if CELERY_BROKER_URL else "thread",
    "JOBS_APART": True,
    "CACHED_ITEMS": environment.get_int("INNKLING_CACHED_HOTELS", 41_000, 1000, 10**7, "hotels"),
    "THROTTLE": environment.get_bool("INNKLING_THROTTLE", "on"),
    "IDLE_VISITOR_DAYS": environment.get_days("INNKLING_IDLE_VISITOR_DAYS", 180),
    "SLATE_DAYS": environment.get_days("INNKLING_SLATE_DAYS", 400),
}
