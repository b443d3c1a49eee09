"""Test the installed plugin in new Django projects. .ci/package runs this."""

import tempfile
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from guide import get_examples, get_section
from project import HOST_CODE, append_code, create_project, run_script

CLICK_SCRIPT = """
import re, time
from django.core.management import call_command
from django.test import Client
from recommender.models import Posterior
from shop.models import Plant

call_command("makemigrations", "shop", verbosity=0)
call_command("migrate", skip_checks=False, verbosity=0)
for n in range(120):
    Plant.objects.create(price=5 + n, height=n * 37 % 100, kind=["fern", "palm", "herb"][n % 3])
client = Client()
def get_links_by_height():
    matches = re.findall(r'href="([^"]+)">([0-9]+) cm', client.get("/").text)
    return sorted((int(height), link) for link, height in matches)
baseline_height = get_links_by_height()[6][0]
client.post("/recommender/agree/")
for _ in range(8):
    assert client.get(get_links_by_height()[-1][1])["Location"].startswith("/plants/")
assert get_links_by_height()[6][0] > baseline_height + 10, (baseline_height, get_links_by_height())
assert client.post("/recommender/api/plant/slates/", {}, "application/json").status_code == 404
while not Posterior.objects.filter(sampling_mode=2).exists():  # Stored by the background thread.
    time.sleep(0.1)
"""
# The integration that the guide of 0.1.0 documents: no middleware, and none of `recommender.urls`.
RELEASED_HOST_CODE = {
    "config/settings.py": """
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "recommender", "shop"]
MIDDLEWARE, ALLOWED_HOSTS = [], ["testserver"]
RECOMMENDER = {"STRATEGY": "taste", "BACKGROUND": "off", "THROTTLE": False}
""",
    "shop/models.py": """
from recommender.host import Catalogue, Number, Tags, register
class Book(models.Model):
    price, pages = models.FloatField(), models.IntegerField()
    genre = models.CharField(max_length=20)
class Books(Catalogue):
    name = "books"
    item_name = "book"
    model = Book
    features = [Number("price", prefer=-1, log=True, budget=True), Number("pages"), Tags("genre")]
BOOKS = register(Books())
""",
    "config/urls.py": """
from django.urls import include, path
from recommender.api.urls import api_urls
from shop.models import BOOKS
urlpatterns = [path("api/", include(api_urls(BOOKS)))]
""",
}
RELEASED_SCRIPT = """
from django.core.management import call_command
from django.test import Client
from recommender.host import *
from shop.models import BOOKS, Book

call_command("makemigrations", "shop", verbosity=0)
call_command("migrate", skip_checks=False, verbosity=0)
Book.objects.bulk_create(Book(price=10 + n, pages=99 + n % 7, genre=n % 3) for n in range(60))
BOOKS.changed()
visitor, token = create_visitor("banner-1")
picks = recommend(BOOKS, find_visitor(token), Search(at_most={"price": 30}))
key = picks.entries[0].key
assert Book.objects.get(pk=key).price <= 30
record_event(BOOKS, visitor, "click", key, picks.slate)
record_event(BOOKS, visitor, "rating", key, rating=8)
assert related(BOOKS, visitor, key, Search()).similar
assert len(export_visitor(visitor)["events"]) == 2
client = Client(headers={"Authorization": f"Bearer {token}"})
slate = client.post("/api/slates/", {}, "application/json").json()
assert slate["id"] and slate["items"][0]["book"]["id"]
"""


assert not any(map(find_spec, ["celery", "redis", "config", "hotels", "users"]))
assert files("recommender").joinpath("py.typed").is_file()
with tempfile.TemporaryDirectory() as path:
    create_project(directory := Path(path))
    append_code(directory, HOST_CODE)
    append_code(directory, get_examples(get_section("Add it to your site"))[0])
    run_script(directory, CLICK_SCRIPT)
with tempfile.TemporaryDirectory() as path:
    create_project(directory := Path(path))
    (directory / "config/urls.py").unlink()
    append_code(directory, RELEASED_HOST_CODE)
    run_script(directory, RELEASED_SCRIPT)
print("The guide works in a new project, and so does the first release's.")
