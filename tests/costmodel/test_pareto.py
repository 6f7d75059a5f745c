from hypothesis import given
from hypothesis import strategies as st

from costmodel.core.pareto import pareto_front


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_the_front_is_the_points_that_no_other_dominates(points):
    """The definition, pair by pair. So few values make ties and duplicates common."""
    undominated = [
        index
        for index, point in enumerate(points)
        if not any(other != point and other[0] <= point[0] and other[1] <= point[1] for other in points)
    ]
    undominated.sort(key=points.__getitem__)
    xs, ys = [x for x, _ in points], [y for _, y in points]
    assert pareto_front(xs, ys, keep_duplicates=True).tolist() == undominated
    assert pareto_front(xs, ys).tolist() == [index for index in undominated if points.index(points[index]) == index]
