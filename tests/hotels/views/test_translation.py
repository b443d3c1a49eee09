from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po

from hotels.models import Hotel

POLISH = r"""
msgid ""
msgstr ""
"Content-Type: text/plain; charset=UTF-8\n"
"Language: pl\n"
"Plural-Forms: nplurals=3; plural=(n==1 ? 0 : n>=2 && n<=4 ? 1 : 2);\n"

msgid "Your taste"
msgstr "Twój gust"

msgid "Save"
msgstr "<Zapisz>"

msgid "%s star"
msgid_plural "%s stars"
msgstr[0] "%s gwiazdka"
msgstr[1] "%s gwiazdki"
msgstr[2] "%s gwiazdek"
"""


def test_translation_applies_to_the_layout_and_the_cards(paris, client, settings, tmp_path):
    locale_directory = tmp_path / "pl" / "LC_MESSAGES"
    locale_directory.mkdir(parents=True)
    with (locale_directory / "django.mo").open("wb") as file:
        write_mo(file, read_po(POLISH.splitlines()))
    Hotel.objects.update(stars=5)
    assert ">Your taste<" in client.get("/destinations/paris/").text
    settings.LOCALE_PATHS, settings.LANGUAGE_CODE = [tmp_path], "pl"
    page = client.get("/destinations/paris/").text
    for expected in ('<html lang="pl">', ">Twój gust<", ">&lt;Zapisz&gt;<", '"5 gwiazdek"'):
        assert expected in page
