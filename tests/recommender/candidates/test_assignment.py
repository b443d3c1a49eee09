from collections import Counter

from django.utils import timezone

from hotels.catalogue import HOTELS
from hotels.models import Hotel
from recommender.candidates.assignment import assign_arm
from recommender.learning import populations, posteriors
from recommender.models import Experiment, Population, Posterior, Slate, Visitor
from tests.support.factories import ApiClient


def start_experiment(design, arm_a="sort:price", arm_b="taste"):
    return Experiment.objects.create(catalogue="hotels", design=design, arm_a=arm_a, arm_b=arm_b)


def get_price(hotel):
    return hotel["price"]


def test_assignment_is_balanced_and_independent_between_experiments():
    now = timezone.now().replace(2027, 1, 1, 0, 0, 0, 0)
    first, second = (Experiment(pk=pk, started_at=now) for pk in (1, 2))
    pairs = Counter(
        (assign_arm(first, visitor), assign_arm(second, visitor)) for visitor in range(4000)
    )
    assert len(pairs) == 4
    assert min(pairs.values()) > 900


def test_assignment_is_stable_and_the_sort_arm_is_sorted(paris, client):
    start_experiment("ab")
    while len(set(Slate.objects.values_list("arm"))) < 2:
        ApiClient(client).consent().click_best_items(2, get_price, destination="paris")
    served = set(Slate.objects.values_list("visitor", "arm", "strategy"))
    assert len(served) == Visitor.objects.count()
    assert {row[1:] for row in served} == {("A", "sort:price"), ("B", "taste")}
    sorted_prices = [
        float(price) for price in Hotel.objects.order_by("price").values_list("price", flat=True)
    ]
    for slate in Slate.objects.filter(arm="A"):
        assert slate.features["price"] == sorted_prices[:7]


def test_interleaved_slate_records_teams_and_both_arms_are_trained(visitor_client):
    experiment = start_experiment("interleaving", "popular")
    visitor_client.click_best_items(3, get_price, destination="paris")
    for slate in Slate.objects.all():
        assert (slate.experiment, slate.arm) == (experiment, "")
        assert sorted(Counter(slate.teams).values()) == [3, 4]
    posteriors.update_posterior(Visitor.objects.get().pk)
    stored = set(Posterior.objects.values_list("strategy", "choice_count", "sampling_mode"))
    assert stored == {("popular", 3, 2), ("taste", 3, 2)}


def test_ended_experiment_serves_no_slates(visitor_client):
    experiment = start_experiment("interleaving")
    experiment.ended_at = timezone.now()
    experiment.save()
    visitor_client.get_slate(destination="paris")
    assert Slate.objects.values_list("experiment", "strategy").get() == (None, "taste")


def test_new_experiment_triggers_a_fit_of_its_arms(visitor_client):
    visitor_client.click_best_items(3, get_price, destination="paris")
    populations.fit_due_populations()
    start_experiment("ab", arm_b="popular")
    populations.fit_due_populations()
    assert Population.objects.filter(catalogue=HOTELS.name, strategy="popular").count() == 1
