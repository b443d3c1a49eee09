"""Validated environment variables, the private data directory, and the secret key."""

import os
import secrets
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.utils.crypto import salted_hmac

MIN_TOKEN_LENGTH = 16
SMTP_TIMEOUT_SECONDS = 10
REDIS_CERTIFICATE_MODES = {
    "required",
    "optional",
    "none",
    "CERT_REQUIRED",
    "CERT_OPTIONAL",
    "CERT_NONE",
}
# These detect a host that fails without closing its connections. DATABASE_URL can override them.
POSTGRESQL_TIMEOUTS = {
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}


def get_str(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def get_list(name: str) -> list[str]:
    """Return the variable's values, which commas or spaces separate."""
    return get_str(name).replace(",", " ").split()


def get_choice(name: str, choices: Collection[str], default: str) -> str:
    value = get_str(name, default).lower()
    if value not in choices:
        raise ImproperlyConfigured(
            f"{name} is {value!r}, but must be one of: {', '.join(choices)}."
        )
    return value


def get_bool(name: str, default: str) -> bool:
    return get_choice(name, ("on", "off"), default) == "on"


def get_days(name: str, default: int) -> int:
    return get_int(name, default, 1, 36_500, "days")


def get_int(name: str, default: int, minimum: int, maximum: int, unit: str) -> int:
    value = get_str(name, str(default))
    if not (value.isdecimal() and len(value) <= 20 and minimum <= int(value) <= maximum):
        raise ImproperlyConfigured(
            f"{name} is {value!r}, but must be from {minimum} to {maximum} {unit}."
        )
    return int(value)


def get_token(name: str) -> str:
    if (value := get_str(name)) and len(value) < MIN_TOKEN_LENGTH:
        raise ImproperlyConfigured(f"{name} must have {MIN_TOKEN_LENGTH} characters or more.")
    return value


def get_url(name: str, *schemes: str) -> str:
    value = get_str(name)
    prefixes = tuple(f"{scheme}://" for scheme in schemes)
    if value and not value.startswith(prefixes):
        # The message omits the value, which may contain a password.
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(prefixes)}.")
    return value


def get_redis_url() -> str:
    """Return `REDIS_URL`. Kombu would disable verification for a misspelt `ssl_cert_reqs`."""
    url = get_url("REDIS_URL", "redis", "rediss")
    for mode in parse_qs(urlsplit(url).query).get("ssl_cert_reqs", ()):
        if mode not in REDIS_CERTIFICATE_MODES:
            raise ImproperlyConfigured(
                f"REDIS_URL has ssl_cert_reqs={mode}, but it must be required, optional or none."
            )
    return url


def get_redis_key_prefix(database: dict[str, Any], secret_key: str) -> str:
    """Return a prefix that all processes of this site share, and no other site does.

    The key separates sites with the same database address, as in two containers. A generated key
    counts only on SQLite, because the processes of a PostgreSQL site may have different ones.
    """
    secret = secret_key if database["ENGINE"].endswith("sqlite") else get_configured_secret_key()
    address = repr([str(database.get(name)) for name in ("HOST", "PORT", "NAME")])
    digest = salted_hmac("redis-key-prefix", address, secret, algorithm="sha256").hexdigest()
    return f"innkling:{digest[:16]}:"


def build_mailer_settings() -> dict[str, Any]:
    """Return Django's `MAILERS` for `INNKLING_SMTP_URL`, which is empty if that is unset."""
    if not (value := get_url("INNKLING_SMTP_URL", "smtp", "smtps", "smtp+plain")):
        return {}
    url = _parse_server_url("INNKLING_SMTP_URL", value)
    options = {
        "host": url.hostname,
        "port": url.port,
        "username": unquote(url.username or ""),
        "password": unquote(url.password or ""),
        "use_tls": url.scheme == "smtp",
        "use_ssl": url.scheme == "smtps",
        "timeout": SMTP_TIMEOUT_SECONDS,
    }
    return {
        "default": {"BACKEND": "django.core.mail.backends.smtp.EmailBackend", "OPTIONS": options}
    }


def get_site_url(is_required: bool) -> str:
    """Return `INNKLING_SITE_URL` without a trailing slash."""
    if value := get_url("INNKLING_SITE_URL", "https", "http"):
        _parse_server_url("INNKLING_SITE_URL", value)
    elif is_required:
        raise ImproperlyConfigured(
            "INNKLING_SMTP_URL requires INNKLING_SITE_URL, such as https://hotels.example, "
            "for the links in mail."
        )
    return value.removesuffix("/")


def get_origins(name: str) -> list[str]:
    """Return the variable's origins, as a browser writes them in the `Origin` header."""
    origins = [value.lower().removesuffix("/") for value in get_list(name)]
    for origin in origins:
        if _parse_server_url(name, origin).scheme not in ("http", "https") or "*" in origin:
            raise ImproperlyConfigured(f"{name} must list origins, such as https://hotels.example.")
    return origins


def _parse_server_url(name: str, value: str) -> SplitResult:
    """Parse a URL that must have a host, a valid port if any, and no path, query or fragment."""
    with suppress(ValueError):
        url = urlsplit(value)
        if (
            url.hostname
            and url.port != 0
            and not (url.path.strip("/") or url.query or url.fragment)
        ):
            return url
    # The message omits the value, which may contain a password.
    raise ImproperlyConfigured(
        f"{name} must end with a host and an optional port. Percent-encode any password."
    )


def find_package_directory(name: str) -> Path:
    """Return the directory of package `name` without importing it."""
    if not (spec := find_spec(name)) or not spec.origin:
        raise ImproperlyConfigured(f"The package {name} is not installed.")
    return Path(spec.origin).parent


def ensure_data_directory() -> Path:
    """Return the data directory, creating it with owner-only permissions if it is missing."""
    directory = Path(get_str("INNKLING_DATA_DIR", "innkling-data")).expanduser().resolve()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"INNKLING_DATA_DIR cannot be used: {error}.") from error
    return directory


def get_configured_secret_key() -> str:
    return get_str("INNKLING_SECRET_KEY")


def get_or_create_secret_key(data_directory: Path) -> str:
    path = data_directory / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=data_directory) as temporary_file:
            temporary_file.write(secrets.token_urlsafe(50))
            temporary_file.flush()
            # Linking is atomic, so processes that start concurrently read the same key.
            with suppress(FileExistsError):
                os.link(temporary_file.name, path)
    return path.read_text()


def replace_secret_key(data_directory: Path, key: str) -> None:
    """Store `key`, and keep the old key under a new name, as another database may need it."""
    path = data_directory / "secret-key"
    if get_or_create_secret_key(data_directory) != key:
        path.rename(data_directory / f"secret-key-until-{time.time_ns()}")
        path.touch(mode=0o600)
        path.write_text(key)


def build_database_settings(data_directory: Path) -> dict[str, Any]:
    """Return the settings for `DATABASE_URL`, or else for a SQLite file in `data_directory`."""
    if database_url := get_url("DATABASE_URL", "postgres", "postgresql"):
        settings: dict[str, Any] = environ.Env.db_url_config(database_url)
        # Each thread has a persistent connection. While the server is down, a pool would block
        # requests until its timeout, whereas a refused connection fails immediately.
        return settings | {
            "ENGINE": "operations.db.postgresql",
            "CONN_MAX_AGE": None,
            "OPTIONS": POSTGRESQL_TIMEOUTS | settings.get("OPTIONS", {}),
        }
    path = data_directory / "innkling.sqlite3"
    if not path.exists():
        # SQLite would create it world-readable. Its journals inherit this mode.
        path.touch(mode=0o600)
    return {
        "ENGINE": "operations.db.sqlite",
        "NAME": path,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that later writes fails at once if another writer is active.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
