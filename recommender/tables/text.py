"""Text normalisation."""

import re
import unicodedata

COMBINING_ACCENTS = re.compile("[\u0300-\u036f]")
WORD = re.compile(r"[^\s!-/:-@\[-`{-~\xa1-\xbf\u2010-\u205e]+")


def normalise_text(text: str) -> str:
    """Return the words of `text` without case, accents or punctuation, for comparison."""
    if not text.isascii():
        text = COMBINING_ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return " ".join(WORD.findall(text.casefold()))
