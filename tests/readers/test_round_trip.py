"""Random tables, written in random formats, are read back with the same values."""

import csv
import io
import random
from datetime import datetime, timedelta
from typing import NamedTuple

import pytest

from tests.readers.helpers import get_values

# (decimal mark, thousands separator)
NUMBER_FORMATS = [
    (".", ""),
    (".", ","),
    (".", "'"),
    (",", ""),
    (",", "."),
    (",", " "),
    (",", "\xa0"),
]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d %H:%M"]
LABELS = ["red", "dark blue", "a, b", 'say "hi"', "x;y", "two\nlines", "it's"]


class GeneratedColumn(NamedTuple):
    values: list
    texts: list[str]


def generate_number_column(rng, row_count, decimal_mark, thousands_separator):
    numbers = [round(rng.gauss(0, 10 ** rng.randint(0, 6)), 2) for _ in range(row_count)]
    unit_template = rng.choice(["{}", "{}", "{}", "${}", "{} €", "{} kg"])
    negative_template = rng.choice(["-{}", "-{}", "({})", "{}-"])
    translation = str.maketrans({".": decimal_mark, ",": thousands_separator})
    texts = []
    for number in numbers:
        text = unit_template.format(f"{abs(number):,.2f}".translate(translation))
        texts.append(negative_template.format(text) if number < 0 else text)
    return GeneratedColumn(numbers, texts)


def generate_date_column(rng, row_count):
    dates = [datetime(2020, 1, 1) + timedelta(rng.randrange(2000)) for _ in range(row_count)]
    dates[0] = datetime(2021, 3, 25)  # determines the date order
    date_format = rng.choice(DATE_FORMATS)
    return GeneratedColumn(dates, [date.strftime(date_format) for date in dates])


def generate_label_column(rng, row_count):
    labels = rng.choices(rng.sample(LABELS, 3), k=row_count)
    return GeneratedColumn(labels, list(labels))


def generate_file(rng):
    """Return (file content, expected values by column name)."""
    row_count = rng.choice([4, 12, 60, 400])
    number_format = rng.choice(NUMBER_FORMATS)
    columns = [
        generate_number_column(rng, row_count, *number_format) for _ in range(rng.randint(2, 4))
    ]
    for generate_column in (generate_date_column, generate_label_column):
        if rng.random() < 0.6:
            columns.append(generate_column(rng, row_count))
    rng.shuffle(columns)
    for column in columns[1:]:
        for row_index in rng.sample(range(1, row_count), row_count // 8):
            column.values[row_index] = None
            column.texts[row_index] = rng.choice(["", "N/A", "?", "#N/A"])
    names = [f"{rng.choice(['size', 'net price', 'x'])}_{index}" for index in range(len(columns))]

    data_rows = [list(row) for row in zip(*(column.texts for column in columns), strict=True)]
    if rng.random() < 0.3:
        data_rows.insert(rng.randrange(1, row_count), [])
    title_rows = rng.choice([[], [], [["Monthly report"], []], [["Exported by", "Ann"], []]])
    left_padding = [""] * rng.choice([0, 0, 1])
    right_padding = [""] * rng.choice([0, 0, 2])
    stream = io.StringIO()
    csv.writer(
        stream,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(left_padding + row + right_padding for row in [*title_rows, names, *data_rows])
    content = stream.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return content, {name: column.values for name, column in zip(names, columns, strict=True)}


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", [*range(150), 193, 250, 662, 695, 797, 1062, 1171, 1214])
def test_round_trip_preserves_values(read_content, seed):
    content, expected = generate_file(random.Random(seed))
    assert get_values(read_content(content)) == expected
