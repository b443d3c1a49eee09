"""Header, amenity, unit and currency synonyms in English, French, Spanish, German and Italian.

Entries are compared without case, accents or punctuation.
"""

from recommender.tables.cells import normalise_header

# The single words of headers, by concept. Plurals, compounds and typos are derived from them.
CONCEPTS = {
    "hotel": """hotel hostel property properties listing accommodation lodging resort external
        établissement hébergement establecimiento alojamiento unterkunft albergo alberghi
        struttura commercial""",
    "id": "id identifier identifiant identificador identificativo kennung uuid",
    "code": "code ref reference referencia referenz riferimento codigo codice",
    "name": "name nom nombre nome denominazione denominación bezeichnung",
    "title": "title titre título titel titolo",
    "city": """city cities town locality municipality ville commune ciudad localidad población
        municipio stadt ort città comune località""",
    "destination": "destination destino reiseziel destinazione",
    "location": "location place lieu emplacement localisation ubicación lage standort posizione",
    "address": "address addr adresse dirección indirizzo",
    "street": "street housenumber rue calle strasse straße anschrift",
    "line": "line",
    "description": "description descripción beschreibung descrizione",
    "body": "body",
    "kind": "type tipo typ tipologia tourism",
    "region": "region regione",
    "province": "province provincia bundesland",
    "country": "country pays país land paese nazione",
    "district": "district neighbourhood neighborhood quartier barrio stadtteil quartiere",
    "zone": "area suburb distrito bezirk viertel arrondissement zona",
    "price": "price prix precio preis prezzo prezzi",
    "rate": "rate cost tarif tariff tarifa tariffa",
    "current": "current actual actuel aktuell aktueller attuale final discounted sale now",
    "low": "low lowest min minimum starting cheapest base",
    "offer": "offer makes specification contains room amount",
    "night": "night nightly nuit nuitée noche nacht nächte notte notti",
    "duration": "duration length durée duración dauer durata",
    "stay": "stay séjour estancia aufenthalt soggiorno",
    "currency": "currency devise monnaie moneda divisa währung waehrung valuta",
    "star": "star étoile estrella stern sterne stelle",
    "class": "class classement classification category catégorie categoría kategorie",
    "rating": """rating puntuación valoración calificación bewertung punteggio valutazione
        évaluation""",
    "score": "score note nota voto satisfaction",
    "overall": "overall average avg mean aggregate summary global moyenne media",
    "review": "review reviewer rater vote avis opinión reseña comentario commentaire recensioni",
    "count": "count number num nb no n numero anzahl cantidad",
    "total": "total",
    "sum": "sum montant importe betrag importo",
    "max": "max maximum best",
    "scale": "scale",
    "distance": "distance dist distancia entfernung distanza",
    "centre": "centre center centro zentrum downtown",
    "latitude": "latitude lat latitud breitengrad breite latitudine",
    "longitude": "longitude lon lng long longitud längengrad laengengrad länge longitudine",
    "guest": "guest user customer client person personne huésped persona gäste ospiti persone",
    "capacity": "capacity occupancy accommodates sleeps",
    "amenity": """amenity amenities facility facilities feature équipement service servicio
        comodidad instalación ausstattung servizi dotazioni""",
    "value": "value",
    "booking": "booking",
    "url": "url link lien enlace",
    "website": "website site web sitio sito webseite homepage",
    "photo": "photo image img picture thumbnail foto imagen bild bilder immagine",
    "retired": "retired closed",
    # Function words, and the containers of nested formats.
    "-": """a al au d de del dell des di du dal el en for from in is l la le of par per por pro the
        to zum ttc item data content attribute tag geo geometry coordinate gps contact text main""",
    # A header with one of these describes something other than the hotel's own field.
    "other": """host owner chain brand author cleanliness cleaning staff comfort checkin accuracy
        communication atmosphere security money airport beach metro station old previous original
        before anterior ancien strikethrough discount tax fee deposit week weekly month monthly
        year date last first range postal zip phone breakfast parking wifi spa restaurant
        county index rank worst extra""",
}
# For each field: the alternative sets of concepts that a header needs, best first, and the other
# concepts that it may have.
FIELD_RULES = {
    "id": ("id, code, hotel count", "value"),
    "name": ("name, title, hotel", ""),
    "city": ("city, destination", "name address location"),
    "region": ("region, province", "name address location"),
    "country": ("country", "name code address location"),
    "district": ("district, zone", "name address location"),
    "location": ("location", "name"),
    "price": (
        "price night, rate night, price current, price, rate",
        "unit current low offer value overall location total stay",
    ),
    "nights": ("night, duration", "count stay total"),
    "currency": ("currency", "code price rate offer location"),
    "stars": ("star, class", "count name rating value class"),
    "rating": (
        "guest rating, guest score, review rating, review score, overall rating, overall score,"
        "rating, score, review",
        "guest review overall rating score value total booking",
    ),
    "rating_scale": ("rating scale, rating max", "guest score overall"),
    "review_count": (
        "review count, review total, review name, review, rating count, rating total",
        "guest rating overall total",
    ),
    "distance_km": ("distance centre, distance", "unit city"),
    "latitude": ("latitude", "location address"),
    "longitude": ("longitude", "location address"),
    "max_guests": ("guest max, capacity max, capacity, guest", "guest"),
    "amenities": ("amenity", "name"),
    "amenity_offered": ("amenity value", ""),
    "booking_url": ("booking url, url, website", "website"),
    "photos": ("photo", "url"),
    "retired": ("retired", ""),
    "address": ("street, address", "address line location"),
    "description": ("description, body", "body"),
    "property_type": ("kind hotel, kind, class", ""),
}
# The values of these fields are distinctive enough to confirm a header that has an unknown word.
UNKNOWN_WORD_FIELDS = {"stars", "rating", "review_count", "latitude", "longitude"}
FIELDS = (*FIELD_RULES, "generated", "type")
AMENITIES = {
    "wifi": "wlan, internet, wireless internet, internet access, wifi internet, wifi access",
    "breakfast": "petit déjeuner, petit déj, desayuno, frühstück, colazione, prima colazione",
    "air conditioning": """ac, aircon, air conditioned, air conditioner, climatisation, clim,
        aire acondicionado, klimaanlage, aria condizionata""",
    "lift": "elevator, ascenseur, ascensor, aufzug, fahrstuhl, ascensore",
    "bar": "lounge bar, bar lounge, hotel bar",
    "restaurant": "restaurante, ristorante",
    "parking": """car park, private parking, garage, aparcamiento, estacionamiento, parkplatz,
        parkplätze, parcheggio""",
    "kitchen": "kitchenette, cuisine, cocina, küche, cucina, angolo cottura",
    "gym": """fitness, fitness centre, fitness center, fitness room, salle de sport, gimnasio,
        fitnessraum, fitnessstudio, palestra""",
    "spa": "wellness, spa and wellness centre, wellnessbereich, centro benessere",
    "pool": """swimming pool, indoor pool, outdoor pool, piscine, piscina, schwimmbad, hallenbad""",
    "pets allowed": """pets, pet friendly, pets welcome, animaux acceptés, animaux admis, mascotas,
        se admiten mascotas, admite mascotas, haustiere erlaubt, animali ammessi""",
}
UNITS = {
    "km": "kms, kilometres, kilometers, kilometre, kilometer, kilómetros, chilometri",
    "m": "metres, meters, metre, meter, metros, metri",
    "mi": "miles, mile, millas, meilen, miglia",
    "ft": "feet",
}
# Words and shared signs; Babel has the rest. A sign denotes every currency that uses it, until a
# code or the destination narrows it.
CURRENCY_SIGNS = {
    "EUR": "€ euro euros",
    "GBP": "£ pound pounds sterling",
    "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP BRL": "$ dollar dollars",
    "JPY CNY": "¥",
    "JPY": "yen 円",
    "SEK NOK DKK ISK": "kr",
    "CHF": "fr sfr",
    "INR PKR LKR NPR": "rs",
}
STAR_WORDS = "star|etoile|estrella|stern|stell|hotel|sup|out of 5|^[5s]$|[★⭐]"
PRICE_WORDS = """from ab da desde des a partir de per par por pro the la night nightly nuit noche
    nacht notte ttc"""
FREE_WORDS = (
    r"free|complimentary|included|inclus|inclu[si][ao]|incluido|gratuit[eoa]?|gratis|kostenlos\w*"
)
TOTALS = (
    "(?:grand |sub-?|sous-)?tota(?:l|ls|le|ux)(?: g[eé]n[eé]rale?)?|gesamt(?:summe|ergebnis)?"
    "|summe|sum|average|moyenne|promedio|durchschnitt"
)
REMARKS = "sources?|quelle|fuente|fonte|notes?|nota|hinweis|stand|updated|exported"
LODGING_TYPES = """Hotel LodgingBusiness Hostel Motel Resort BedAndBreakfast VacationRental
    Campground Apartment House Accommodation"""


def index_synonyms(table: dict[str, str]) -> dict[str, str]:
    """Return canonical names by the normalised form of each synonym."""
    return {
        normalise_header(word): name
        for name, words in table.items()
        for word in [name, *words.split(",")]
    }
