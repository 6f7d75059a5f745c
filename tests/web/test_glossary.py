import re

import pytest
from django.template import Context, Template

from planner.presentation.glossary import TERMS


def explained(html, name="", **context):
    return Template(f"{{% load glossary %}}{{% explained {name} %}}{html}{{% endexplained %}}").render(Context(context))


def terms_in(html):
    """Each button's text, with the name that begins its popover."""
    buttons = re.findall(r'popovertarget="([^"]*)"[^>]*>([^<]*)<', html)
    return [(word, re.search(f'id="{key}" popover><strong>(.*?)\\.<', html)[1]) for key, word in buttons]


@pytest.mark.parametrize("term", TERMS, ids=lambda term: term.name)
def test_every_term_is_found_by_its_own_name(term):
    assert terms_in(explained(f"<p>{term.name}</p>")) == [(term.name, term.name)]


def test_only_the_first_appearance_of_a_term_is_explained():
    html = explained("<p>vpp 2, pp 4 and ZeRO-1</p><p>pp 8, ZeRO-3 and 40% MFU</p>")
    assert terms_in(html) == [("vpp", "vpp"), ("pp", "pp"), ("ZeRO-1", "ZeRO"), ("MFU", "MFU")]


def test_links_commands_attributes_closed_folds_and_parts_of_words_are_left_alone():
    html = (
        '<a href="/tp">tp</a><pre>--tp 2 pp</pre><p title="a > MFU">http steps, tp-size</p>'
        "<details><summary>6ND</summary><a>ep</a> cp</details>"
    )
    assert explained(html) == html


def test_users_text_stays_text():
    html = explained("<p>{{ typed }}</p>", typed="<b>MFU</b>")
    assert ("<b>" in html, "&lt;b&gt;<span" in html) == (False, True)


def test_meanings_end_the_section_in_which_they_first_appear_under_the_blocks_name():
    first, second, _ = explained("<section>MFU</section><section>MFU, TTFT</section>", '"live"').split("</section>")
    assert [len(re.findall(r'<p id="live-\d+" popover>', part)) for part in (first, second)] == [1, 1]
    assert "Time to first token" in second
