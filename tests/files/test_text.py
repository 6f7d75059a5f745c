import io
import tracemalloc

import pytest

from planner.files.text import decode, piped_lines, text_lines

SAVED_AS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a bom": lambda text: text.encode("utf-8-sig"),
    "utf-16 le": lambda text: text.encode("utf-16-le"),
    "utf-16 be": lambda text: text.encode("utf-16-be"),
    "utf-16 le with a bom": lambda text: f"\ufeff{text}".encode("utf-16-le"),
    "utf-16 be with a bom": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32 with a bom": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
ROW = "1|ana|vision|2026-03-01T00:00:00|2026-03-02T00:00:00|gres/gpu=8\n"
TEXTS = {
    "empty": "",
    "tiny": "a: 1",
    "tiny with an accent": "a: é",
    "a euro sign": "key;price\nh100;2,50 €\n",
    "one accent": '{"name": "Zoë"}',
    "accents in the title": "Übersicht März\nkey,name\na,São Paulo\n",
    "typed punctuation": "name: “Hall A” – 8×H100,\u00a03 µs\n",
    "a banner of symbols": "#" * 70 + "\nkind: training\n",
    "empty rows first": ",,,,,,,,\n,,,,,,,,\nkey,name\na,b\n",
    "a late accent": ROW * 6000 + "2|Zoë\n",
    "accents throughout": ROW.replace("ana", "Zoë") * 6000,
}


@pytest.fixture(params=SAVED_AS)
def saved(request):
    return SAVED_AS[request.param]


def streamed(data):
    return "".join(text_lines(io.BytesIO(data), most_lines=100_000))


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_gives_the_text_that_was_saved(saved, name):
    data = saved(TEXTS[name])
    assert decode(data) == streamed(data) == TEXTS[name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", range(4))
def test_a_long_file_is_read_wherever_its_characters_straddle_blocks(encoding, shift):
    text = "key,name\n" + "a" * shift + "hall-a,東京🚀 Привет\n" * 20_000
    assert streamed(text.encode(encoding)) == text


def test_lines_from_a_pipe_give_the_text_that_was_saved(saved):
    lines = piped_lines(io.BytesIO(saved('{"kind": "chain"}\n{"name": "Zoë"}\n')))
    assert [decode(line).strip() for line in lines if line] == ['{"kind": "chain"}', '{"name": "Zoë"}']


def test_a_line_from_a_pipe_does_not_wait_for_the_next():
    stream = io.BytesIO(b'{"m": 1}\n{"m": 2}\n')
    assert next(iter(piped_lines(stream))) == b'{"m": 1}\n'
    assert stream.read() == b'{"m": 2}\n'


def test_pasted_text_loses_its_bom_and_its_end_of_file_mark():
    assert decode("\ufeffkind: chain\n\x1a") == "kind: chain\n"


@pytest.mark.parametrize("order", [1, -1])
def test_exports_in_two_encodings_joined_end_to_end_each_keep_their_text(order):
    parts = [("1|Zoë “東京”\n", "utf-8"), ("2|René, 3 €\n", "cp1252")][::order]
    data = b"".join(text.encode(encoding) for text, encoding in parts)
    assert decode(data) == streamed(data) == "".join(text for text, _ in parts)


def test_two_encodings_on_one_line_each_keep_their_text():
    data = "Zoë|".encode() + "René\n".encode("cp1252")
    assert decode(data) == streamed(data) == "Zoë|René\n"


@pytest.mark.parametrize("name", [b"a\x81b", b"a\x81bc"], ids=["even length, like utf-16", "odd length"])
def test_a_byte_in_no_encoding_spoils_only_its_own_character(name):
    assert decode("Zoë\n".encode() + name + b"\n") == "Zoë\n" + name.decode("ascii", "replace") + "\n"


def test_utf_16_that_was_cut_short_reads_up_to_the_cut():
    assert decode((ROW * 9).encode("utf-16")[:-1]) == (ROW * 9)[:-1] + "\ufffd"


def test_a_pipe_may_start_with_a_blank_line(saved):
    lines = [decode(line).strip() for line in piped_lines(io.BytesIO(saved('\n{"kind": "chain"}\n')))]
    assert [line for line in lines if line] == ['{"kind": "chain"}']


def test_a_long_file_is_not_held_in_memory():
    file = io.BytesIO((ROW * 250_000 + "2|Zoë\n").encode("cp1252"))
    tracemalloc.start()
    try:
        [last] = (line for line in text_lines(file, most_lines=300_000) if line != ROW)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert last == "2|Zoë\n"
    assert peak_bytes < len(file.getvalue()) / 5
