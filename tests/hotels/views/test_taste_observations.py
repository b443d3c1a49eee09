"""The sentences of the taste page that state what was observed."""

from types import SimpleNamespace

import pytest

from hotels.presentation.profile import format_observations
from recommender.serving.profile import Observation


@pytest.mark.parametrize(("opened_count", "subject"), [(2, "The 2 hotels"), (5, "2 of the hotels")])
def test_observation_of_a_subset_does_not_describe_every_opened_hotel(opened_count, subject):
    observations = [Observation("price", 2, 75, 102), Observation("distance_km", 2, 1, 2)]
    profile = SimpleNamespace(opened=opened_count, get_observations=lambda: observations)
    assert format_observations(profile, "EUR") == [
        f"{subject} that you opened cost €75 to €102 a night.",
        f"{subject} that you opened are 1 to 2 km from the centre.",
    ]
