"""The guide's examples in a project from `startproject`, with Django's stock SQLite settings."""

import shutil
from pathlib import Path

import pytest

import recommender
from tests.package.guide import GUIDE, get_examples
from tests.package.project import HOST_CODE, append_code, create_project, run_command, run_script

EXTRA_MODELS = """
class Offer(models.Model):
    plant = models.ForeignKey(Plant, models.CASCADE)
    day, price, sold_out = models.DateField(), models.FloatField(), models.BooleanField()
class Garden(models.Model):
    fee, latitude, longitude = models.FloatField(), models.FloatField(), models.FloatField()
class PageView(models.Model):
    pass
"""
READ_THEN_WRITE_VIEW = """
import time
from django.db import transaction
from django.http import HttpResponse
from shop.models import PageView
@transaction.atomic
def count_view(request):
    count = PageView.objects.count()
    time.sleep(0.02)
    PageView.objects.create()
    return HttpResponse(count)
urlpatterns += [path("count/", count_view)]
"""
CREATE_DATA = """
from django.core.management import call_command
from recommender.host import Search, create_visitor, recommend
from shop.models import *
call_command("makemigrations", "shop")
call_command("migrate")
Plant.objects.bulk_create(Plant(price=5 + n, height=n * 37 % 100, kind=n % 3) for n in range(100))
Garden.objects.bulk_create(Garden(fee=n, latitude=50 + n / 9, longitude=n % 4) for n in range(20))
recommend(PLANTS, create_visitor("banner-1")[0], Search())
"""
CLIENT_HELPERS = """
import re, time
from django.test import Client
from recommender.models import *
from shop.models import *
def create_client():
    client = Client()
    client.cookies["banner"] = "yes"
    return client
def get_links(client, url):
    return re.findall(r'href="([^"]+)">([0-9]+) cm', client.get(url).text)
"""
CONCURRENT_CLICKS = """
from concurrent.futures import ThreadPoolExecutor
from django.db import connection
from django.db.models import F
from recommender.background import jobs
assert connection.cursor().execute("PRAGMA journal_mode").fetchone() == ("delete",)
def browse(_):
    client = create_client()
    for index in range(5):
        assert client.get(get_links(client, "/")[index][0]).status_code == 302
        assert client.get("/count/").status_code == 200
        PLANTS.changed()
def run_jobs():
    for name in jobs.JOBS:
        jobs.run_job(name)
with ThreadPoolExecutor(5) as executor:
    job_run = executor.submit(run_jobs)
    list(executor.map(browse, range(4)))
    job_run.result()
client = create_client()
while not Failure.objects.exists() and Visitor.objects.filter(processed_revision__lt=F("revision")):
    client.get("/count/")
    time.sleep(0.06)
assert not Failure.objects.exists(), Failure.objects.values()
assert Event.objects.count() == 20
"""


@pytest.fixture(scope="module")
def project_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("host")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DJANGO_SETTINGS_MODULE", raising=False)
        create_project(directory)
        (directory / "recommender").symlink_to(Path(recommender.__file__).parent)
        append_code(directory, HOST_CODE)
        append_code(directory, {"shop/models.py": EXTRA_MODELS})
        append_code(directory, get_examples(GUIDE)[0])
        append_code(directory, {"config/urls.py": READ_THEN_WRITE_VIEW})
        run_script(directory, CREATE_DATA)
        yield directory


@pytest.fixture
def project(project_template, tmp_path):
    return shutil.copytree(project_template, tmp_path / "host", symlinks=True)


@pytest.mark.parametrize("atomic_requests", [False, True])
def test_concurrent_writers_do_not_lock_the_database(project, atomic_requests):
    setting = f'DATABASES["default"]["ATOMIC_REQUESTS"] = {atomic_requests}\n'
    append_code(project, {"config/settings.py": setting})
    assert "locked" not in run_script(project, CLIENT_HELPERS + CONCURRENT_CLICKS)


def test_guide_examples_run(project):
    script = f"""{CLIENT_HELPERS}
client = create_client()
heights = []
for page in range(1, 6):
    links = get_links(client, f"/all/?page={{page}}")
    heights += [int(height) for _, height in links]
    client.get(links[-1][0])
assert sorted(heights) == list(range(100)), heights
assert Event.objects.count() == 5

def post(path, body, **headers):
    return client.post("/recommender/api/" + path, body, "application/json", headers=headers)
assert post("plant/slates/", {{}}).status_code == 404
slate = post("garden/slates/", {{"max_fee": 2}}).json()
assert sorted(entry["item"]["id"] for entry in slate["items"]) == ["1", "2", "3"], slate
for body in {{"max_fee": "low"}}, {{"max_feee": 2}}:
    assert post("garden/slates/", body).status_code == 400
from recommender.host import Search, ranked, recommend
slate_id = recommend(GARDENS, Visitor.objects.first(), Search(at_most={{"fee": 0}})).slate
assert Slate.objects.get(pk=slate_id).features["location"] == [[50, 0]]

request, plants = client.get("/").wsgi_request, Plant.objects.all()
for snippet in {get_examples(GUIDE)[1]!r}:
    exec(snippet)
assert len(best) == 12
Offer.objects.create(plant_id=1, day="2030-05-02", price=1, sold_out=True)
type(PLANTS).quotes, PLANTS.strategy = Plants.quotes, SameKind
assert len(ranked(request, plants, occasion={{"day": "2030-05-02"}})) == 99
assert recommend(PLANTS, visitor, Search()).strategy == "same_kind"
"""
    run_script(project, script)


def rename_model(project):
    for path in "shop/models.py", "config/urls.py":
        (project / path).write_text(
            (project / path).read_text().replace("Plant", "Flower").replace("plant =", "flower =")
        )


def test_renamed_model_fails_the_default_checks_until_the_name_is_set(project):
    rename_model(project)
    output = run_command(project, "makemigrations", "--no-input", expected_status=1)
    assert "recommender.E008" in output
    assert "set `name = 'plant'` on the catalogue" in output
    models = project / "shop/models.py"
    models.write_text(
        models.read_text().replace("model = Flower", "model = Flower; name = 'plant'")
    )
    assert "no issues" in run_command(project, "check")


def test_orphaned_history_does_not_block_the_migration_that_moves_it(project):
    rename_model(project)
    migration = """
from django.db import migrations
class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [migrations.RunSQL("UPDATE recommender_slate SET catalogue = 'flower'")]
"""
    append_code(project, {"shop/migrations/0002_move_history.py": migration})
    output = run_command(project, "migrate")
    assert "recommender.E008" in output
    assert "0002_move_history... OK" in output
    assert "no issues" in run_command(project, "check")
