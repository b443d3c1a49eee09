import json
import re
import stat
from io import StringIO
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import connection

from hotels.models import Destination, Hotel
from operations.backups import schema
from recommender import progress
from recommender.learning.posteriors import update_posterior
from recommender.models import Posterior, Visitor

MODELS = [
    model
    for model in apps.get_models(include_auto_created=True)
    if model._meta.managed and not model._meta.proxy and model._meta.app_label != "bookshop"
]


def run_command(*arguments):
    call_command(*arguments, stdout=StringIO())


def read_all_rows():
    return {model: list(model._base_manager.order_by("pk").values()) for model in MODELS}


def delete_all_rows():
    with connection.cursor() as cursor:
        for model in MODELS:
            cursor.execute(f"DELETE FROM {model._meta.db_table}")


def get_constraints_by_table():
    with connection.cursor() as cursor:
        describe = connection.introspection.get_constraints
        return [describe(cursor, model._meta.db_table) for model in MODELS]


def edit_archive(path, name, transform):
    with (
        ZipFile(path) as source,
        ZipFile(path := path.with_name("edit_archive.zip"), "w") as target,
    ):
        for member in source.namelist():
            target.writestr(
                member, transform(source.read(member)) if member == name else source.read(member)
            )
    return path


@pytest.fixture
def backup(visitor_client, admin_client, tmp_path):
    visitor_client.click_best_items(2, lambda hotel: hotel["price"], destination="paris")
    update_posterior(Visitor.objects.get().pk)
    Hotel.objects.filter(pk=Hotel.objects.first().pk).update(name='Ünï "x"\n\u2028\\ 東京 🏨')
    edge_case_values = [2**70, 0.1 + 0.2, '"\t\\N\n東', None]
    assert Posterior.objects.update(rhat=float("inf"), ess=0.1 + 0.2, ratings=edge_case_values)
    run_command("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_round_trip_preserves_values_and_archive_is_owner_only(backup):
    expected = read_all_rows()
    delete_all_rows()
    run_command("restore", backup)
    assert read_all_rows() == expected
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert list(backup.parent.iterdir()) == [backup]


def test_restore_preserves_indexes_and_foreign_keys(backup):
    expected = get_constraints_by_table()
    delete_all_rows()
    with pytest.raises(CommandError, match="is damaged"):
        run_command(
            "restore", edit_archive(backup, "recommender_event.jsonl", lambda text: text[:-9])
        )
    assert get_constraints_by_table() == expected
    run_command("restore", backup)
    assert get_constraints_by_table() == expected


def test_both_commands_report_progress(backup, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL_SECONDS", 1e-9)
    row_count = sum(map(len, read_all_rows().values()))
    call_command("backup", backup.with_name("again.zip"), stdout=(output := StringIO()))
    delete_all_rows()
    call_command("restore", backup, stdout=output)
    for description in "Writing", "Loading":
        assert f"{description}: {row_count:,} of {row_count:,} rows." in output.getvalue()


def test_neither_command_overwrites_anything(backup):
    expected, file = read_all_rows(), backup.read_bytes()
    with pytest.raises(CommandError, match="exists already"):
        run_command("backup", backup)
    with pytest.raises(CommandError, match="This database has data"):
        run_command("restore", backup)
    assert (read_all_rows(), backup.read_bytes()) == (expected, file)


def test_corrupt_archive_is_rejected_and_stores_nothing(backup):
    def add_unknown_migration(text):
        manifest = json.loads(text)
        return json.dumps(manifest | {"migrations": [["recommender", "9999_later"]]})

    def replace_visitor_id(text):
        return re.sub(rb",\d+(?=[,\]])", b",987654", text)

    delete_all_rows()
    events = "recommender_event.jsonl"
    for name, transform, message in [
        (events, lambda text: text.partition(b"\n")[2], "rows instead of"),
        (events, lambda text: text[:-9], "is damaged"),
        (events, lambda text: text.replace(b'["', b'["not a UUID'), "is damaged"),
        (events, lambda text: text.replace(b"]\n", b",1]\n"), "is damaged"),
        (events, lambda text: text + text, "was refused"),
        (events, replace_visitor_id, "violate a constraint"),
        ("manifest.json", lambda text: b"[]", "cannot read the format"),
        ("manifest.json", add_unknown_migration, "from a newer Innkling"),
    ]:
        with pytest.raises(CommandError, match=message):
            run_command("restore", edit_archive(backup, name, transform))
        assert not Destination.objects.exists()
    backup.write_bytes(backup.read_bytes()[:-100])
    with pytest.raises(CommandError, match="is damaged"):
        run_command("restore", backup)


def test_interrupted_restore_rolls_back_and_can_be_retried(backup, monkeypatch):
    def raise_interrupt(model, last_id):
        if model._meta.db_table == Visitor._meta.db_table:
            assert Visitor.objects.exists()
            raise KeyboardInterrupt

    expected = read_all_rows()
    delete_all_rows()
    monkeypatch.setattr(schema, "set_sequence_value", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_command("restore", backup)
    monkeypatch.undo()
    assert not any(read_all_rows().values())
    run_command("restore", backup)
    assert read_all_rows() == expected


def test_deleted_hotel_id_is_not_reused(paris, tmp_path):
    last_id = Hotel.objects.latest("pk").pk
    Hotel.objects.filter(pk=last_id).delete()
    run_command("backup", tmp_path / "backup.zip")
    delete_all_rows()
    with connection.cursor() as cursor:
        cursor.execute(
            "DELETE FROM sqlite_sequence"
            if connection.vendor == "sqlite"
            else "SELECT setval('hotels_hotel_id_seq', 1)"
        )
    run_command("restore", tmp_path / "backup.zip")
    assert Hotel.objects.create(destination=paris, external_id="x", name="X", price=1).pk > last_id
