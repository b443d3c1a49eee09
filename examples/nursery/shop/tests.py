# ruff: noqa: PT009 (Django's runner does not explain a bare assert)
import html
import re
import threading
from importlib.util import find_spec
from io import StringIO
from statistics import median

from django.contrib import admin
from django.core.management import call_command
from django.test import TestCase, override_settings
from django.urls import reverse
from recommender.host import export_visitor, issue_token, items_with, visitor_of_account

from shop.models import PLANTS, Plant, Pot
from users.models import Gardener

API_URL = "/recommender/api/plant/"


def get_links(page):
    """Return the name and URL of each item in a page's list."""
    matches = re.findall(r'<li>\s*<a href="([^"]+)">([^<]+)', page.text)
    return [(name, html.unescape(url)) for url, name in matches]


def count_items(page, word):
    return sum(word in name for name, _ in get_links(page))


@override_settings(PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"])
class NurseryTest(TestCase):
    @classmethod
    def setUpTestData(cls):
        call_command("generate_stock", stdout=StringIO())
        cls.gardener = Gardener.objects.create_user("gardener@example.com", "password")
        cls.staff = Gardener.objects.create_superuser("staff@example.com")

    def grant_consent(self):
        self.client.post("/recommender/agree/")

    def click_item(self, word="", url="/"):
        link = next(link for name, link in get_links(self.client.get(url)) if word in name)
        return self.client.get(link, follow=True)

    def sign_in(self):
        self.client.post("/sign-in/", {"username": self.gardener.email, "password": "password"})

    def test_nothing_is_stored_before_consent(self):
        page = self.client.get("/")
        self.assertContains(page, "May we order these lists for you?")
        self.assertEqual(len(get_links(page)), 12)
        self.assertTrue(all(link.startswith("/plants/") for _, link in get_links(page)))
        self.assertFalse(self.client.cookies)

    def test_clicks_personalise_only_that_visitors_list(self):
        heights = dict(Plant.objects.values_list("name", "height"))

        def get_median_height(item_links):
            return median(heights[name] for name, _ in item_links)

        initial_links = get_links(self.client.get("/"))
        self.grant_consent()
        for _ in range(8):
            _, link = max(get_links(self.client.get("/")), key=lambda item: heights[item[0]])
            self.client.get(link)
        self.assertGreater(
            get_median_height(get_links(self.client.get("/"))),
            1.5 * get_median_height(initial_links),
        )
        self.assertEqual(get_links(self.client_class().get("/")), initial_links)

    def test_pots_use_the_custom_strategy(self):
        self.grant_consent()
        plant = Plant.objects.order_by("height").first().get_absolute_url()
        self.assertLess(count_items(self.client.get(plant), "Clay"), 5)
        self.assertContains(self.click_item("Clay", plant), "<h1>Clay pot</h1>")
        self.assertEqual(count_items(self.client.get(plant), "Clay"), 8)

    def test_login_moves_the_history_to_the_account(self):
        for _ in range(2):
            self.grant_consent()
            self.click_item()
            self.sign_in()
            self.assertContains(self.client.get("/"), "Stop, and erase my history")
            self.client.post("/sign-out/")
            self.assertContains(self.client.get("/"), "May we order these lists for you?")
        self.assertEqual(len(export_visitor(visitor_of_account(self.gardener.pk))["events"]), 2)

    def test_rest_endpoints_record_a_click(self):
        def post_json(path, **body):
            return self.client.post(
                API_URL + path, body, "application/json", headers=headers
            ).json()

        headers = {}
        headers["Authorization"] = f"Bearer {post_json('visitors/')['token']}"
        slate = post_json("slates/", size=3)
        key = slate["items"][1]["item"]["id"]
        post_json("events/", type="click", slate=slate["id"], item=key)
        (event,) = self.client.get(API_URL + "me/export/", headers=headers).json()["events"]
        self.assertEqual(event["item"], key)
        self.assertEqual(self.client.post("/recommender/api/pot/slates/").status_code, 404)

    def test_account_token_exports_page_history(self):
        self.sign_in()
        self.grant_consent()
        self.click_item()
        headers = {"Authorization": f"Bearer {issue_token(self.gardener)}"}
        export = self.client_class().get(API_URL + "me/export/", headers=headers).json()
        self.assertEqual(len(export["events"]), 1)

    def test_beds_fit_the_budget_and_hold_only_plants_in_stock(self):
        beds = self.client.get("/bed/", {"budget": 150}).context["beds"]
        self.assertEqual(len(beds), 5)
        for package, rows in beds:
            plants = [(slot.quantity, Plant.objects.get(pk=item.key)) for slot, item in rows[:3]]
            self.assertTrue(all(plant.in_stock for _, plant in plants))
            pot_price = Pot.objects.get(pk=rows[3][1].key).price if rows[3][1] else 0
            total = pot_price + sum(quantity * plant.price for quantity, plant in plants)
            self.assertEqual(package.total, total)
            self.assertLessEqual(total, 150)

    def test_low_budget_shows_the_cheapest_total(self):
        self.assertContains(self.client.get("/bed/", {"budget": 5}), "The cheapest bed costs")
        self.assertContains(self.client.get("/bed/", {"budget": "x"}), "Enter a number")

    def test_choosing_a_bed_records_a_book_click_on_each_plant(self):
        self.sign_in()
        self.grant_consent()
        result = self.client.get("/bed/").context["result"]
        page = self.client.post("/bed/", {"slate": result.slate, "position": 2}, follow=True)
        self.assertContains(page, "Your choice is noted")
        self.assertCountEqual(
            items_with(PLANTS, visitor_of_account(self.gardener.pk), "book_click"),
            [item.key for item in result.packages[1].items[:3]],
        )

    def test_plugin_admin_pages_render(self):
        self.sign_in()
        self.grant_consent()
        self.click_item("pot", self.click_item().request["PATH_INFO"])
        self.client.get("/")
        self.client.force_login(self.staff)
        models = [model for model in admin.site._registry if model._meta.app_label == "recommender"]
        self.assertGreater(len(models), 5)
        for model in models:
            name = f"admin:recommender_{model._meta.model_name}"
            pages = [reverse(f"{name}_changelist")]
            pages += [reverse(f"{name}_change", args=[row.pk]) for row in model.objects.all()[:2]]
            for page in pages:
                with self.subTest(page):
                    self.assertEqual(self.client.get(page, follow=True).status_code, 200)

    def test_staff_can_delete_an_account_with_its_history(self):
        self.sign_in()
        self.grant_consent()
        self.click_item()
        self.client.force_login(self.staff)
        page = reverse("admin:users_gardener_delete", args=[self.gardener.pk])
        self.assertEqual(self.client.post(page, {"post": "yes"}).status_code, 302)
        self.assertIsNone(visitor_of_account(self.gardener.pk))

    def test_no_background_thread_runs_in_tests(self):
        self.client.get("/")
        self.assertNotIn("recommender", [thread.name for thread in threading.enumerate()])

    def test_hotel_site_is_not_importable(self):
        self.assertIsNone(find_spec("hotels"))
