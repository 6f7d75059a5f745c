"""One collective in words."""

from costmodel.kinds.collective import CollectiveResult
from planner.presentation.kinds.base import MICROSECONDS, Column, KindWords
from planner.presentation.summary import Figure, Summary
from planner.presentation.words import gpus, in_unit, on_gpus, size, span, us


def summarise_collective(result: CollectiveResult) -> Summary:
    hardware = gpus(result["gpus"], result["hardware"]["name"])
    call = f"{result['collective'].replace('_', '-')} of {size(result['message_bytes'])}"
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


WORDS = KindWords(
    label="Collective",
    summarise=summarise_collective,
    columns=(MICROSECONDS, Column("bus_gb_s", "Bus bandwidth", in_unit("GB/s"), unit="GB/s")),
    swept=("time_us", "latency_us", "bus_gb_s"),
    describe_run=lambda spec: f"{spec['collective']} of {spec['message_bytes']:,} bytes {on_gpus(spec)}",
)
