"""A chain of matmuls in words."""

from costmodel.kinds.chain import ChainResult
from planner.presentation.kinds.base import Column, KindWords
from planner.presentation.summary import Summary
from planner.presentation.words import count, number


def summarise_chain(chain: ChainResult) -> Summary:
    best, worst = chain["best_multiplications"], chain["worst_multiplications"]
    return Summary(
        answer=f"The best order is {chain['best_order']}, with {best:,} multiplications.",
        bottleneck=f"The worst, {chain['worst_order']}, takes {worst:,}: {number(worst / best)} times as many.",
    )


WORDS = KindWords(
    label="Chain",
    summarise=summarise_chain,
    columns=(
        Column("best_multiplications", "Fewest multiplications", count),
        Column("worst_multiplications", "Most", count),
    ),
    swept=("best_multiplications", "worst_multiplications", "best_order"),
)
