"""Upgrades from backups that released versions wrote, of generated hotels and visitors.

A restore creates that version's schema, loads the rows, and applies the later migrations.
"""

import json
import sqlite3
from contextlib import closing
from importlib import import_module
from operator import itemgetter
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.support.clients import (
    HTTPS,
    HttpBrowser,
    RetryingVisitor,
    click_concurrently,
    send_request,
)
from tests.support.site import Site, kill_process_group, wait_until

pytestmark = pytest.mark.xdist_group("upgrade")
FIRST_BACKUP = Path(__file__).parent / "released" / "0.1.0.zip"
FIRST_SNAPSHOT = json.loads(FIRST_BACKUP.with_suffix(".json").read_text())
AUTHORIZATION = {"Authorization": f"Bearer {FIRST_SNAPSHOT['token']}"}
THIRD_BACKUP = FIRST_BACKUP.with_name("0.3.0.zip")
THIRD_SNAPSHOT = json.loads(THIRD_BACKUP.with_suffix(".json").read_text())
OTHER_STRATEGIES = "thesis", "factors", "hybrid"
LATEST_POPULATION_QUERY = (
    "SELECT population_version FROM recommender_slate ORDER BY created_at DESC LIMIT 1"
)
IMPORT_RATING = (
    "from hotels.catalogue import HOTELS; from recommender.host import import_ratings;"
    "import_ratings(HOTELS, {('ann@example.com', '1'): 8})"
)


def create_site(**variables):
    return Site(REDIS_URL="", INNKLING_HTTPS_PROXY="on", **variables)


@pytest.fixture(scope="module")
def upgraded_site():
    with create_site() as site:
        site.run("restore", FIRST_BACKUP)
        yield site.serve("serve", "--workers", 1)


def read_manifest(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def contains_values(actual, original):
    """Return whether `actual` equals `original`, apart from keys that later versions added."""
    if isinstance(original, dict):
        return all(
            key in actual and contains_values(actual[key], original[key]) for key in original
        )
    if isinstance(original, list):
        return len(actual) == len(original) and all(
            map(contains_values, actual, original, strict=False)
        )
    return actual == original


def test_first_release_migrates_and_is_served(upgraded_site):
    manifest = read_manifest(FIRST_BACKUP)
    assert [name for app, name in manifest["migrations"] if app == "recommender"] == [
        "0001_initial"
    ]
    for name in "visitor", "slate", "event", "posterior", "constraint", "population":
        rows = manifest["tables"][f"recommender_{name}"]["rows"]
        assert (
            upgraded_site.execute_sql(f"SELECT COUNT(*) FROM recommender_{name}")
            == [(rows,)]
            != [(0,)]
        )
    assert contains_values(
        send_request(upgraded_site.url, "GET", "/api/v1/me/export/", None, AUTHORIZATION).json(),
        FIRST_SNAPSHOT["app"],
    )

    slate = send_request(
        upgraded_site.url, "POST", "/api/v1/slates/", '{"destination": "paris"}', AUTHORIZATION
    ).json()
    assert (slate["strategy"], slate["fallback"]) == ("taste", None)
    assert upgraded_site.execute_sql(LATEST_POPULATION_QUERY) == [(1,)]
    # This visitor always chose the most expensive hotel.
    prices = sorted(
        price for (price,) in upgraded_site.execute_sql("SELECT price FROM hotels_hotel")
    )
    assert sum(item["hotel"]["price"] > prices[len(prices) // 2] for item in slate["items"]) >= 4
    (dismissed,) = [
        event["item"] for event in FIRST_SNAPSHOT["app"]["events"] if event["type"] == "dismiss"
    ]
    assert dismissed not in [str(item["hotel"]["id"]) for item in slate["items"]]

    browser = HttpBrowser(upgraded_site.url)
    assert browser.sign_in("generated", FIRST_SNAPSHOT["password"]).status == 302
    assert contains_values(
        browser.open("/privacy/download/").json()["events"], FIRST_SNAPSHOT["account"]["events"]
    )
    upgraded_site.execute_sql("UPDATE users_user SET is_staff = true, is_superuser = true")
    pages = "/destinations/paris/", "/taste/", "/saved/", "/admin/recommender/population/1/change/"
    assert [browser.open(page).status for page in pages] == [200] * 4
    assert upgraded_site.execute_sql("SELECT error FROM recommender_failure") == []


def decode_json(value):
    """Decode a JSON column, whose spacing and key order differ on PostgreSQL."""
    return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else value


def read_tables(path):
    """Return a backup's rows by table, except Django's model lists, which migrations extend."""
    with ZipFile(path) as archive:
        return {
            name: [
                dict(zip(table["columns"], map(decode_json, json.loads(line)), strict=True))
                for line in archive.read(f"{name}.jsonl").splitlines()
            ]
            for name, table in read_manifest(path)["tables"].items()
            if name not in ("auth_permission", "django_content_type")
        }


def apply_renames(tables):
    """Return the tables of an earlier release under the current table and column names."""
    migration = import_module("recommender.migrations.0011_standard_names")
    models = {old.lower(): new.lower() for old, new in migration.RENAMED_MODELS.items()}
    renamed_tables = {}
    for table, rows in tables.items():
        app, _, model = table.partition("_")
        model = models.get(model, model)
        fields = migration.RENAMED_FIELDS.get(model, {})
        columns = fields | {f"{old}_id": f"{new}_id" for old, new in fields.items()}
        renamed_tables[f"{app}_{model}"] = [
            {columns.get(column, column): value for column, value in row.items()} for row in rows
        ]
    return renamed_tables


def test_every_value_of_the_second_release_is_preserved():
    with create_site() as site:
        site.run("restore", old := FIRST_BACKUP.with_name("0.2.0.zip"))
        site.run("backup", new := site.directory / "new.zip")
        original, actual = read_tables(old), read_tables(new)
        assert all(original[f"recommender_{name}"] for name in ("rule", "experiment", "dailytotal"))
        expected = apply_renames(original)
        assert [
            name for name in expected if not contains_values(actual[name], expected[name])
        ] == []
        browser = HttpBrowser(site.serve("serve", "--workers", 1).url)
        assert browser.sign_in("generated", FIRST_SNAPSHOT["password"]).status == 302
        assert len(browser.open("/privacy/download/").json()["events"]) == 3


@pytest.fixture(scope="module")
def third_release():
    """Yield a site restored from the backup of 0.3.0, and its tables directly after migration."""
    with create_site() as site:
        site.run("restore", THIRD_BACKUP)
        site.run("backup", backup := site.directory / "migrated.zip")
        yield site, read_tables(backup)


def test_every_value_of_the_third_release_is_preserved(third_release):
    _, actual = third_release
    expected = apply_renames(read_tables(THIRD_BACKUP))
    assert [name for name, rows in expected.items() if not rows] == []
    # A backup from PostgreSQL has no row order, so sort by the first column: the primary key.
    for name, rows in expected.items():
        get_key = itemgetter(next(iter(rows[0])))
        rows.sort(key=get_key)
        actual[name].sort(key=get_key)
    # A migration replaces each rater's digest with a keyed one, so only a bijection is expected.
    ratings = expected["recommender_importedrating"], actual["recommender_importedrating"]
    pairs = {(old.pop("rater"), new["rater"]) for old, new in zip(*ratings, strict=True)}
    assert len(pairs) == len(dict(pairs)) == len({new for _, new in pairs}) == 12
    assert [name for name in expected if not contains_values(actual[name], expected[name])] == []


@pytest.mark.parametrize(
    ("strategy", "visitor_names"),
    [("taste", ["taste", "dated", "account"]), *((name, [name]) for name in OTHER_STRATEGIES)],
)
def test_visitors_of_the_third_release_are_served(third_release, strategy, visitor_names):
    site, tables = third_release
    rules = {rule["action"]: int(rule["item"]) for rule in tables["recommender_rule"]}
    (population_id,) = [
        row["id"] for row in tables["recommender_population"] if row["strategy"] == strategy
    ]
    expected_provenance = strategy, None
    if strategy == "hybrid":
        # As in 0.3.0: the stored blend does not outperform `taste`.
        expected_provenance = "taste", {"from": "hybrid", "cause": "no_gain"}
    site.environment["INNKLING_STRATEGY"] = strategy
    client = site.serve("serve", "--workers", 1).client()
    for name in visitor_names:
        visitor = THIRD_SNAPSHOT["visitors"][name]
        client.headers |= HTTPS | {"Authorization": f"Bearer {visitor['token']}"}
        assert contains_values(client.call("GET", "me/export/"), visitor["export"]), name
        client.call("GET", "me/taste/")
        for stay in {}, {"check_in": "2099-05-01", "check_out": "2099-05-03"}:
            slate = client.call("POST", "slates/", {"destination": "paris", **stay})
            assert (slate["strategy"], slate["fallback"]) == expected_provenance, name
            hotel_ids = [item["hotel"]["id"] for item in slate["items"]]
            assert hotel_ids[1] == rules["pin"]
            assert rules["block"] not in hotel_ids
            client.click(slate, 0)
            assert site.execute_sql(LATEST_POPULATION_QUERY) == [(population_id,)]
    stale_query = "SELECT id FROM recommender_visitor WHERE processed_revision < revision"
    wait_until(lambda: not site.execute_sql(stale_query))
    kill_process_group(site.server)
    # The backup contains this one failure.
    assert site.execute_sql("SELECT stage, count FROM recommender_failure") == [("generated", 1)]


def test_account_and_reports_of_the_third_release_open(third_release):
    site, tables = third_release
    site.environment["INNKLING_STRATEGY"] = "taste"
    browser = HttpBrowser(site.serve("serve", "--workers", 1).url)
    assert browser.sign_in("generated", THIRD_SNAPSHOT["password"]).status == 302
    site.execute_sql("UPDATE users_user SET is_staff = true, is_superuser = true")
    paths = ["/destinations/paris/", "/taste/", "/saved/", "/admin/recommender/dailytotal/"] + [
        f"/admin/recommender/{model}/{row['id']}/change/"
        for model in ("population", "experiment", "rule")
        for row in tables[f"recommender_{model}"]
    ]
    assert [path for path in paths if browser.open(path).status != 200] == []
    kill_process_group(site.server)
    assert site.execute_sql("SELECT stage, count FROM recommender_failure") == [("generated", 1)]


def test_rater_of_the_third_release_is_recognised(third_release):
    site, tables = third_release
    site.run("shell", "-c", IMPORT_RATING.replace("ann@", "rater0@"))
    [(rater,)] = site.execute_sql("SELECT rater FROM recommender_importedrating WHERE rating = 8")
    assert rater in {row["rater"] for row in tables["recommender_importedrating"]}


def test_digest_key_survives_backup_and_restore():
    with create_site() as source, create_site() as target:
        source.run("migrate")
        source.run("shell", "-c", IMPORT_RATING)
        source.run("backup", backup := source.directory / "ratings.zip")
        target.run("restore", backup)
        target.run("shell", "-c", IMPORT_RATING)
        query = "SELECT rater FROM recommender_importedrating"
        assert target.execute_sql(query) == source.execute_sql(query) != []


def test_restore_migrates_rater_digests_under_the_restored_secret_key():
    with create_site() as site:
        old_backup, backup = FIRST_BACKUP.with_name("0.2.0.zip"), site.directory / "ratings.zip"
        manifest = read_manifest(old_backup)
        manifest["tables"]["recommender_importedrating"]["rows"] = 1
        row = [1, "hotels", "a7359f5224f2db16", "1", 2.0]
        replacements = {
            "manifest.json": json.dumps(manifest),
            "recommender_importedrating.jsonl": json.dumps(row),
        }
        with ZipFile(old_backup) as source, ZipFile(backup, "w") as target:
            for name in source.namelist():
                target.writestr(name, replacements.get(name, source.read(name)))
        site.run("restore", backup)
        site.run("shell", "-c", IMPORT_RATING)
        assert site.execute_sql("SELECT rating FROM recommender_importedrating") == [(8,)]


def test_digests_survive_a_new_secret_key():
    with create_site(INNKLING_SECRET_KEY="a" * 50) as site:
        site.run("migrate")
        site.run("shell", "-c", IMPORT_RATING)
        site.environment["INNKLING_SECRET_KEY"] = "b" * 50
        site.environment["INNKLING_SECRET_KEY_FALLBACKS"] = "a" * 50
        site.run("run_job", "sweep")
        del site.environment["INNKLING_SECRET_KEY_FALLBACKS"]
        site.run("shell", "-c", IMPORT_RATING)
        assert site.execute_sql("SELECT COUNT(*) FROM recommender_importedrating") == [(1,)]


def test_online_backup_restores_across_database_engines(upgraded_site):
    """With DATABASE_URL, the data moves from PostgreSQL to SQLite and back."""
    busy, idle = RetryingVisitor(upgraded_site), RetryingVisitor(upgraded_site)
    browser = HttpBrowser(upgraded_site.url).sign_up("mover")
    idle.click()
    with click_concurrently(busy, pause=0.1):
        acknowledged_ids = set(busy.acknowledged)
        upgraded_site.run("backup", backup := upgraded_site.directory / "busy.zip")
    with create_site(DATABASE_URL="") as embedded, create_site() as site:
        if site.environment.get("DATABASE_URL"):
            embedded.run("restore", backup)
            embedded.run("backup", backup := embedded.directory / "moved.zip")
        site.run("restore", backup)
        site.serve("serve", "--workers", 1)
        for client in busy, idle, browser:
            client.site, client.url = site, site.url
        # The backup includes the secret key, so sessions stay valid.
        assert browser.open("/privacy/download/").json()["account"]["username"] == "mover"
        restored_ids = [
            event["id"] for event in busy.request_with_retries("GET", "me/export/")["events"]
        ]
        assert acknowledged_ids <= set(restored_ids)
        busy.acknowledged = busy.acknowledged[: len(restored_ids)]
        visitors = busy, idle, RetryingVisitor(site)
        for visitor in visitors:
            visitor.click()
        for visitor in visitors:
            visitor.check()


def test_restore_rejects_orphan_rows_and_a_database_in_use():
    """Outside a test transaction, SQLite changes its journal mode and defers foreign key checks."""
    with create_site(DATABASE_URL="") as site:
        with (
            ZipFile(FIRST_BACKUP) as old,
            ZipFile(invalid_backup := site.directory / "orphans.zip", "w") as new,
        ):
            manifest = json.loads(old.read("manifest.json"))
            manifest["tables"]["hotels_destination"]["rows"] = 0
            replacements = {"manifest.json": json.dumps(manifest), "hotels_destination.jsonl": ""}
            for name in old.namelist():
                new.writestr(name, replacements.get(name, old.read(name)))
        with pytest.raises(AssertionError, match="violate a constraint"):
            site.run("restore", invalid_backup)
        with closing(sqlite3.connect(site.data / "innkling.sqlite3")) as connection:
            assert connection.execute("SELECT id FROM hotels_hotel").fetchall() == []
            with pytest.raises(AssertionError, match="Stop every server"):
                site.run("restore", FIRST_BACKUP)
