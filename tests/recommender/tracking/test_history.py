from hotels.catalogue import HOTELS
from recommender.candidates.context import get_serving_context
from recommender.engine.taste.strategy import TasteStrategy
from recommender.learning.posteriors import update_posterior
from recommender.models import Constraint, Visitor
from recommender.tracking import history, snapshots


def load_choices():
    """Load the visitor's choices from the database, bypassing the slate cache."""
    snapshots._slate_cache.clear()
    return history.load_choices(Visitor.objects.get().pk, get_serving_context(HOTELS, "paris"))


def test_events_on_one_slate_form_one_choice(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris", size=4)
    for index, event_type in [(0, "click"), (2, "save"), (2, "click"), (0, "click")]:
        visitor_client.click(slate, hotels[index], type=event_type)
    assert [choice.strengths for choice in load_choices()] == [(1, 0, 2, 0)]


def test_repeated_click_without_a_slate_is_ignored_but_a_save_counts(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris", size=2)
    visitor_client.click(slate, hotels[1])
    visitor_client.click(None, hotels[1])
    assert [choice.strengths for choice in load_choices()] == [(0, 1)]
    visitor_client.click(None, hotels[1], type="save")
    assert [choice.strengths for choice in load_choices()] == [(0, 2)]


def test_repeated_click_on_a_new_slate_is_a_new_choice(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris", size=50)
    second_slate, second_hotels = visitor_client.get_slate(destination="paris", size=50)
    clicked_hotel = next(hotel for hotel in hotels if hotel in second_hotels)
    visitor_client.click(slate, clicked_hotel)
    visitor_client.click(second_slate, clicked_hotel)
    assert len(load_choices()) == 2


def test_skipped_slate_is_attached_to_the_next_choice(visitor_client):
    _, skipped_hotels = visitor_client.get_slate(destination="paris", max_price=100)
    slate, hotels = visitor_client.get_slate(destination="paris", min_price=200)
    visitor_client.click(slate, hotels[0])
    (choice,) = load_choices()
    assert choice.skipped_slate.keys == [str(hotel["id"]) for hotel in skipped_hotels]
    assert choice.search.at_least == {"price": 200}


def test_undo_restores_the_posterior_and_removes_the_constraint(visitor_client, client):
    def compute_posterior_summary():
        context = get_serving_context(HOTELS, "paris")
        hypotheses = (
            TasteStrategy().repair(context.item_index, load_choices()).filter_state.hypotheses
        )
        update_posterior(Visitor.objects.get().pk)
        return (hypotheses.probabilities @ hypotheses.means).tolist(), Constraint.objects.count()

    visitor_client.click_best_items(2, lambda hotel: hotel["price"], destination="paris")
    initial_summary = compute_posterior_summary()
    slate, hotels = visitor_client.get_slate(destination="paris")
    event = visitor_client.click(slate, hotels[0], type="dismiss").json()["id"]
    assert compute_posterior_summary()[0] != initial_summary[0]
    client.delete(f"/api/v1/events/{event}/", headers=visitor_client.headers)
    assert compute_posterior_summary() == initial_summary


def test_save_undoes_a_dismissal_and_a_click_does_not(visitor_client):
    slate, hotels = visitor_client.get_slate(destination="paris", size=2)
    for event_type, strength in [("dismiss", -1), ("click", -1), ("save", 2)]:
        visitor_client.click(slate, hotels[0], type=event_type)
        assert [choice.strengths for choice in load_choices()] == [(strength, 0)]
    assert not Visitor.objects.get().dismissed


def test_repeated_events_do_not_evict_choices_from_the_history(visitor_client):
    clicked_hotel = visitor_client.click_best_items(
        3, lambda hotel: hotel["price"], destination="paris"
    )[0]
    for _ in range(100):
        visitor_client.click(None, clicked_hotel)
    assert sum(len(choice.shown_items) == 7 for choice in load_choices()) == 3
