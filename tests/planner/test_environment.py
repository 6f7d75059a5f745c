import pytest
from django.core.exceptions import ImproperlyConfigured

from planner.core.environment import switch, text, whole

NAME = "RIDGELINE_EXAMPLE"


@pytest.mark.parametrize("secret", ["$HOME", "a$b", r"\$a", "$$", "a#b c"])
def test_a_secret_is_read_as_it_was_written(monkeypatch, secret):
    monkeypatch.setenv(NAME, secret)
    assert text(NAME) == secret


@pytest.mark.parametrize("blank", ["", "  "])
def test_a_blank_variable_is_an_unset_one(monkeypatch, blank):
    monkeypatch.setenv(NAME, blank)
    assert (text(NAME, "usual"), whole(NAME, 30), switch(NAME, True)) == ("usual", 30, True)


@pytest.mark.parametrize(("given", "number"), [("0", 0), (" 12\n", 12)])
def test_a_whole_number_is_read(monkeypatch, given, number):
    monkeypatch.setenv(NAME, given)
    assert whole(NAME, 30, least=0) == number


@pytest.mark.parametrize("given", ["0", "-1", "1.5", "ten"])
def test_a_bad_number_is_refused_by_name(monkeypatch, given):
    monkeypatch.setenv(NAME, given)
    with pytest.raises(ImproperlyConfigured, match=f"{NAME}: Give a whole number of at least 1, like 30"):
        whole(NAME, 30)


@pytest.mark.parametrize(("on", "off"), [("1", "0"), ("True", "False"), ("YES", "NO"), (" on ", " off ")])
def test_a_switch_is_read_in_any_case(monkeypatch, on, off):
    monkeypatch.setenv(NAME, on)
    assert switch(NAME, False) is True
    monkeypatch.setenv(NAME, off)
    assert switch(NAME, True) is False


def test_a_mistyped_switch_is_refused_by_name(monkeypatch):
    monkeypatch.setenv(NAME, "ture")
    with pytest.raises(ImproperlyConfigured, match=f"{NAME}: Choose from"):
        switch(NAME, False)
