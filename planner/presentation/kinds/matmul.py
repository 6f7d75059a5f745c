"""One matmul in words."""

from costmodel.kinds.matmul import MatmulResult
from planner.presentation.kinds.base import MICROSECONDS, Column, KindWords
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import gpus, in_unit, number, percent, size, span, us, whole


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
            f"{matmul['tiles']:,} tiles" + (f", with {percent(waste)} extra work at the edges" if waste else ""),
            leads=True,
        ),
    ]
    if matmul["share_of_peak"] is not None:
        note = f"{percent(matmul['share_of_peak'])} of peak, {number(matmul['achieved_gb_s'])} GB/s"
        figures.append(Figure("Achieved", in_unit("TFLOP/s")(matmul["achieved_tflops"]), note, leads=True))
    hardware = gpus(matmul["gpus"], matmul["hardware"]["name"])
    rows = [
        Row([f"m {s['m']:,}, n {s['n']:,}", f"{s['tiles']:,}", f"{s['waves']:,}", number(s["time_us"])])
        for s in matmul["better_shapes"]
    ]
    return Summary(
        answer=f"{shape} in {matmul['precision']} takes {us(matmul['time_us'])} on {hardware}.",
        bottleneck=f"It is {matmul['bound']}-bound: {why[matmul['bound']]}",
        figures=figures,
        sections=[Section("Nearest better shapes", ["", "Tiles", "Waves", "µs"], rows)] if rows else [],
    )


WORDS = KindWords(
    label="Matmul",
    summarise=summarise_matmul,
    columns=(MICROSECONDS, Column("intensity", "FLOPs a byte", number), Column("waves", "Waves", whole)),
    swept=("time_us", "roofline_us", "bound", "intensity", "flops", "bytes", "tiles", "waves", "tile_work_ratio"),
)
