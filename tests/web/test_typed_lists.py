import pytest

from costmodel.core.errors import SpecError
from web.sweeps.typed_values import read_typed
from web.typed_lists import split_list


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("128,256", ["128", "256"]),
        ("1,0", ["1", "0"]),
        ("1,024", ["1024"]),
        ("-1,024.5\r\n2", ["-1024.5", "2"]),
        ("0.1,0.2 0.3", ["0.1", "0.2", "0.3"]),
        ("1,2,3\n4,5,6", ["1", "2", "3", "4", "5", "6"]),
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
