"""Generated hotels, serialised in the formats and locale conventions of real exports."""

import csv
import io
import json
from xml.sax.saxutils import escape

from hotels.demo import generate_hotel_rows

AMENITY_LABELS = {"wifi": "Free Wi-Fi", "pool": "Outdoor pool", "lift": "Elevator"}


def generate_hotels():
    """Return rows with accents, delimiters, quotes, missing values and four-digit numbers."""
    overrides = [
        {"name": "Château Sœurlac & Pré", "price": 1085.5, "review_count": 3021},
        {"name": "L'Île; Rivelys, Sud", "price": 88.9, "amenities": list(AMENITY_LABELS)},
        {"name": 'Villa "Nacrepré"', "stars": None, "distance_km": 0.65},
        {"rating": None, "review_count": None, "amenities": []},
        *[{}] * 4,
    ]
    return [row | values for row, values in zip(generate_hotel_rows(3, 8), overrides, strict=True)]


def format_optional(template, value, missing=""):
    return missing if value is None else template.format(value)


def halve(rating):
    return rating and rating / 2


def serialise_csv(rows, **dialect):
    output = io.StringIO()
    writer = csv.DictWriter(output, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def build_plain_csv(hotels):
    rows = [hotel | {"amenities": "|".join(hotel["amenities"])} for hotel in hotels]
    return serialise_csv(rows).encode()


def build_french_csv(hotels):
    """Return Windows-1252 CSV with a title, semicolons, decimal commas and a blank last row."""
    french_marks = str.maketrans(",.", "\xa0,")
    rows = [
        {
            "Référence": hotel["id"],
            "Nom": hotel["name"],
            "Commune": "PARIS " if index % 2 else "Paris",
            "Tarif": f"{hotel['price']:,.2f} €".translate(french_marks),
            **{
                header: format_optional("{}", hotel[field]).translate(french_marks)
                for header, field in {
                    "Étoiles": "stars",
                    "Note": "rating",
                    "Distance en km": "distance_km",
                    "Lat": "latitude",
                    "Long": "longitude",
                }.items()
            },
            "Équipements": ", ".join(hotel["amenities"]),
        }
        for index, hotel in enumerate(hotels)
    ]
    table = serialise_csv(rows, delimiter=";")
    return f"Hébergements générés\r\n\r\n{table}{';' * 9}\r\n".encode("cp1252")


def build_scraped_csv(hotels):
    """Return CSV with a byte-order mark, an index column, units in cells and Python lists."""
    rows = [
        {
            "": index,
            "Property ID": hotel["id"],
            "Property Name": hotel["name"],
            "Town": hotel["city"],
            "Nightly Rate": f"€{hotel['price']:,.2f}",
            "Hotel Class": format_optional("{}-star hotel", hotel["stars"]),
            "Guest Score": format_optional("{}/10", hotel["rating"], "NA"),
            "Reviews": format_optional("{:,} reviews", hotel["review_count"]),
            "Distance": f"{hotel['distance_km'] * 1000:.0f} m to the centre"
            if hotel["distance_km"] < 1
            else f"{hotel['distance_km']}km to the centre",
            "Features": [AMENITY_LABELS.get(name, name.title()) for name in hotel["amenities"]],
        }
        for index, hotel in enumerate(hotels)
    ]
    return serialise_csv(rows).encode("utf-8-sig")


def build_meta_csv(hotels):
    rows = [
        {
            "hotel_id": hotel["id"],
            "name": hotel["name"],
            "base_price": f"{hotel['price']:.2f} EUR",
            "address.city": hotel["city"],
            "address.country": "France",
            "star_rating": hotel["stars"],
            "guest_rating[0].score": halve(hotel["rating"]),
            "guest_rating[0].max_score": hotel["rating"] and 5,
            "guest_rating[0].number_of_reviewers": hotel["review_count"],
            "latitude": hotel["latitude"],
            "longitude": hotel["longitude"],
        }
        for hotel in hotels
    ]
    return serialise_csv(rows).encode()


def build_schema_org_jsonl(hotels):
    lines = []
    for hotel in hotels:
        record = {
            "@context": "https://schema.org",
            "@type": "Hotel",
            "identifier": hotel["id"],
            "name": hotel["name"],
            "address": {"@type": "PostalAddress", "addressLocality": hotel["city"]},
            "geo": {"latitude": hotel["latitude"], "longitude": hotel["longitude"]},
            "makesOffer": {"price": hotel["price"], "priceCurrency": "EUR"},
            "amenityFeature": [
                *({"name": name, "value": True} for name in hotel["amenities"]),
                {"name": "sauna", "value": False},
            ],
        }
        if hotel["stars"]:
            record["starRating"] = {"ratingValue": hotel["stars"]}
        if hotel["rating"]:
            record["aggregateRating"] = {
                "ratingValue": hotel["rating"],
                "bestRating": 10,
                "reviewCount": hotel["review_count"],
            }
        lines.append(json.dumps(record, ensure_ascii=False))
    return "\n".join(lines).encode()


def build_thesis_json(hotels):
    records = [
        {field: hotel[field] for field in ("id", "name", "review_count")}
        | {
            "is_closed": False,
            "distance": round(hotel["distance_km"] * 1000.0, 1),
            "rating": halve(hotel["rating"]),
            "price": str(hotel["price"]),
            "currency": "euro",
            "location": {"city": hotel["city"], "country_code": "FR"},
            "categories": [["Lodging", "lodging"]],
        }
        for hotel in hotels
    ]
    return json.dumps(records, indent=2).encode()


def build_google_xml(hotels):
    listings = "".join(
        f"<listing><id>{hotel['id']}</id><name>{escape(hotel['name'])}</name>\n"
        f'<address format="simple"><component name="city">{hotel["city"]}</component></address>\n'
        f"<country>FR</country><latitude>{hotel['latitude']}</latitude>"
        f"<longitude>{hotel['longitude']}</longitude></listing>\n"
        for hotel in hotels
    )
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return f"{declaration}\n<listings><language>en</language>\n{listings}</listings>".encode()


def build_ambiguous_price_csv(hotels):
    return build_plain_csv([hotels[0] | {"price": "2.400"}, hotels[1] | {"price": "2,400"}])


def build_invalid_rows_csv(hotels):
    """Return CSV with a negative price, too many stars and a duplicate id on lines 3 to 5."""
    overrides = [{}, {"price": -20}, {"stars": 7}, {"id": hotels[0]["id"]}]
    return build_plain_csv([row | values for row, values in zip(hotels, overrides, strict=False)])


def build_registry_csv(hotels):
    """Return an official register: coordinates and stars, but no city, price or distance."""
    fields = ("id", "name", "stars", "latitude", "longitude")
    return serialise_csv([{field: hotel[field] for field in fields} for hotel in hotels]).encode()


def build_anonymous_csv(hotels):
    """Return a research data set: no ids, names, city or currency, and prices for two nights."""
    rows = [
        {
            "": index,
            "stayTotal": hotel["price"] * 2 + 1 / 3,
            "person_capacity": float(hotel["max_guests"]),
            "guest_satisfaction_overall": hotel["rating"] * 10,
            "dist": hotel["distance_km"],
            "lng": hotel["longitude"],
            "lat": hotel["latitude"],
        }
        # The first hotel is repeated, as two flats in one building are.
        for index, hotel in enumerate([hotels[0], *hotels[:-1]])
    ]
    return serialise_csv(rows).encode()
