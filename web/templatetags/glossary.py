"""Explains each term of the glossary where it first appears in a part of a page.

    {% explained %} … {% endexplained %}

The term becomes a button that opens its meaning as a popover, which needs no script. In print, the meanings are
footnotes to their section. A page with a second such part, such as one that htmx replaces, gives it a name.
"""

import re
from collections.abc import Iterator

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from planner.presentation.glossary import TERMS, Term

register = template.Library()

_TAG = re.compile(r"""(<(?:"[^"]*"|'[^']*'|[^'">])*>)""")
_TAG_NAME = re.compile(r"<(/?)(\w*)")
_ANY_TERM = "|".join(f"(?P<term{place}>{term.pattern or re.escape(term.name)})" for place, term in enumerate(TERMS))
# A line may break on either side of a button, so the punctuation beside a term is kept together with it.
_TERM = re.compile(rf"(?P<before>\(?)(?<![\w&-])(?:{_ANY_TERM})(?![\w-])(?P<after>[).,:;]*)")
_BUTTON = (
    '<span class="term">{before}<button type="button" popovertarget="{key}" aria-describedby="{key}">{word}</button>'
    "{after}</span>"
)
_LEFT_ALONE = {
    *("a", "button", "label", "select", "textarea"),  # A button cannot go inside these.
    *("code", "pre", "script", "svg", "h1", "h2"),
    "details",  # A term in a closed fold has not yet appeared.
}


@register.simple_block_tag
def explained(content: str, name: str = "term") -> SafeString:
    # The content is a rendered template, so it is already escaped, and all that is added to it is escaped here.
    return mark_safe("".join(_with_terms(content, name)))


def _with_terms(html: str, name: str) -> Iterator[str]:
    seen: set[Term] = set()
    unwritten: list[tuple[str, Term]] = []

    def button(found: re.Match[str]) -> str:
        place, word = next((place, word) for place in range(len(TERMS)) if (word := found[f"term{place}"]))
        if (term := TERMS[place]) in seen:
            return found[0]
        seen.add(term)
        unwritten.append((key := f"{name}-{place}", term))
        return format_html(_BUTTON, key=key, word=word, before=found["before"], after=found["after"])

    depth = 0
    for piece in _TAG.split(html):
        if not (tag := _TAG_NAME.match(piece)):
            yield piece if depth else _TERM.sub(button, piece)
            continue
        if tag[2] in _LEFT_ALONE:
            depth += -1 if tag[1] else 1
        if piece == "</section>" and not depth:
            yield _meanings(unwritten)
            unwritten.clear()
        yield piece
    yield _meanings(unwritten)


def _meanings(terms: list[tuple[str, Term]]) -> str:
    entries = ((key, term.name, term.meaning) for key, term in terms)
    listed = format_html_join(" ", '<p id="{}" popover><strong>{}.</strong> {}</p>', entries)
    return format_html('<div class="meanings">{}</div>', listed) if terms else ""
