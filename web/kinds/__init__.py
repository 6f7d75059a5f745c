"""The page for each kind of spec. Each is the `PAGE` of the module here that has the kind's name, if there is one."""

from importlib import import_module
from importlib.util import find_spec

from web.kinds.base import KindPage


def page_for(kind: str) -> KindPage:
    module = f"{__name__}.{kind}"
    return import_module(module).PAGE if find_spec(module) else KindPage()
