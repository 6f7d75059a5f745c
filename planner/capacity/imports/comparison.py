"""What a sheet would do to the ledger: its edits, and the warnings that its importer should read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from costmodel.core.errors import listed, quoted
from costmodel.kinds.booking import whole_nodes
from planner.capacity.imports.known import Entry, known_bookings
from planner.capacity.imports.matching import Matching, gpu_counts, match, same_terms
from planner.capacity.imports.sheet import Row, Sheet
from planner.capacity.imports.writing import Edit, require_room
from planner.capacity.levels import Level
from planner.capacity.models import Booking, Pool
from planner.capacity.rates import rate_at
from planner.capacity.terms import Terms
from planner.core.errors import Conflict
from planner.core.moments import now


@dataclass(frozen=True)
class Comparison:
    added: list[Edit]
    changed: list[Edit]
    sheet: int | None
    """The earlier sheet of which this is a new version, if any."""
    warnings: list[str]


def compare(sheet: Sheet, pools: Mapping[int, Pool]) -> Comparison:
    """Compares a sheet with the bookings. Raises `Conflict` if it cannot be imported. It only reads."""
    rows = [row._replace(pool=pools[row.pool.pk]) for row in sheet.rows]
    found = match(replace(sheet, rows=rows), known_bookings(Booking.objects.all()))
    _require_same_bookings(found)
    added = [Edit(row.line, row.pool.pk, None, None, _new_entry(row)) for row in found.rows]
    changed, left_alone = [], []
    for row, known in sorted(found.pairs, key=lambda pair: pair[0].line):
        after = _corrected_entry(row, known.entry)
        if known.fate or (known.sheet is None and after.terms != known.entry.terms):
            left_alone.append(f"{row.line:,} (request {known.request_id}, {known.fate or 'approved in Ridgeline'})")
        elif known.sheet is not None and after != known.entry:
            changed.append(Edit(row.line, row.pool.pk, known.request_id, known.entry, after))
    edits = defaultdict(list)
    for edit in sorted(added + changed, key=lambda edit: edit.line):
        edits[edit.pool_id].append(edit)
    for pool_id in sorted(edits):
        require_room(pools[pool_id], edits[pool_id])
    warnings = [
        *_about_new_rows(added, pools),
        *_naming("These rows were left as Ridgeline has them", left_alone),
        *_naming("These rows correct hours that have passed, and so what was charged", _in_the_past(changed)),
        *_about_unmatched(sheet, found),
        *sheet.unread.warnings(),
    ]
    return Comparison(added, changed, next((each for each, _ in found.sheets.most_common(1)), None), warnings)


def _new_entry(row: Row) -> Entry:
    gpus = whole_nodes(row.asked.gpus, row.pool.gpus_per_node)
    return Entry(row.team.pk, row.asked, gpus, row.purpose or "", row.sheet_id)


def _corrected_entry(row: Row, old: Entry) -> Entry:
    """What the row does not say is kept. So are the booked GPUs, unless it asks for others: nodes may have changed."""
    asked_gpus, booked_gpus = gpu_counts(row)
    if asked_gpus in (old.asked.gpus, old.booked_gpus) or booked_gpus == old.booked_gpus:
        asked_gpus, booked_gpus = old.asked.gpus, old.booked_gpus
    asked, purpose = Terms(asked_gpus, row.asked.start, row.asked.end), row.purpose
    return Entry(
        row.team.pk, asked, booked_gpus, old.purpose if purpose is None else purpose, row.sheet_id or old.sheet_id
    )


def _overlap(one: Terms, other: Terms) -> bool:
    return (other.end is None or one.start < other.end) and (one.end is None or other.start < one.end)


def _require_same_bookings(found: Matching) -> None:
    """Refuses an id that has plainly gone to another booking, and one that has moved to another pool."""
    for row, known in found.pairs:
        if row.team.pk != known.entry.team_id and not _overlap(row.asked, known.entry.asked):
            raise Conflict(
                f"Row {row.line:,}: the id {quoted(row.sheet_id)} is that of request {known.request_id}, which has "
                "another team and other dates. Give a new booking an id of its own."
            )
    standing = {(it.entry.sheet_id, it.entry.team_id): it for it in found.known if it.entry.sheet_id and not it.fate}
    for row in found.rows:
        if (known_elsewhere := standing.get((row.sheet_id, row.team.pk))) and _overlap(
            row.asked, known_elsewhere.entry.asked
        ):
            raise Conflict(
                f"Row {row.line:,}: the id {quoted(row.sheet_id)} is that of request {known_elsewhere.request_id}, in "
                "another pool. To move the booking, void that request first. If this is another, give it its own id."
            )


def _naming(what: str, names: Iterable[int | str], advice: str = "") -> list[str]:
    named = [f"{name:,}" if isinstance(name, int) else name for name in names]
    return [f"{what}: {listed(named, most=10)}. {advice}".strip()] if named else []


def _about_new_rows(added: list[Edit], pools: Mapping[int, Pool]) -> Iterator[str]:
    counts = {
        "rounded up to whole nodes": sum(edit.after.booked_gpus != edit.after.asked.gpus for edit in added),
        "booked with no end": sum(edit.after.asked.end is None for edit in added),
    }
    yield from (f"Rows {what}: {count:,}." for what, count in counts.items() if count)
    unpriced = {
        pools[edit.pool_id].slug for edit in added if rate_at(pools[edit.pool_id], edit.after.asked.start) is None
    }
    yield from _naming("These pools have no price, so their bookings have no cost until one is set", sorted(unpriced))


def _in_the_past(changed: list[Edit]) -> Iterator[int]:
    at = now()

    def so_far(entry: Entry) -> object:
        start, end = entry.asked.start, entry.asked.end
        return start < at and (entry.team_id, entry.booked_gpus, start, min(end or at, at))

    return (edit.line for edit in changed if edit.before and so_far(edit.before) != so_far(edit.after))


def _about_unmatched(sheet: Sheet, found: Matching) -> Iterator[str]:
    """An import never takes a booking away, so it names those that the sheet seems to have dropped."""
    yield from _naming("These rows were left out, as their status says that they are not booked", sheet.left_out_lines)
    rest = Matching(sheet.left_out, [known for known in found.known if not known.fate])
    rest.take(same_terms(rest))
    advice = "They stay booked until you release or void them."
    yield from _naming(
        "The sheet has these requests as not booked", (str(it.request_id) for _, it in rest.pairs), advice
    )
    sheets, at = found.sheets, now()
    dropped = (
        it for it in rest.known if it.sheet in sheets and (it.entry.asked.end is None or it.entry.asked.end > at)
    )
    yield from _naming("The sheet no longer lists these requests", (str(it.request_id) for it in dropped), advice)
    held = defaultdict(list)
    for known in rest.known:
        held[known.pool_id, known.entry.team_id].append(known.entry.terms.interval)
    levels = {holder: Level.of(intervals) for holder, intervals in held.items()}
    yield from _naming(
        "These rows are booked as new, beside a booking of the same team that the sheet does not list",
        (
            row.line
            for row in found.rows
            if (level := levels.get((row.pool.pk, row.team.pk))) and level.peak(*row.asked.interval[:2]) > 0
        ),
        "If one was meant to replace it, void the old one.",
    )
