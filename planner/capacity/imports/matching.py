"""Finds the booking that each row of a sheet stands for, however the row was corrected or spelled.

The passes go from sure to likely, and each takes only what the earlier ones left. So a booking that the sheet still
lists is never taken for the subject of another row.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from costmodel.core.units import DAY_S, HOUR_S
from costmodel.kinds.booking import whole_nodes
from planner.capacity.imports.known import Known
from planner.capacity.imports.sheet import Row, Sheet
from planner.capacity.terms import Terms
from planner.core.moments import now
from planner.core.names import folded

CORRECTION_POINTS = 2
"""The likeness from which a row corrects a booking that it overlaps. See `_Candidates.likeness`."""
OPEN_END_S = 90 * DAY_S
"""Two windows with no end are compared up to this long after the later start."""
FURTHEST_ZONE_S = 14 * HOUR_S

Pairs = list[tuple[Row, Known]]
RowKeys = Callable[[Row], Iterable[Hashable]]
KnownKeys = Callable[[Known], Iterable[Hashable]]


@dataclass
class Matching:
    rows: list[Row]
    """Those that are matched to nothing."""
    known: list[Known]
    """Likewise."""
    pairs: Pairs = field(default_factory=list)

    def take(self, pairs: Pairs) -> None:
        self.pairs += pairs
        lines, taken = {row.line for row, _ in pairs}, {known for _, known in pairs}
        self.rows = [row for row in self.rows if row.line not in lines]
        self.known = [known for known in self.known if known not in taken]

    def equal(self, row_keys: RowKeys, known_keys: KnownKeys) -> Pairs:
        """Pairs that share a key and a pool, one to one. A booking that stands goes before one that does not."""
        waiting: dict[Hashable, dict[Known, None]] = defaultdict(dict)
        for known in sorted(self.known, key=lambda known: bool(known.fate)) if self.rows else ():
            # Two different ids are two bookings. True files it for the rows that have none.
            for key in known_keys(known):
                for sheet_id in (known.entry.sheet_id, True):
                    waiting[known.pool_id, key, sheet_id][known] = None
        pairs = []
        for row in self.rows if waiting else ():
            ids = (row.sheet_id, "") if row.sheet_id else ("", True)
            queues = (waiting.get((row.pool.pk, key, sheet_id)) for key in row_keys(row) for sheet_id in ids)
            if queue := next(filter(None, queues), None):
                known = next(iter(queue))
                pairs.append((row, known))
                for key in known_keys(known):
                    for sheet_id in (known.entry.sheet_id, True):
                        waiting[known.pool_id, key, sheet_id].pop(known, None)
        return pairs

    @property
    def sheets(self) -> Counter[int]:
        """The earlier sheets with which this one has bookings in common, and how many."""
        return Counter(known.sheet for _, known in self.pairs if known.sheet is not None)


def match(sheet: Sheet, known: list[Known]) -> Matching:
    found, zone = Matching(sheet.rows, known), sheet.zone
    found.take(found.equal(lambda row: filter(None, [row.sheet_id]), lambda it: filter(None, [it.entry.sheet_id])))
    for purpose in (_plain, lambda text: ""):
        # Back-to-back bookings, moved by a zone, land on one another. So the reading that explains more goes first.
        exact, rezoned = same_terms(found, purpose), _same_clock_times(found, purpose, zone)
        if len(rezoned) > len(exact):
            found.take(rezoned)
            found.take(same_terms(found, purpose))
        else:
            found.take(exact)
            found.take(_same_clock_times(found, purpose, zone) if rezoned else [])
    # A booking that both the sheet and Ridgeline have called off is accounted for, so no other row corrects it.
    called_off = {it for _, it in same_terms(Matching(sheet.left_out, [it for it in found.known if it.fate]))}
    found.known = [it for it in found.known if it not in called_off]
    found.take(_likely(found, _Candidates.from_unrecorded_zone, zone))
    found.take(_likely(found, _Candidates.likeness, zone))
    found.take(_postponed(found))
    found.take(_of_another_team(found))
    return found


def gpu_counts(row: Row) -> list[int]:
    """A row matches the GPUs that were asked for or booked, as it is written or in today's whole nodes."""
    return [row.asked.gpus, whole_nodes(row.asked.gpus, row.pool.gpus_per_node)]


def _known_counts(known: Known) -> set[int]:
    return {known.entry.asked.gpus, known.entry.booked_gpus}


def _plain(purpose: str | None) -> str:
    return " ".join(folded(purpose or "").split())


def same_terms(found: Matching, purpose: Callable[[str | None], str] = lambda text: "") -> Pairs:
    return found.equal(
        lambda row: [
            (row.team.pk, gpus, row.asked.start, row.asked.end, purpose(row.purpose)) for gpus in gpu_counts(row)
        ],
        lambda it: [
            (it.entry.team_id, gpus, it.entry.asked.start, it.entry.asked.end, purpose(it.entry.purpose))
            for gpus in _known_counts(it)
        ],
    )


def _clock_times(terms: Terms, zone: tzinfo) -> tuple[datetime | None, ...]:
    return tuple(time and time.astimezone(zone).replace(tzinfo=None) for time in (terms.start, terms.end))


def _same_clock_times(found: Matching, purpose: Callable[[str | None], str], zone: tzinfo) -> Pairs:
    """The same cells, read in another time zone."""

    def known_keys(it: Known) -> Iterator[Hashable]:
        if it.zone and str(it.zone) != str(zone):
            for gpus in _known_counts(it):
                yield it.entry.team_id, gpus, _clock_times(it.entry.asked, it.zone), purpose(it.entry.purpose)

    return found.equal(
        lambda row: [
            (row.team.pk, gpus, _clock_times(row.asked, zone), purpose(row.purpose)) for gpus in gpu_counts(row)
        ],
        known_keys,
    )


def _postponed(found: Matching) -> Pairs:
    """In a sheet seen before, a booking that has not begun and has moved clear of its old dates."""
    sheets, at = found.sheets, now()

    def key(team_id: int, terms: Terms, purpose: str | None) -> Hashable:
        return team_id, terms.gpus, _plain(purpose) or terms.duration_s

    return found.equal(
        lambda row: [key(row.team.pk, row.asked, row.purpose)],
        lambda it: (
            [key(it.entry.team_id, it.entry.asked, it.entry.purpose)]
            * (it.sheet in sheets and not it.fate and it.entry.asked.start > at)
        ),
    )


def _of_another_team(found: Matching) -> Pairs:
    """In a sheet seen before, a booking of which only the team has changed."""
    sheets = found.sheets
    return found.equal(
        lambda row: [(row.asked, _plain(row.purpose))],
        lambda it: [(it.entry.asked, _plain(it.entry.purpose))] * (it.sheet in sheets and not it.fate),
    )


class _Candidates:
    """One team's unmatched imported bookings in one pool, as columns in order of their starts."""

    def __init__(self, known: list[Known], sheets: Counter[int], zone: tzinfo) -> None:
        self.known, self.zone = sorted(known, key=lambda it: it.entry.asked.start), zone
        self.start_s, self.end_s, self.gpus = np.array([it.entry.asked.interval for it in self.known]).T
        self.latest_end_s = np.maximum.accumulate(self.end_s)
        self.codes = {"": 0}
        purposes = (_plain(it.entry.purpose) for it in self.known)
        self.purpose = np.array([self.codes.setdefault(text, len(self.codes)) for text in purposes])
        self.has_id = np.array([bool(it.entry.sheet_id) for it in self.known])
        self.has_zone = np.array([it.zone is not None for it in self.known])
        self.is_voided = np.array([it.fate == "voided" for it in self.known])
        self.released_s = np.array([it.released_at.timestamp() if it.released_at else np.inf for it in self.known])
        self.in_this_sheet = np.array([it.sheet in sheets for it in self.known])
        self.is_free = np.ones(len(known), bool)

    def best(self, row: Row, measure: "Measure") -> tuple[float, int]:
        """The highest score among the free bookings near the row, and that booking's index. 0 is no match."""
        start_s, end_s, _ = row.asked.interval
        first = int(np.searchsorted(self.latest_end_s, start_s - DAY_S))
        near = slice(first, max(first, int(np.searchsorted(self.start_s, end_s + DAY_S))))
        scores = measure(self, row, near) * (self.is_free[near] & ~(self.has_id[near] & bool(row.sheet_id)))
        return (float(scores.max()), first + int(scores.argmax())) if len(scores) else (0, 0)

    def from_unrecorded_zone(self, row: Row, near: slice) -> NDArray[np.float64]:
        """Scores the first release's bookings that some time zone would have made of this row. The nearest is best."""
        start_s, end_s, gpus = row.asked.interval
        shift_s = self.start_s[near] - start_s
        offset = row.asked.start.astimezone(self.zone).utcoffset()
        old_offset_s = (offset.total_seconds() if offset else 0) - shift_s
        is_zone = (abs(old_offset_s) <= FURTHEST_ZONE_S) & (old_offset_s % (HOUR_S / 4) == 0) & (shift_s != 0)
        # The clocks may change in one zone between the start and the end.
        ends_alike = np.isclose(self.end_s[near] - shift_s, end_s, rtol=0, atol=HOUR_S)
        is_alike = (self.gpus[near] == gpus) & (self._purpose_points(row, near) >= 0)
        return np.asarray((is_zone & ends_alike & is_alike & ~self.has_zone[near]) / (1 + abs(shift_s)))

    def likeness(self, row: Row, near: slice) -> NDArray[np.float64]:
        """Scores the bookings that this row may correct: those that it overlaps by a tenth, or shares an edge with.

        A point each for the same GPUs, start and end, and one for the same length or mostly the same hours. Then the
        purpose's points, and two if the booking came with this sheet. The overlap breaks ties.
        """
        start_s, end_s, gpus = row.asked.interval
        starts_s, ends_s = self.start_s[near], self.end_s[near]
        later_s = np.maximum(starts_s, start_s)
        ours_s, theirs_s = (np.where(np.isinf(each), later_s + OPEN_END_S, each) for each in (end_s, ends_s))
        overlap = (np.minimum(ours_s, theirs_s) - later_s) / np.maximum(ours_s - start_s, theirs_s - starts_s)
        edges = (starts_s == start_s).astype(int) + ((ends_s == end_s) & np.isfinite(ends_s))
        alike_in_time = (overlap >= 0.5) | (ours_s - start_s == theirs_s - starts_s)
        points = edges + (self.gpus[near] == gpus) + alike_in_time
        points += self._purpose_points(row, near) + 2 * self.in_this_sheet[near]
        is_match = ((overlap >= 0.1) | (edges > 0)) & (points >= CORRECTION_POINTS)
        # A voided booking, or one released before the row starts, has no hours that the row could book again.
        is_match &= ~self.is_voided[near] & (start_s < self.released_s[near])
        return np.asarray(is_match * (points + overlap / 2))

    def _purpose_points(self, row: Row, near: slice) -> NDArray[np.int64]:
        """One for the same purpose, two off for another, and none where either is blank."""
        ours, theirs = self.codes.get(_plain(row.purpose), -1), self.purpose[near]
        return np.asarray(np.where(theirs == ours, 1, -2) * ((theirs != 0) & (ours != 0)))


Measure = Callable[[_Candidates, Row, slice], NDArray[np.float64]]


def _likely(found: Matching, measure: Measure, zone: tzinfo) -> Pairs:
    """Gives each row its best imported booking of the same team and pool, the surest rows first."""
    by_holder, sheets = defaultdict(list), found.sheets
    for known in found.known if found.rows else ():
        if known.sheet is not None:
            by_holder[known.pool_id, known.entry.team_id].append(known)
    groups = {holder: _Candidates(known, sheets, zone) for holder, known in by_holder.items()}
    scored = [
        (score, row, group)
        for row in found.rows
        if (group := groups.get((row.pool.pk, row.team.pk))) and (score := group.best(row, measure)[0])
    ]
    pairs = []
    for _, row, group in sorted(scored, key=lambda each: -each[0]):
        score, index = group.best(row, measure)
        if score:
            group.is_free[index] = False
            pairs.append((row, group.known[index]))
    return pairs
