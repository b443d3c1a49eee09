"""Generation of hotel names from syllables, so that none is copied from a real business."""

import numpy as np

PREFIXES = "Hôtel,Maison,Villa,Résidence,Le Clos,Auberge,La Cour,Pavillon,Le Petit,Les Suites"
STEMS = (
    "Aube Brise Cendre Charme Claire Dore Fauve Fleure Givre Haute Ivre Jaspe Lune Mauve Mire "
    "Nacre Ombre Orme Perle Plume Rive Ronce Sable Saule Soie Tille Tourne Vive Ambre Cime"
)
ENDINGS = (
    "val court lac fond bois lys vigne roche pré champ lande source brune lière sande rive "
    "combe fleur ciel vent"
)
SUFFIXES = (
    ", & Jardin, du Parc, des Arts, du Marché, des Poètes, de la Fontaine, du Passage,"
    " des Lilas, du Théâtre, des Quais, de l'Horloge, des Voyageurs"
)


def generate_names(rng: np.random.Generator, name_count: int) -> list[str]:
    """Return distinct names. Beyond the 78,000 combinations, they repeat with a number."""
    names = [
        f"{prefix} {stem}{ending}{suffix}"
        for prefix in PREFIXES.split(",")
        for stem in STEMS.split()
        for ending in ENDINGS.split()
        for suffix in SUFFIXES.split(",")
    ]
    shuffled = rng.permutation(np.array(names, dtype=object)).tolist()
    positions = (divmod(index, len(shuffled)) for index in range(name_count))
    return [
        f"{shuffled[index]} {cycle + 1}" if cycle else shuffled[index] for cycle, index in positions
    ]
