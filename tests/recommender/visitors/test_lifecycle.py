import pytest

from recommender.conf import parse_settings
from recommender.host import Refusal, Visitor, create_visitor


def test_consent_wording_over_100_characters_is_rejected(db):
    with pytest.raises(Refusal, match="100 characters"):
        create_visitor("x" * 101)
    create_visitor("x" * 100)
    assert Visitor.objects.get().consent_wording == "x" * 100


@pytest.mark.parametrize(("length", "expected_ids"), [(100, []), (101, ["recommender.E003"])])
def test_consent_wording_setting_is_checked(settings, length, expected_ids):
    settings.RECOMMENDER = {"CONSENT_WORDING": "x" * length}
    assert [error.id for error in parse_settings()[1]] == expected_ids
