"""Compares two of `surface.py`'s descriptions. Anything may be added, and a schema may be renamed."""

import re


def losses(old, new, section):
    """What `old` offered in this section and `new` does not, a sentence each."""
    was, now = old[section], new[section]
    found = [f"{name} is gone" for name in was if name not in now]
    if isinstance(was, dict):
        types = _Types(old["schemas"], new["schemas"])
        for name, parts in was.items():
            if name in now and isinstance(parts, list):
                found += [f"{name}: {part} is gone" for part in parts if part not in now[name]]
            elif name in now:
                found += [f"{name}: {loss}" for loss in types.parts(parts, now[name])]
    return found


FOLLOW_THE_LAYOUT = {"zero_group", "megatron_args", "fsdp_settings"}
"""Null in every release under some layouts or stacks, so a search that chooses another may empty them."""


def lost_result_fields(was, now):
    """A field that was null may have gained a value, but not the other way round."""
    emptied = {f"{path}.{name}" for path, fields in now.items() for name in FOLLOW_THE_LAYOUT if f"{name}?" in fields}
    lost = [
        f"{path}.{field.removesuffix('?')}"
        for path, fields in was.items()
        for field in fields
        if not {field, field.removesuffix("?")} & set(now.get(path, ()))
    ]
    return [name for name in lost if not any(f"{name}.".startswith(f"{empty}.") for empty in emptied)]


class _Types:
    def __init__(self, old_schemas, new_schemas):
        self.old_schemas, self.new_schemas, self.compared = old_schemas, new_schemas, {}

    def parts(self, was, now):
        """Of a route, a command or a function. A route's responses start with their status, and the rest is input."""
        inputs, outputs = (
            [{name: types for name, types in parts.items() if name[0].isdigit() == is_output} for parts in (was, now)]
            for is_output in (False, True)
        )
        return self.fields(*inputs, is_input=True) + self.fields(*outputs, is_input=False)

    def fields(self, was, now, *, is_input):
        found = [f"{name} is gone" for name in was if name not in now]
        for name, types in now.items():
            before, after = was.get(name, "").split(), types.split()
            if is_input and "required" in after and "required" not in before:
                found.append(f"{name} is now required")
            if not is_input and "required" in before and "required" not in after:
                found.append(f"{name} may now be absent")
            for each in before:
                if each != "required":
                    found += [f"{name} > {loss}" for loss in self.alternative(each, after, is_input)]
        return found

    def alternative(self, was, now, is_input):
        """An object is set against whichever of today's objects in its place has kept the most of it."""
        name, container = _split(was)
        names = [each for each, inside in map(_split, now) if inside == container and each != "required"]
        if name in self.old_schemas:
            objects = [self.schema(name, each, is_input) for each in names if each in self.new_schemas]
            return min(objects, key=len, default=[f"{was} is gone"])
        if is_input:
            is_kept = any(_includes(each, name) for each in names)
        else:
            is_kept = name == "null" or any(_includes(name, each) for each in names)
        return [] if is_kept else [f"{was} is gone"]

    def schema(self, old_name, new_name, is_input):
        key = old_name, new_name, is_input
        if key not in self.compared:
            self.compared[key] = []  # A schema may hold itself.
            self.compared[key] = self.fields(self.old_schemas[old_name], self.new_schemas[new_name], is_input=is_input)
        return self.compared[key]


def _includes(wide, narrow):
    """Input may be widened, and output narrowed."""
    parent = "string" if narrow[0] == "=" else "object" if narrow[0].isupper() else {"integer": "number"}.get(narrow)
    return wide in ("any", narrow, parent)


def _split(alternative):
    """`Range{}` is `Range` in a map."""
    return re.fullmatch(r"(.*?)((?:\[\]|\{\})*)", alternative).groups()
