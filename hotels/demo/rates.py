"""Generated nightly rates, so that dates affect the demo's prices."""

from datetime import date, timedelta

import numpy as np

from hotels.models import Hotel

HOTEL_STRIDE, NIGHT_COUNT = 4, 180
WEEKEND_WEEKDAYS = 4, 5
CLOSED_FRACTION = 0.03


def generate_rates_csv(first_night: date) -> bytes:
    """Return CSV for `import_rates`, with higher weekend prices and a few closed nights."""
    rng = np.random.default_rng(0)
    nights = [first_night + timedelta(days) for days in range(NIGHT_COUNT)]
    hotels = Hotel.objects.filter(generated=True, price__isnull=False).order_by("pk")
    lines = ["hotel_id,date,price"]
    for external_id, price in list(hotels.values_list("external_id", "price"))[::HOTEL_STRIDE]:
        weekend_price = round(float(price or 0) * rng.uniform(1.1, 1.4))
        for night, is_closed in zip(nights, rng.random(NIGHT_COUNT) < CLOSED_FRACTION, strict=True):
            if is_closed or night.weekday() in WEEKEND_WEEKDAYS:
                lines.append(f"{external_id},{night},{'closed' if is_closed else weekend_price}")
    return "\n".join(lines).encode()
