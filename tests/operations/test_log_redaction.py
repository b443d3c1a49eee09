import logging

import pytest
from django.db import Error, connection, transaction

from operations.log_redaction import describe_error

EMAIL = "zelda@example.invalid"


def capture_sql_error(statement, *values):
    with pytest.raises(Error) as raised, transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(statement, values)
    return raised.value


@pytest.mark.parametrize(
    ("statement", "expected_text"),
    [
        ("SELECT %s FROM nonexistent", "nonexistent"),
        ("SELECT nonexistent FROM users_user WHERE username = %s", "nonexistent"),
        ("INSERT INTO users_user (username) VALUES (%s)", "password"),
        (
            "INSERT INTO recommender_ratelimitcounter VALUES (%s, 1, 1), (%s, 1, 1)",
            # PostgreSQL's constraint keeps the table's original name.
            "recommender_tally_pkey"
            if connection.vendor == "postgresql"
            else "recommender_ratelimitcounter",
        ),
        ("INSERT INTO users_user (id) VALUES (%s)", "SQL"),
        ("SELECT json_extract('{}', %s)", "SQL"),
    ],
)
def test_database_error_keeps_identifiers_and_omits_values(db, statement, expected_text):
    description = describe_error(capture_sql_error(statement, *[EMAIL] * statement.count("%s")))
    assert expected_text in description
    assert EMAIL not in description


def test_traceback_keeps_frames_and_causes_and_omits_messages(caplog):
    try:
        try:
            int(EMAIL)
        except ValueError as error:
            raise KeyError(EMAIL) from error
    except KeyError as error:
        logging.getLogger("some.library").exception("It failed with %r", error)
    assert EMAIL not in caplog.text
    for expected_text in (
        "It failed with 'KeyError'",
        "ValueError",
        "int(EMAIL)",
        "test_log_redaction.py",
    ):
        assert expected_text in caplog.text


def test_attribute_error_message_is_kept():
    with pytest.raises(AttributeError) as raised:
        EMAIL.nonexistent  # noqa: B018
    assert (
        describe_error(raised.value)
        == "AttributeError: 'str' object has no attribute 'nonexistent'"
    )
