"""For a job that does not fit in memory: why, and the least changes to its spec that would make it fit.

Changes are screened on the leanest layouts alone. One that passes is planned as a user's spec would be, so each
offer's figures are those of the plan that it leads to.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, combinations, islice
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args

from costmodel.core import wording
from costmodel.core.errors import SpecError, joined
from costmodel.core.units import GIB
from costmodel.core.wording import counted
from costmodel.hardware.datasheet import MAX_GPUS
from costmodel.training import sizing
from costmodel.training.job import TrainingJob
from costmodel.training.launch import launch
from costmodel.training.layouts import describe
from costmodel.training.memory import USABLE_SHARE
from costmodel.training.recipe import Recipe
from costmodel.training.search import PricedLayouts, best_layouts
from costmodel.training.spec import Offload, TrainingSpec
from costmodel.training.workload import TrainingRun, Workload

Found = TypeVar("Found")
Patch: TypeAlias = dict[str, Any]
"""Top-level keys of a spec, each with its whole new value."""
Settings: TypeAlias = frozenset[tuple[str, object]]
"""A recipe's fields with their values, and `offload` once for each part."""

LEANEST = {"micro_batch": 1, "recompute": "full"}
LARGE_HOST_GIB = 2048
"""A DGX H100's. Where a spec does not give its hosts' memory, no offer needs more."""
MOST_COUNTS_TRIED, MOST_COUNTS_PLANNED = 16, 3
MOST_RECIPES = MOST_SAVINGS_AT_ONCE = 3
SHORTEST_SEQ_LEN = 512
IN_THE_REASON = 3
NOTHING_FOUND = (
    "No change was found that fits. Try GPUs with more memory, or change several of the stack, the batch and seq_len."
)
SAME_NUMERICS = "The numerics stay the same."


class Saving(NamedTuple):
    """One way for a recipe to save memory."""

    words: str
    settings: Settings
    changes_numerics: bool = False


def _saving(words: str, *settings: tuple[str, object], changes_numerics: bool = False) -> Saving:
    return Saving(words, frozenset(settings), changes_numerics)


FREE_SAVINGS = (
    _saving("a fused loss", ("fused_loss", True)),
    _saving("flash attention", ("flash_attention", True)),
    # The peak holds the larger of the logits and the scores, so either alone may save nothing.
    _saving("a fused loss and flash attention", ("fused_loss", True), ("flash_attention", True)),
)
SAVINGS = (
    *FREE_SAVINGS,
    _saving("8-bit Adam", ("optimizer", "adamw_8bit"), changes_numerics=True),
    _saving("bf16 gradients", ("gradient_precision", "bf16"), changes_numerics=True),
    _saving("optimizer offload", ("offload", "optimizer")),
    _saving("activation offload", ("offload", "activations")),
    _saving("weight and optimizer offload", ("offload", "optimizer"), ("offload", "params")),
    _saving("pure 16-bit training", ("master_weights", False), changes_numerics=True),
)
ADAPTERS = {
    "lora": ("with LoRA", "It trains adapters, not the weights."),
    "qlora": ("with QLoRA", "It trains adapters on weights that are rounded to 4 bits."),
}


@dataclass(frozen=True)
class Offer:
    """A change to the spec, and the plan that it gives."""

    words: str
    """What follows "It fits"."""
    patch: Patch
    job: TrainingJob
    workload: Workload
    chosen: PricedLayouts
    notes: tuple[str, ...]

    @property
    def change(self) -> str:
        gpus, days = int(self.chosen.gpus[0]), float(self.chosen.days[0])
        cost_usd = self.job.hardware.cost_usd(float(sizing.gpu_hours(gpus, days)))
        where = "" if self.job.spec.gpus else f" on {counted(gpus, 'GPU')}"
        cost = f" and ${cost_usd:,.{0 if cost_usd >= 100 else 2}f}" if cost_usd else ""
        return " ".join([f"It fits {self.words}, and takes {wording.days(days)}{cost}{where}.", *self.notes])

    @property
    def in_brief(self) -> str:
        return self.words + " (only just)" * _is_tight(self.workload, self.chosen)

    @property
    def keeps_the_job(self) -> bool:
        return self.patch.keys() <= {"layout", "gpus"}


def out_of_memory(workload: Workload, chosen: PricedLayouts, offers: list[Offer]) -> str:
    needs_gib, has_gib = chosen.memory_bytes[0] / GIB, workload.device.memory_bytes / GIB
    host_gib, host_has_gib = _host_gib(chosen), workload.nodes.host_memory_gib or math.inf
    causes = [
        (needs_gib > has_gib, f"It needs {needs_gib:,.1f} GiB on a GPU that has {has_gib:,.1f}."),
        (host_gib > host_has_gib, f"It offloads {host_gib:,.1f} GiB to a host that has {host_has_gib:,.1f}."),
    ]
    ways = ", or ".join(offer.in_brief for offer in offers[:IN_THE_REASON])
    advice = f"It fits {ways}." if offers else NOTHING_FOUND
    return " ".join([*(cause for applies, cause in causes if applies), advice])


def remedies(job: TrainingJob, run: TrainingRun, chosen: PricedLayouts) -> list[Offer]:
    """For the plan that does not fit, the least change first."""
    trials = _Trials(job, int(chosen.gpus[0]), _refusal(job, run, chosen))
    layouts = _other_layouts(trials)
    # A pinned layout is kept where that is enough, and is otherwise left to the search along with each change.
    unpinned: Patch = {"layout": None} if job.spec.layout.model_fields_set and not layouts else {}
    bases = [{}, unpinned] if unpinned else [{}]
    more_gpus = [] if layouts else _more_gpus(trials, unpinned)
    other_stack = [] if layouts else _other_stack(trials, unpinned, own_stack_scales=bool(more_gpus))
    recipes = _first_found(_recipes(trials, base) for base in bases)
    free = [offer for offer, savings in recipes if set(savings) <= set(FREE_SAVINGS)]
    costly = [offer for offer, savings in recipes if not set(savings) <= set(FREE_SAVINGS)]
    offers = [*layouts, *free, *_without_offload(trials, unpinned), *more_gpus[:1], *other_stack, *costly]
    offers += more_gpus[1:]
    if job.spec.is_fine_tune:
        offers += _first_found(_cheaper_method(trials, base) for base in bases)
    if job.spec.is_fine_tune or not offers:
        offers += _first_found(_shorter_sequences(trials, base) for base in bases)
    return offers


@dataclass(frozen=True)
class _Trials:
    """Tries changes to one job."""

    job: TrainingJob
    gpus: int
    refusal: str | None
    """Why the job as it stands has no launch command. No change may give it another reason."""

    def given(self, key: str) -> dict[str, Any]:
        keys: dict[str, Any] = getattr(self.job.spec, key).model_dump(exclude_unset=True)
        return keys

    def changed(self, patch: Patch) -> TrainingJob:
        spec = self.job.spec.model_dump(exclude_unset=True, warnings=False)
        return replace(self.job, spec=TrainingSpec.parse(spec | patch))

    def fullness_on(self, patch: Patch, gpus: int) -> float:
        """The share of memory that it needs, or infinity where it cannot run. Above 1, no layout needs less."""
        try:
            job = self.changed(patch | {"gpus": gpus})
            run = job.run
            lean = {name: value for name, value in LEANEST.items() if getattr(run.pinned, name) is None}
            chosen = best_layouts(replace(run, pinned=run.pinned.model_copy(update=lean)), gpus)[:1]
        except SpecError:
            return math.inf
        if patch.keys() & {"recipe", "stack", "method"} and _refusal(job, run, chosen) not in (None, self.refusal):
            return math.inf
        return _fullness(run.workload, chosen)

    def fullness(self, patch: Patch) -> float:
        """On the plan's GPUs, or where the spec leaves them open, on as many as it takes."""
        if self.job.spec.gpus:
            return self.fullness_on(patch, self.gpus)
        return min((fullness for _, fullness in self.doublings(patch, self.gpus)), default=math.inf)

    def doublings(self, patch: Patch, least: int, limit: float = 1) -> Iterator[tuple[int, float]]:
        """Fullness on twice the GPUs each time, until it is within `limit` or more nodes have twice not helped."""
        node, best, stalls = self.job.hardware.gpus_per_node, math.inf, 0
        counts = [2**power for power in range((node - 1).bit_length())]
        counts += [node * 2**power for power in range((MAX_GPUS // node).bit_length())]
        for gpus in (count for count in counts if count >= least):
            yield gpus, (fullness := self.fullness_on(patch, gpus))
            stalls = stalls + 1 if gpus > node and not fullness < 0.99 * best else 0
            best = min(best, fullness)
            if fullness <= limit or stalls == 2:
                return

    def offer(self, words: str, patch: Patch, *notes: str) -> Offer | None:
        """The plan that the change gives, if it fits."""
        try:
            job = self.changed(patch)
            sizing.check_training(job)
            sized = sizing.size(job)
        except SpecError:
            return None
        workload, chosen = sized.run.workload, sized.options[:1]
        if _fullness(workload, chosen) > 1:
            return None
        if "layout" in patch:
            words += f"{' and' if words else 'with'} another layout ({describe(chosen.row(0))})"
        stack, host_gib = workload.recipe.stack, _host_gib(chosen)
        others = [
            (
                stack != self.job.recipe.stack and "stack" not in patch,
                f"The stack is then {wording.SOFTWARE_NAMES[stack]}.",
            ),
            (host_gib, f"It needs {host_gib:,.1f} GiB of a host's memory."),
            (_is_tight(workload, chosen), f"Less than {1 - USABLE_SHARE:.0%} of a GPU's memory is left free."),
            (missed := sizing.missed_target(job, sized), missed or ""),
        ]
        return Offer(words, patch, job, workload, chosen, (*notes, *(note for applies, note in others if applies)))

    def first_offer(self, changes: Iterable[tuple[str, Patch, str]]) -> list[Offer]:
        """The first of these changes that fits, if any does. Each is its words, its patch and a note."""
        offers = (self.offer(words, patch, note) for words, patch, note in changes if self.fullness(patch) <= 1)
        return list(islice(filter(None, offers), 1))


def _other_layouts(trials: _Trials) -> list[Offer]:
    """With only the micro-batch and recomputation left to the search, and then with everything."""
    pinned = trials.given("layout")
    patches: list[Patch] = [{"layout": None}] if pinned else []
    if pinned.keys() & LEANEST.keys() and pinned.keys() - LEANEST.keys():
        patches.insert(0, {"layout": pinned | dict.fromkeys(pinned.keys() & LEANEST.keys())})
    offers = filter(None, (trials.offer("", patch) for patch in patches if trials.fullness(patch) <= 1))
    return list({offer.words: offer for offer in offers}.values())


def _more_gpus(trials: _Trials, base: Patch, words: str = "") -> list[Offer]:
    """On the fewest that hold it. If that is tight, then also on the fewest that leave the search its margin."""
    if not trials.job.spec.gpus:
        return []
    fullness_on = cache(lambda gpus: trials.fullness_on(base, gpus))
    # At best, memory falls in proportion to the GPUs.
    least = max(math.floor(fullness_on(1)) if fullness_on(1) < math.inf else 1, trials.gpus + 1)
    offers: list[Offer] = []
    for limit in (1, USABLE_SHARE):
        enough = [gpus for gpus, fullness in trials.doublings(base, least, limit) if fullness <= limit]
        counts = _counts_up_to(enough[0], least, trials.job.hardware.gpus_per_node) if enough else []
        likely = islice((gpus for gpus in counts if fullness_on(gpus) <= limit), MOST_COUNTS_PLANNED)
        found = filter(
            None, (trials.offer(f"on {counted(gpus, 'GPU')}{words}", base | {"gpus": gpus}) for gpus in likely)
        )
        # Given more GPUs, the search may still prefer a faster plan that is tight.
        offer = next((each for each in found if _fullness(each.workload, each.chosen) <= limit), None)
        if offer is None:
            break
        offers.append(offer)
        if not _is_tight(offer.workload, offer.chosen):
            break
        least = offer.patch["gpus"] + 1
    return offers


def _counts_up_to(enough: int, least: int, gpus_per_node: int) -> list[int]:
    """Those above half of `enough`: single GPUs within a node, and whole nodes beyond."""
    step = 1 if enough <= gpus_per_node else gpus_per_node
    step *= 2 ** max(math.ceil(math.log2(enough / 2 / step / MOST_COUNTS_TRIED)), 0)
    return sorted(range(enough, max(enough // 2, least - 1), -step))


def _other_stack(trials: _Trials, base: Patch, *, own_stack_scales: bool) -> list[Offer]:
    """One with more ways to divide the job. A named stack is left only if GPUs do not help it."""
    own = trials.job.recipe.stack
    if own == "jax" or (own_stack_scales and trials.job.spec.stack.name != "other"):
        return []
    patches = {
        f"with the stack {wording.SOFTWARE_NAMES[name]}": base | {"stack": trials.given("stack") | {"name": name}}
        for name in ("fsdp", "deepspeed", "megatron")
        if name != own
    }
    on_the_same = trials.first_offer((words, patch, SAME_NUMERICS) for words, patch in patches.items())
    if on_the_same or own_stack_scales:
        return on_the_same
    return _first_found(_more_gpus(trials, patch, f" {words}") for words, patch in patches.items())


def _without_offload(trials: _Trials, base: Patch) -> list[Offer]:
    """For a job that only its host is too small for."""
    if not (trials.job.recipe.offload and trials.job.hardware.host_memory_gib):
        return []
    patch: Patch = base | {"recipe": trials.given("recipe") | {"offload": []}}
    return trials.first_offer([("without offload", patch, SAME_NUMERICS)])


def _recipes(trials: _Trials, base: Patch) -> list[tuple[Offer, tuple[Saving, ...]]]:
    """The smallest sets of savings that fit. One that holds another that fits is not offered."""
    before = trials.fullness(base)

    def patch(settings: Settings) -> Patch:
        return base | _recipe_patch(trials, settings)

    fullness = cache(lambda settings: trials.fullness(patch(settings)))
    saved = {each: before - fullness(each.settings) for each in _unused_savings(trials.job.recipe)}
    helpful = [each for each, share in saved.items() if share > 0]
    found: dict[Settings, tuple[Offer, tuple[Saving, ...]]] = {}
    for savings in chain(*(combinations(helpful, size + 1) for size in range(MOST_SAVINGS_AT_ONCE))):
        settings: Settings = frozenset().union(*(each.settings for each in savings))
        repeats = len(settings) < sum(len(each.settings) for each in savings) or any(map(settings.issuperset, found))
        # Savings overlap, so together they save no more than their sum.
        if repeats or before - sum(saved[each] for each in savings) > 1 or fullness(settings) > 1:
            continue
        words = f"with {joined(each.words for each in savings)}"
        if not _only_moves_the_stack(trials, base, patch(settings)) and (
            offer := trials.offer(words, patch(settings), _numerics(savings))
        ):
            found[settings] = offer, savings
        if len(found) == MOST_RECIPES:
            break
    return list(found.values())


def _unused_savings(recipe: Recipe) -> list[Saving]:
    """Swapping Muon for Adam is another experiment, not a saving."""
    fields = {**recipe.fields, **recipe.stack_fields, "offload": None}
    in_use = {*fields.items(), *(("offload", part) for part in recipe.offload)}
    unused = [each for each in SAVINGS if each.settings - in_use]
    return [each for each in unused if recipe.optimizer == "adamw" or "optimizer" not in dict(each.settings)]


def _only_moves_the_stack(trials: _Trials, base: Patch, patch: Patch) -> bool:
    """Whether a recipe takes a spec that names no stack to one on which it would fit anyway."""
    stack = trials.changed(patch).recipe.stack
    named = base | {"stack": trials.given("stack") | {"name": stack}}
    return stack != trials.job.recipe.stack and trials.fullness(named) <= 1


def _recipe_patch(trials: _Trials, settings: Settings) -> Patch:
    new = dict(sorted(settings, key=lambda setting: setting[0]))
    patch: Patch = {}
    if new.pop("flash_attention", None):
        patch["stack"] = trials.given("stack") | {"flash_attention": True}
    if "offload" in new:
        offloaded = trials.job.recipe.offload
        new["offload"] = [part for part in get_args(Offload) if part in offloaded or ("offload", part) in settings]
    return patch | ({"recipe": trials.given("recipe") | new} if new else {})


def _refusal(job: TrainingJob, run: TrainingRun, chosen: PricedLayouts) -> str | None:
    """Why the stack would not run this even if it fitted. The two stacks with no command have their rules here."""
    recipe = run.workload.recipe
    needs_bitsandbytes = recipe.optimizer == "adamw_8bit" or recipe.method == "qlora"
    beyond_nanotron = recipe.offload or recipe.fused_loss or recipe.lora_rank
    if recipe.stack in ("jax", "nanotron") and (needs_bitsandbytes or (recipe.stack == "nanotron" and beyond_nanotron)):
        return f"{wording.SOFTWARE_NAMES[recipe.stack]} does not have this recipe."
    started = launch(job, run, chosen, recompute_fraction=1, fits=True)
    return None if started["command"] else started["note"]


def _numerics(savings: Iterable[Saving]) -> str:
    rounding = joined(each.words for each in savings if each.changes_numerics)
    return f"The numerics change with {rounding}, so check the loss." if rounding else SAME_NUMERICS


def _cheaper_method(trials: _Trials, base: Patch) -> list[Offer]:
    leaner = {"full": ("lora", "qlora"), "lora": ("qlora",), "qlora": ()}[trials.job.spec.method]
    return trials.first_offer((ADAPTERS[each][0], base | {"method": each}, ADAPTERS[each][1]) for each in leaner)


def _shorter_sequences(trials: _Trials, base: Patch) -> list[Offer]:
    """The longest power of two that fits, and that still holds a dataset's mean example."""
    dataset = trials.job.spec.dataset
    shortest = max(SHORTEST_SEQ_LEN, dataset.mean_tokens if dataset else 0)
    lengths = [2**power for power in reversed(range((trials.job.seq_len - 1).bit_length())) if 2**power >= shortest]
    if not lengths or trials.fullness(base | {"seq_len": lengths[-1]}) > 1:
        return []
    note = "Longer examples are cut short."
    return trials.first_offer((f"with a seq_len of {each:,}", base | {"seq_len": each}, note) for each in lengths)


def _host_gib(chosen: PricedLayouts) -> float:
    return float(chosen.host_bytes[0] / GIB)


def _fullness(workload: Workload, chosen: PricedLayouts) -> float:
    """Of the GPU's memory, or of the host's where that overflows by more."""
    gpu = float(chosen.memory_bytes[0] / workload.device.memory_bytes)
    host = _host_gib(chosen) / (workload.nodes.host_memory_gib or LARGE_HOST_GIB)
    return max(gpu, host) if host > 1 else gpu


def _is_tight(workload: Workload, chosen: PricedLayouts) -> bool:
    return bool(chosen.memory_bytes[0] > USABLE_SHARE * workload.device.memory_bytes)


def _first_found(attempts: Iterable[list[Found]]) -> list[Found]:
    return next(filter(None, attempts), [])
