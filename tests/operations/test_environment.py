import stat

import pytest
from django.core.exceptions import ImproperlyConfigured

from config import environment


def test_secret_key_is_stable_and_files_are_owner_only(tmp_path, monkeypatch):
    monkeypatch.setenv("INNKLING_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.delenv("DATABASE_URL", raising=False)
    directory = environment.ensure_data_directory()
    environment.build_database_settings(directory)
    assert environment.get_or_create_secret_key(directory) == environment.get_or_create_secret_key(
        directory
    )
    assert environment.get_or_create_secret_key(directory) != environment.get_or_create_secret_key(
        tmp_path
    )
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode) for path in [directory, *directory.iterdir()]
    }
    assert modes == {"data": 0o700, "secret-key": 0o600, "innkling.sqlite3": 0o600}


def test_invalid_boolean_is_rejected(monkeypatch):
    monkeypatch.setenv("INNKLING_THROTTLE", "maybe")
    with pytest.raises(ImproperlyConfigured, match=r"INNKLING_THROTTLE .* on, off"):
        environment.get_bool("INNKLING_THROTTLE", "on")


def test_invalid_url_error_omits_the_password(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "mysql://me:hunter2@localhost/db")
    with pytest.raises(ImproperlyConfigured, match="must start with postgres") as raised:
        environment.build_database_settings(tmp_path)
    assert "hunter2" not in str(raised.value)


def test_misspelt_certificate_mode_is_rejected(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "rediss://localhost?ssl_cert_reqs=require")
    with pytest.raises(ImproperlyConfigured, match="ssl_cert_reqs=require, but"):
        environment.get_redis_url()


def test_redis_key_prefix_identifies_the_site(tmp_path, monkeypatch):
    def get_prefix(database_url="", directory=tmp_path, generated_key="a", configured_key=""):
        monkeypatch.setenv("DATABASE_URL", database_url)
        monkeypatch.setenv("INNKLING_SECRET_KEY", configured_key)
        database = environment.build_database_settings(directory)
        return environment.get_redis_key_prefix(database, configured_key or generated_key)

    (other_directory := tmp_path / "other").mkdir()
    prefixes = [
        get_prefix(),
        get_prefix(directory=other_directory),
        get_prefix(generated_key="b"),
        get_prefix("postgres://localhost/a"),
        get_prefix("postgres://localhost/b"),
        get_prefix("postgres://localhost:5433/a"),
        get_prefix("postgres://db.invalid/a"),
        get_prefix("postgres://localhost/a", configured_key="c"),
    ]
    assert len(set(prefixes)) == len(prefixes)
    assert get_prefix() == prefixes[0]
    assert get_prefix("postgres://localhost/a", other_directory, "b") == prefixes[3]
