"""Reading a page's download as a spreadsheet would."""

import csv
import io

import openpyxl


def rows_of(content):
    """The rows of a CSV or XLSX file by their headings, with None for an empty cell."""
    if content.startswith(b"PK"):
        headings, *rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
    else:
        headings, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    return [{name: None if cell == "" else cell for name, cell in zip(headings, row, strict=True)} for row in rows]


def downloaded(client, address):
    return rows_of(client.get(address).content)
