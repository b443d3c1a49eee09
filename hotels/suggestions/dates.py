"""Stays in English phrases, such as "3 to 7 April" and "next weekend"."""

import re
from datetime import date, timedelta

MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS.split(), 1)}
MONTH = "|".join([*MONTHS.split(), "sept", *MONTH_NUMBERS])
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
FRIDAY = WEEKDAYS.index("friday")
ISO_DATE = r"\d{4}-\d\d-\d\d"
# The lookahead keeps "April 3, 4 stars" from being read as a range or a day.
DAY = r"\d\d?(?:st|nd|rd|th)?\b(?! ?(?:-?stars?|\*|nights?|adults?|guests?|people))"
YEAR = r"(?:,? 20\d\d\b)?"
DATE = (
    rf"(?:{ISO_DATE}|{DAY} ?(?:of )?(?:{MONTH})\b{YEAR}|(?:{MONTH})\.? (?:the )?{DAY}{YEAR}"
    rf"|today|tonight|tomorrow|(?:(?:this|next) )?(?:{'|'.join(WEEKDAYS)}))"
)
UNTIL = r"(?: ?- ?| (?:to|until|till|through) (?:the )?)"
RANGE_PATTERNS = [
    rf"{prefix}(?P<start>{start}){separator}(?P<end>{end})"
    for prefix, separator in [
        ("", UNTIL),
        ("between (?:the )?", " and (?:the )?"),
        ("check[ -]?in (?:on )?", ",? (?:and )?check[ -]?out (?:on )?"),
    ]
    for start, end in [(f"{DATE}|{DAY}", DATE), (DATE, DAY + YEAR)]
]
END_ONLY_PATTERN = rf"(?:until|till|before|check[ -]?out(?: on)?) (?:the )?{DATE}"
WEEKEND_PATTERN = r"(?P<which>this|next|the) weekend"


def parse_date(text: str, earliest: date) -> date:
    """Return the first date from `earliest` on that `text` can mean, or raise ValueError."""
    if re.fullmatch(ISO_DATE, text):
        return date.fromisoformat(text)
    if text in ("today", "tonight", "tomorrow"):
        return earliest + timedelta(text == "tomorrow")
    if (weekday := text.split()[-1]) in WEEKDAYS:
        days = (WEEKDAYS.index(weekday) - earliest.weekday()) % 7
        return earliest + timedelta(days or 7 * text.startswith("next"))
    day, *years = map(int, re.findall(r"\d+", text))
    month_name = re.search(MONTH, text)
    month = MONTH_NUMBERS[month_name[0][:3]] if month_name else earliest.month
    is_next_year = bool(month_name) and (month, day) < (earliest.month, earliest.day)
    return date(years[0] if years else earliest.year + is_next_year, month, day)


def parse_range(start_text: str, end_text: str, today: date) -> tuple[date, date]:
    """Return the check-in and check-out. Either may omit the month or year that the other has."""
    if re.fullmatch(DAY, start_text):
        end = parse_date(end_text, today)
        day = int(start_text.rstrip("stndrh"))
        return (end if day < end.day else end.replace(day=1) - timedelta(1)).replace(day=day), end
    year = re.search(r" (20\d\d)$", end_text)
    start = parse_date(start_text, date(int(year[1]), 1, 1) if year else today)
    end = parse_date(end_text, today if end_text == "tomorrow" else start)
    if year and start > end and start.month > end.month:
        start = start.replace(year=start.year - 1)
    return start, end


def get_weekend(which: str, today: date) -> tuple[date, date]:
    """Return Friday to Sunday of this week or the "next". On a Saturday, this one starts today."""
    friday = today + timedelta(FRIDAY - today.weekday())
    if which == "next" or today.weekday() == WEEKDAYS.index("sunday"):
        friday += timedelta(7)
    return max(friday, today), friday + timedelta(2)
