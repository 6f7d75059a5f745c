"""The small kinds of result in words."""

from costmodel.explore.chain import ChainResult
from costmodel.explore.collective import CollectiveResult
from costmodel.explore.matmul import MatmulResult
from costmodel.explore.model import ModelResult
from costmodel.explore.precision import PrecisionResult
from planner.presentation.summary import Figure, Row, Section, Summary
from planner.presentation.words import count, gpus, in_unit, number, percent, size, span

SHOWN_VALUES = 20
us = in_unit("µs")


def summarise_model(model: ModelResult) -> Summary:
    sparse = model["params_active"] < model["params_total"]
    active = f", {count(model['params_active'])} of them active for a token" if sparse else ""
    name, sequence = model["name"][0].upper() + model["name"][1:], f"for {model['seq_len']:,} tokens"
    crossover, state_bytes = model["attention_crossover_tokens"], model.get("state_bytes")
    index_bytes = model.get("index_bytes_per_token")
    return Summary(
        answer=f"{name} has {count(model['params_total'])} parameters{active}.",
        bottleneck=f"Attention costs as much as the matmuls at {crossover:,.0f} tokens." if crossover else None,
        figures=[
            Figure(
                "Parameters", f"{model['params_total']:,}", f"{model['layers']} layers of width {model['hidden']:,}"
            ),
            Figure("Active", f"{model['params_active']:,}"),
            Figure("Embedding", f"{model['params_embedding']:,}"),
            Figure("KV cache a token", size(model["kv_bytes_per_token"]), f"{size(model['kv_bytes'])} {sequence}"),
            *([Figure("Recurrent state", size(state_bytes), "a sequence, of any length")] if state_bytes else []),
            *([Figure("Index keys a token", size(index_bytes), "beside the KV cache")] if index_bytes else []),
            Figure(
                "Forward FLOPs",
                number(model["forward_flops"]),
                f"{sequence}; {number(model['forward_flops_causal'])} if causal",
            ),
            Figure(
                "Attention over matmuls",
                percent(model["attention_ratio"]),
                f"T/8D gives {percent(model['attention_ratio_rule'])}",
            ),
        ],
    )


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


def summarise_chain(chain: ChainResult) -> Summary:
    best, worst = chain["best_multiplications"], chain["worst_multiplications"]
    return Summary(
        answer=f"The best order is {chain['best_order']}, with {best:,} multiplications.",
        bottleneck=f"The worst, {chain['worst_order']}, takes {worst:,}: {number(worst / best)} times as many.",
    )


def summarise_collective(result: CollectiveResult) -> Summary:
    hardware = gpus(result["gpus"], result["hardware"]["name"])
    call = f"{result['collective']} of {size(result['message_bytes'])}"
    return Summary(
        answer=f"One {call} takes {us(result['time_us'])} on {hardware}.",
        bottleneck=f"The bottleneck is {'latency' if 2 * result['latency_us'] > result['time_us'] else 'bandwidth'}.",
        figures=[
            Figure("Time", us(result["time_us"]), span(result["ranges"], "time_us", us)),
            Figure("Latency", us(result["latency_us"])),
            Figure("Sent by each GPU", size(result["sent_bytes_per_gpu"])),
            Figure("Bus bandwidth", in_unit("GB/s")(result["bus_gb_s"])),
        ],
    )


def summarise_precision(result: PrecisionResult) -> Summary:
    total, reference = _exact(result["sum"]), _exact(result["reference_sum"])
    columns = zip(result["values"], result["converted"], result["running_sum"], strict=True)
    rows = [Row([_exact(cell) for cell in cells]) for cells in columns][:SHOWN_VALUES]
    title = "Values" if len(result["values"]) <= SHOWN_VALUES else f"The first {SHOWN_VALUES} values"
    return Summary(
        answer=f"In {result['precision']} the sum is {total}, and in fp32 {reference}.",
        figures=[
            Figure("Overflows", f"{result['overflows']:,}", f"the largest number is {_exact(result['largest'])}"),
            Figure(
                "Underflows", f"{result['underflows']:,}", f"the smallest is {_exact(result['smallest_subnormal'])}"
            ),
            Figure("Resolution", _exact(result["epsilon"]), "the gap from 1 to the next number"),
        ],
        sections=[Section(title, ["Given", "Stored", "Running sum"], rows)],
    )


def formats_section(results: list[PrecisionResult], chosen: str) -> Section:
    """The same values in each format."""
    rows = [
        Row(
            [
                result["precision"],
                _exact(result["sum"]),
                f"{result['overflows']:,}",
                f"{result['underflows']:,}",
                *(f"{limit:.5g}" for limit in (result["largest"], result["smallest_subnormal"], result["epsilon"])),
            ],
            marked=result["precision"] == chosen,
        )
        for result in results
    ]
    columns = ["Format", "Sum", "Overflows", "Underflows", "Largest", "Smallest", "Resolution"]
    return Section("The same values in every format", columns, rows)


def _exact(value: float | None) -> str:
    return "an overflow" if value is None else f"{value:.8g}"
