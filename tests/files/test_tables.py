import io
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from openpyxl import Workbook

from costmodel import SpecError
from planner.files import tables, workbooks
from planner.files.tables import read_table

COLUMNS = {"name": ["Job Name"], "start": ["Start", "Begin"], "hours": ["GPU hours"], "note": []}
HEADER, FIRST, SECOND = "Job Name,Start,GPU hours", "café,2026-03-04 18:30:00,1234.5", "b,2026-03-25 06:00:00,8"
CSV = f"{HEADER}\n{FIRST}\n{SECOND}\n"
MARCH_4, MARCH_25 = datetime(2026, 3, 4, 18, 30, tzinfo=UTC), datetime(2026, 3, 25, 6, tzinfo=UTC)
EXPECTED = [("café", MARCH_4, 1234.5), ("b", MARCH_25, 8)]
SHEET = [HEADER.split(","), *([name, start.replace(tzinfo=None), hours] for name, start, hours in EXPECTED)]
BERLIN = ZoneInfo("Europe/Berlin")


class Stream:
    """Like a request's body: it can only be read, once."""

    def __init__(self, data):
        self.read = io.BytesIO(data).read


def chunks(saved, **limits):
    limits = {"most_bytes": 100_000, "most_rows": 5_000} | limits
    data = saved.encode() if isinstance(saved, str) else saved
    return read_table(Stream(data), COLUMNS, required=["name", "start"], field="file", **limits)


def read(saved, zone=UTC, **limits):
    return [
        row
        for rows in chunks(saved, **limits)
        for row in zip(rows.text("name"), rows.times("start", zone), rows.numbers("hours"), strict=True)
    ]


def table(starts=(), hours=(), delimiter=";"):
    starts, hours = starts or ["2026-03-04"] * len(hours), hours or ["1"] * len(starts)
    rows = [HEADER.split(","), *(["a", f'"{start}"', f'"{each}"'] for start, each in zip(starts, hours, strict=True))]
    return "\n".join(map(delimiter.join, rows))


def workbook(*sheets):
    book, saved = Workbook(write_only=True), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def with_part(saved, name, content):
    file = io.BytesIO(saved)
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


FORMS = {
    "plain": CSV,
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 with no mark": CSV.encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "end-of-file mark": CSV + "\x1a",
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "bars at the ends": CSV.replace(",", "|").replace("\n", "|\n"),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "all quoted": "\n".join('"' + line.replace(",", '"|"') + '"' for line in CSV.splitlines()),
    "spaces": CSV.replace(",", " , "),
    "letter case": CSV.replace(HEADER, "JOB_NAME,begin,Gpu-Hours"),
    "blank rows": f"\n{HEADER}\n\n,,\n{FIRST}\n  \n , ,\n{SECOND}\n\n",
    "title": f'"March" usage, by job\nExported,2026-04-01,\n\n{CSV}',
    "other columns": f"id,{HEADER},\n1,{FIRST},\n2,{SECOND},\n",
    "joined exports": f"\ufeffUsage,,\n{HEADER}\n{FIRST}\n\ufeffUsage,,\n{HEADER}\n{SECOND}\n",
    "joined in another order": f"{HEADER}\n{FIRST}\nGPU hours,Job Name,Start\n8,b,2026-03-25 06:00:00",
    "xlsx": workbook(SHEET),
    "xlsx with a cover and a title": workbook([["Read me"]], [["Usage"], [], *([None, *row] for row in SHEET)]),
    "xlsx of text": workbook([line.split(",") for line in CSV.splitlines()]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_in_any_form(form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-03-04T18:30:00Z", "2026-03-04t19:30+01:00", "2026-03-04 13:30:00 -0500", "2026-03-04 18:30:00 UTC"),
        *("2026/3/4 18:30", "04.03.2026 18:30", "4.3.26 18:30:00,000", "20260304T183000Z", "20260304183000"),
        *("4 March 2026 18:30", "Mar 4th, 2026 at 6:30 PM", "04-Mar-26 18:30", "Wed, 04 Mar 2026 18:30:00 GMT"),
        *("Wed Mar  4 18:30:00 UTC 2026", "1772649000", "1772649000000", "1772649000.0", "46085,7708333333"),
    ],
)
def test_a_time_reads_the_same_in_any_spelling(spelling):
    assert read(table(starts=[spelling]))[0][1] == MARCH_4


@pytest.mark.parametrize(
    "spelling", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u202f234,5", "1'234.50", "1,2345E+03"]
)
def test_a_number_reads_the_same_in_any_spelling(spelling):
    assert read(table(hours=[spelling]))[0][2] == 1234.5


@pytest.mark.parametrize(
    ("starts", "hours", "first"),
    [
        (["04/03/2026 18:30", "25/03/2026"], ["1,234", "0,5"], 1.234),
        (["3/4/26 6:30 PM", "3/25/26"], ["1,234", "0.5"], 1234),
        (["04-03-2026 18:30", "25-03-2026"], ["1.234", "1.000.000"], 1234),
    ],
)
def test_the_last_row_settles_how_the_first_is_read(monkeypatch, starts, hours, first):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 500)
    rows = read(table(starts[:1] * 1500 + starts[1:], hours[:1] * 1500 + hours[1:]))
    assert rows[:-1] == [("a", MARCH_4, first)] * 1500
    assert rows[-1][1] == MARCH_25.replace(hour=0)


def test_commas_between_cells_imply_a_decimal_point_unless_a_number_shows_otherwise():
    assert [row[2] for row in read(table(hours=["1,234", "1.234"], delimiter=","))] == [1234, 1.234]
    assert [row[2] for row in read(table(hours=["1,234", "0,5"], delimiter=","))] == [1.234, 0.5]


def test_a_number_in_a_workbook_is_never_taken_for_thousands():
    assert read(workbook([SHEET[0], ["a", "2026-03-04", 1.234]]))[0][2] == 1.234


REFUSED = {
    r"Row 2, column Start \('03/04/2026'\): Either the day or the month": table(starts=["03/04/2026"]),
    r"Row 3, column Start .* mixes orders .* row 2 has '13/04/2026'": table(starts=["13/04/2026", "04/13/2026"]),
    r"Row 2, column GPU hours \('1,234'\): The mark could be": table(hours=["1,234", "7"]),
    r"Row 2, column GPU hours \('1.234'\): The mark": f"{table(hours=['1.234'])}\n41.0;2026-03-04;1\n41.x;2026-03-04;1",
    r"Row 3, column GPU hours .* mixes decimal marks": table(hours=["1,5", "2.5"]),
    r"'1,23,4'\): This is not a number": table(hours=["1,23,4"]),
    r"'1e999'\): This is not a number": table(hours=["1e999"]),
    r"'nan'\): This is not a number": table(hours=["nan"]),
    r"'2026-02-30 10:00:00'\): This is not a date": table(starts=["2026-02-30 10:00:00"]),
    r"'March 2026'\): This is not a date": table(starts=["March 2026"]),
    r"'30:00.0'\): This is not a date": table(starts=["30:00.0"]),
    r"'1.77E\+09'\): This is not a date": table(starts=["1.77E+09"]),
    r"IST'\): This is not a date": table(starts=["2026-03-04 10:00 IST"]),
    "Row 2: the header has 3 cells, but this row has 4": CSV.replace("1234", "1,234"),
    "Row 3: .* this row has 4": CSV.replace(",", "|").replace("b|", "b|c|").replace("|8", "|"),
    "Row 3: .* this row has 2": CSV.replace(",8", ""),
    "Row 2: a quotation mark": CSV.replace("café", '"café'),
    "Row 1 looks like data": f"{FIRST}\n{HEADER}\n{SECOND}",
    "Row 1: the header has no column Start": CSV.replace("Start", "End"),
    "Row 1: the column 'Start' is there twice": CSV.replace("GPU hours", "START"),
    "No header was found": "a,b\n1,2",
    "The file is empty": "",
    "NUL character": CSV.replace("b", "\0"),
    "at most 100,000 bytes": CSV + "\n" * 100_000,
    "at most 5,000 rows": f"{HEADER}\n" + "a,,\n" * 5_001,
    "over 40,000 lines": CSV + "\n" * 50_000,
    "XLS workbook": workbooks.OLD_EXCEL_MARK,
    "damaged": workbook(SHEET)[:-100],
    "both hold such a table": workbook(SHEET, SHEET),
    "Row 2, column C: the formula was saved without its value": workbook([SHEET[0], ["a", "2026-03-04", "=1+1"]]),
    "too large once unpacked": with_part(workbook(SHEET), "xl/worksheets/sheet9.xml", " " * 2_000_000),
    "too intricate": with_part(workbook(SHEET), "xl/worksheets/sheet9.xml", f"<row>{'<c/>' * 210_000}</row>"),
    "declares XML entities": with_part(workbook(SHEET), "xl/more.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_read_for_certain_is_refused_with_its_place_and_cause(cause):
    with pytest.raises(SpecError, match=f"^file: .*{cause}"):
        read(REFUSED[cause])


def test_times_with_no_offset_are_local():
    starts = ["2026-03-04 19:30:00", "4 Mar 2026 19:30", "2026-03-04 18:30Z", "1772649000"]
    assert {row[1] for row in read(table(starts), BERLIN)} == {MARCH_4}


def test_the_hours_around_a_change_of_clocks_are_never_guessed():
    with pytest.raises(SpecError, match=r"Row 2, column Start .* does not exist in Europe/Berlin"):
        read(table(["2026-03-29 02:30:00"]), BERLIN)
    [rows] = chunks(table(["2026-10-25 02:30:00"]))
    with pytest.raises(SpecError, match="passed twice"):
        rows.times("start", BERLIN)
    assert [rows.times("start", BERLIN, repeated=which)[2].hour for which in ("earlier", "later")] == [0, 1]


def test_slurm_quotes_nothing():
    [rows] = chunks('JobName|Start\n"big, slow|None\nit\'s "ok"|Unknown\nc|2026-03-04T18:30:00\n')
    assert rows.text("name").tolist() == ['"big, slow', 'it\'s "ok"', "c"]
    assert rows.times("start", UTC, blank=["none", "unknown"]).tolist() == [pd.NaT, pd.NaT, MARCH_4]


def test_rows_keep_their_numbers_in_the_file():
    [rows] = chunks(f'Title\n{HEADER}\n"two\nlines",,1\n\n{SECOND}')
    late = rows.where(rows.numbers("hours") > 1)
    assert (rows.lines.tolist(), late.lines.tolist(), len(late)) == ([3, 6], [6], 1)
    rows.refuse(rows.numbers("hours") > 8, "hours", "Too many.")
    with pytest.raises(SpecError, match=r"Row 6, column GPU hours \('8'\): Too many."):
        late.refuse([True], "hours", "Too many.")


def test_an_absent_column_is_blank():
    [rows] = chunks(CSV)
    assert ("note" in rows, "hours" in rows, rows.text("note").tolist()) == (False, True, ["", ""])
    assert rows.numbers("note").isna().all()
    assert rows.times("note", BERLIN).isna().all()
    assert rows.where([False, False]).times("start", BERLIN).empty
