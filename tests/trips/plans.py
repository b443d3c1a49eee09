"""Plans for the tests of trips."""

STAYS = ("2040-05-01", "2040-05-04"), ("2040-05-04", "2040-05-06"), ("2040-05-06", "2040-05-07")


def build_plan(*leg_changes, **changes):
    """Return a plan for Paris, Lyon and Annecy. `leg_changes` apply to the first legs."""
    legs = [
        {"destination": slug, "check_in": check_in, "check_out": check_out}
        for slug, (check_in, check_out) in zip(["paris", "lyon", "annecy"], STAYS, strict=True)
    ]
    for leg, leg_change in zip(legs, leg_changes, strict=False):
        leg |= leg_change
    return {"legs": legs, "budget": 1000, "currency": "EUR", **changes}


def get_packages(api, *leg_changes, **changes):
    response = api.post("packages/", **build_plan(*leg_changes, **changes))
    assert response.status_code < 300, response.json()
    return response.json()


def get_hotel_ids(package):
    return [leg["hotel"]["id"] for leg in package["legs"]]
