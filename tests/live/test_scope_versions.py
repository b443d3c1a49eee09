"""A running process reloads only the scopes that another process changed."""

import json

from tests.support.site import Site

SCRIPT = """
import json, subprocess, sys
from hotels.catalogue import HOTELS
from recommender.candidates.context import get_serving_context

def import_csv(command, text):
    with open(path, "w") as file:
        file.write(text)
    subprocess.run([sys.executable, "manage.py", command, path], check=True)

def get_indexes():
    dates = {"check_in": "2099-05-01", "check_out": "2099-05-02"}
    return [get_serving_context(HOTELS, scope, dates).item_index for scope in ("paris", "berlin")]

import_csv("import_hotels", "id,name,city,price\\n1,A,Paris,80 EUR\\n2,B,Berlin,90 EUR")
paris, berlin = get_indexes()
import_csv("import_rates", "id,date,price\\n2,2099-05-01,70")
new_paris, new_berlin = get_indexes()
print(json.dumps({
    "is_paris_retained": new_paris is paris,
    "is_berlin_base_index_retained": new_berlin.base_index is berlin.base_index,
    "berlin_prices": [index.numeric_values["price"][0] for index in (berlin, new_berlin)],
}))
"""


def test_rate_import_in_another_process_replaces_only_its_overrides(tmp_path):
    with Site() as site:
        site.run("migrate")
        output = site.run("shell", "-c", f"path = {str(tmp_path / 'input.csv')!r}{SCRIPT}")
    assert json.loads(output.splitlines()[-1]) == {
        "is_paris_retained": True,
        "is_berlin_base_index_retained": True,
        "berlin_prices": [90, 70],
    }
