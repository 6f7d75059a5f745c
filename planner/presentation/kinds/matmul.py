"""One matmul in words."""

from costmodel.core.wording import counted
from costmodel.kinds.matmul import BetterShape, Edge, MatmulResult
from planner.presentation.kinds.base import MICROSECONDS, Column, KindWords
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import gpus, in_unit, number, percent, size, span, us, whole

EDGES = {"m": "row", "n": "column"}
LEAST_STEP = 0.02
"""A smaller share of the time is not worth changing a shape for."""


def summarise_matmul(matmul: MatmulResult) -> Summary:
    shape = f"[{matmul['m']:,}, {matmul['k']:,}] × [{matmul['k']:,}, {matmul['n']:,}]"
    intensity = f"{number(matmul['intensity'])} FLOPs a byte, against a ridge point of {number(matmul['ridge_point'])}"
    turns = "No batch makes it" if matmul["critical_m"] is None else f"Above m = {number(matmul['critical_m'])} it is"
    waste = matmul["tile_work_ratio"] - 1
    why = {
        "compute": f"{intensity}.",
        "memory": f"{intensity}. {turns} compute-bound.",
        "network": f"the maths outlasts the link only above k = {number(matmul['critical_k'])}.",
    }
    figures = [
        Figure("Expected time", us(matmul["time_us"]), span(matmul["ranges"], "time_us", us), leads=True),
        Figure("Roofline", us(matmul["roofline_us"]), f"{us(matmul['no_overlap_us'])} with no overlap", leads=True),
        Figure(
            "Maths",
            us(matmul["math_us"]),
            f"{number(matmul['flops_per_gpu'])} FLOPs at {number(matmul['peak_tflops'])} TFLOP/s",
        ),
        Figure("Memory", us(matmul["memory_us"]), size(matmul["bytes"] / matmul["gpus"])),
        *(
            [Figure("Network", us(matmul["network_us"]), size(matmul["network_bytes_per_gpu"]))]
            if matmul["gpus"] > 1
            else []
        ),
        Figure(
            "Waves",
            f"{matmul['waves']:,}",
            f"{counted(matmul['tiles'], 'tile')} of {tile_of(matmul)}"
            + (f", with {percent(waste)} extra work at the edges" if waste else ""),
            leads=True,
        ),
    ]
    if matmul["share_of_peak"] is not None:
        note = f"{percent(matmul['share_of_peak'])} of peak, {number(matmul['achieved_gb_s'])} GB/s"
        figures.append(Figure("Achieved", in_unit("TFLOP/s")(matmul["achieved_tflops"]), note, leads=True))
    hardware = gpus(matmul["gpus"], matmul["hardware"]["name"])
    return Summary(
        answer=f"{shape} in {matmul['precision']} takes {us(matmul['time_us'])} on {hardware}.",
        findings=_extra_wave(matmul),
        bottleneck=f"It is {matmul['bound']}-bound: {why[matmul['bound']]}",
        figures=figures,
        sections=[_better_shapes(matmul)] if matmul["better_shapes"] else [],
    )


def edge_that_matters(matmul: MatmulResult) -> Edge:
    """That along which the least change saves a wave, or else makes a better shape. With neither, the shorter."""
    nearest = _one_wave_fewer(matmul) or next(iter(matmul["better_shapes"]), None)
    if nearest is None:
        return "m" if matmul["m"] <= matmul["n"] else "n"
    return "m" if nearest["m"] != matmul["m"] else "n"


def tile_of(matmul: MatmulResult) -> str:
    return "×".join(map(str, matmul["tile"]))


def _one_wave_fewer(matmul: MatmulResult) -> BetterShape | None:
    return next((shape for shape in matmul["better_shapes"] if shape["waves"] < matmul["waves"]), None)


def _extra_wave(matmul: MatmulResult) -> list[str]:
    """A sentence, where the last wave adds over twice as large a share to the time as it does to the work."""
    if (smaller := _one_wave_fewer(matmul)) is None:
        return []
    more_work = matmul["m"] * matmul["n"] / (smaller["m"] * smaller["n"]) - 1
    more_time = matmul["time_us"] / smaller["time_us"] - 1
    if more_time <= max(2 * more_work, LEAST_STEP):
        return []
    edge = edge_that_matters(matmul)
    added = matmul[edge] - smaller[edge]
    return [
        f"An extra wave makes a step in the time. At {edge} = {smaller[edge]:,}, {smaller['tiles']:,} tiles of "
        f"{tile_of(matmul)} fit in {counted(smaller['waves'], 'wave')}. With {counted(added, f'more {EDGES[edge]}')} "
        f"there are {matmul['tiles']:,}, which need {matmul['waves']:,}. So {percent(more_work)} more work takes "
        f"{percent(more_time)} longer."
    ]


def _better_shapes(matmul: MatmulResult) -> Section:
    def row(label: str, shape: BetterShape | MatmulResult) -> Row:
        cells = [label, whole(shape["tiles"]), whole(shape["waves"]), us(shape["time_us"])]
        return Row(cells, marked=shape is matmul)

    others = [row(f"m {shape['m']:,}, n {shape['n']:,}", shape) for shape in matmul["better_shapes"]]
    title = f"Nearest better shapes, with tiles of {tile_of(matmul)}"
    return Section(title, ["", "Tiles", "Waves", "Time"], [row("This shape", matmul), *others])


WORDS = KindWords(
    label="Matmul",
    summarise=summarise_matmul,
    columns=(MICROSECONDS, Column("intensity", "FLOPs a byte", number), Column("waves", "Waves", whole)),
    swept=("time_us", "roofline_us", "bound", "intensity", "flops", "bytes", "tiles", "waves", "tile_work_ratio"),
)
