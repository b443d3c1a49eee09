"""The preference profile, and the controls that change it."""

from tests.bookshop.models import Book
from tests.support.factories import ApiClient, get_error


def test_profile_describes_inferred_preferences(visitor_client):
    assert visitor_client.get("me/taste/").json()["leanings"] == []
    for page in range(1, 9):
        results = visitor_client.get("hotels/", destination="paris", page=page).json()
        visitor_client.click(
            results["slate"], min(results["results"], key=lambda hotel: hotel["distance_km"])
        )
    profile = visitor_client.get("me/taste/").json()
    assert profile["scope"] == "paris"
    assert "central hotels" in [preference["text"] for preference in profile["leanings"]]
    picks = visitor_client.post("slates/", destination="paris", explain=True).json()["items"]
    assert all(len(pick["reasons"]) == 1 for pick in picks)
    assert ["You tend to open central hotels"] in [pick["reasons"] for pick in picks]


def test_forgotten_click_and_previous_session_are_excluded(paris):
    api_client = ApiClient().consent()
    slate, hotels = api_client.get_slate(destination="paris")
    for hotel in hotels[:3]:
        api_client.click(slate, hotel)
    assert api_client.post("me/taste/forget/", hotel=hotels[1]["id"]).status_code == 204
    assert api_client.get("me/taste/").json()["opened"] == 2
    assert api_client.get_result_ids("me/liked/") == [hotels[2]["id"], hotels[0]["id"]]
    assert api_client.post("me/taste/new-trip/").status_code == 204
    assert (
        api_client.get("me/taste/").json().items() >= {"opened": 0, "earlier_trips": True}.items()
    )


def test_endpoints_work_for_another_catalogue(db, client):
    books = [str(Book.objects.create(pages=50 * n, genre="crime").pk) for n in range(1, 13)]
    api_client = ApiClient(client, "/books/", "book").consent()
    ranking = api_client.post("rankings/", books=books[:5]).json()
    assert sorted(entry["book"]["id"] for entry in ranking["items"]) == sorted(books[:5])
    event = {"id": books[0], "type": "save", "book": books[1], "slate": ranking["id"]}
    response = api_client.post("events/batch/", events=[event | {"time": "2020-01-01T00:00:00Z"}])
    assert response.json()["results"][0]["status"] == 201
    assert [entry["book"] for entry in api_client.get("events/").json()["results"]] == [books[1]]
    assert api_client.get("me/taste/").json()["opened"] == 1
    assert get_error(api_client.post("slates/", max_pages=99)) == (400, "max_pages", "unknown")
    assert all(pick["reasons"] for pick in api_client.post("slates/", explain=True).json()["items"])
