"""What to do about a file that the YAML or JSON parser refuses. Their own messages speak of tokens and streams."""

import json

import yaml

SPLIT_NUMBER = "Write numbers without thousands separators and with a decimal point."

_INDENT = "Indent the keys of one level alike, and start each item of a list with a dash and a space."
_YAML = {
    "flow sequence": "A list that opens with [ needs commas between its items, and a ] at its end.",
    "flow mapping": "Keys that open with { need commas between them, and a } at their end.",
    "flow node": "A value is missing, or a [ or { is not closed.",
    "escape": "A backslash between double quotes is an escape. Use single quotes.",
    "quoted scalar": "A quote is not closed.",
    "mapping values": "Write one key on a line, with a colon and a space after it, and indent the keys of one level "
    "alike. Put a value that holds a colon in quotes.",
    "simple key": "Write a colon and a space after the key.",
    "single document": "A file holds one document. Move what follows --- to a file of its own.",
    "undefined alias": "No anchor above has this name. Put a value that starts with * in quotes.",
    "duplicate anchor": "Two anchors have the same name. Rename one.",
    "any token": "Put a value that starts with a sign such as @, ` or % in quotes.",
    "block": _INDENT,
}
_JSON = {
    "Expecting value": "Write a value here: a number, true, false, null, or text in double quotes.",
    "Expecting property name": "Write a key in double quotes here. No comma may follow the last one.",
    "Expecting ','": "A comma or a closing bracket is missing.",
    "Expecting ':'": "Write a colon after the key.",
    "Unterminated": "A quote is not closed.",
    "Invalid control": "Text cannot hold a line break or a tab. A quote may not be closed.",
    "Invalid \\": "Write a backslash twice.",
    "Illegal trailing comma": "No comma may follow the last item.",
    "Extra data": "More follows the end of the document. Remove it.",
}
_OTHERWISE = "Check its brackets, quotes and commas."
_UNCLOSED = ("flow sequence", "flow mapping", "quoted scalar", "simple key")


def yaml_advice(error: yaml.MarkedYAMLError) -> tuple[yaml.Mark | None, str]:
    """The place to look at, and what to do. For something that is left open, the place is where it opens."""
    words = f"{error.context} {error.problem}"
    fault = next((fault for fault in _YAML if fault in words), "")
    return error.context_mark if fault in _UNCLOSED else error.problem_mark, _YAML.get(fault, _OTHERWISE)


def json_advice(error: json.JSONDecodeError) -> str:
    return next((advice for start, advice in _JSON.items() if error.msg.startswith(start)), _OTHERWISE)
