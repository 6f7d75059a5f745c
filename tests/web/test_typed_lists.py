import pytest

from costmodel.core.errors import SpecError
from web.sweeps.typed_values import read_typed
from web.typed_lists import split_edges, split_list


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("128,256", ["128", "256"]),
        ("1,0", ["1", "0"]),
        ("1,024", ["1024"]),
        ("-1,024.5\r\n2", ["-1024.5", "2"]),
        ("0.1,0.2 0.3", ["0.1", "0.2", "0.3"]),
        ("1,2,3\n4,5,6", ["1", "2", "3", "4", "5", "6"]),
        ("512, 1,536, 2,048", ["512", "1536", "2048"]),
        ("10,100,5,50", ["10", "100", "5", "50"]),
        ("1T,2T, 3T", ["1T", "2T", "3T"]),
    ],
)
def test_a_comma_parts_values_or_marks_thousands(text, words):
    assert split_list(text) == words


@pytest.mark.parametrize("read", [split_list, read_typed])
@pytest.mark.parametrize("text", ["1,5; 2,5", "1,5, 2,5", "0,125\r\n1", "1,4T 2T", "-1,5E-03 2", "1.234,5 2", "0,05"])
def test_a_decimal_comma_is_refused_and_not_read_as_two_values(read, text):
    with pytest.raises(SpecError, match="could be one number or two"):
        read(text)


@pytest.mark.parametrize("read", [split_list, read_typed])
@pytest.mark.parametrize(
    "text", ["512,1,024", "256,512,1,024, 8", "1,024,2,048", "8,192,16,384", "1 024, 2 048", "32, 64,128"]
)
def test_a_list_whose_thousands_cannot_be_told_from_its_commas_is_refused_with_the_fix(read, text):
    with pytest.raises(SpecError, match="Write numbers without thousands separators"):
        read(text)


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("10x100, 100x5", "10 100 5"),
        ("10 × 100; 100 X 5\n5x50", "10 100 5 50"),
        ("(10x100)(100x5)", "10 100 5"),
        ("10x100,100x5", "10 100 5"),
        ("8,192x4,096, 4k x 16", "8192 4096 16"),
        ("10x100x5", "10 100 5"),
        ("[10, 100, 100, 5]", "10 100 100 5"),
    ],
)
def test_a_chain_is_typed_as_its_edges_or_as_its_matrices(text, edges):
    assert split_edges(text) == edges.split()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("10x100, 50x5", "Matrix 1 has 100 columns, but matrix 2 has 50 rows"), ("10x100x5, 5x2", "Write the edges")],
)
def test_matrices_that_make_no_chain_are_refused(text, cause):
    with pytest.raises(SpecError, match=cause):
        split_edges(text)
