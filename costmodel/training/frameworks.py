"""The program that starts each stack's jobs, and the models that torchtitan has built in."""

from dataclasses import dataclass
from typing import Literal

from costmodel.models.model import Model
from costmodel.training.workload import Workload

Framework = Literal["megatron", "torchtitan", "trainer", "deepspeed"]
"""The last two are both TRL's scripts: on the Trainer's own DDP or FSDP, and with a DeepSpeed config."""


def framework_of(workload: Workload) -> Framework | None:
    """The program whose rules a layout must keep. None where no command is known."""
    recipe = workload.recipe
    match recipe.stack:
        case "megatron" | "deepspeed":
            return recipe.stack
        case "hf":
            return "trainer"
        case "fsdp":
            only_the_trainer_can = (
                recipe.lora_rank > 0
                or recipe.optimizer == "adamw_8bit"
                or "activations" in recipe.offload
                or not workload.packed
                or workload.objective == "dpo"
            )
            return "trainer" if only_the_trainer_can else "torchtitan"
    return None


@dataclass(frozen=True)
class Flavor:
    """A model in torchtitan's registry."""

    name: str
    size: str
    masked_size: str | None = None
    """The variant whose attention stops at the ends of documents."""
    has_pp: bool = True
    has_cp: bool = True


_FLAVORS = {
    (32, 4096, 8_030_261_248): Flavor("llama3", "8B", masked_size="8B_flex"),
    (80, 8192, 70_553_706_496): Flavor("llama3", "70B"),
    (126, 16384, 405_853_388_800): Flavor("llama3", "405B"),
    (48, 5120, 107_769_861_120): Flavor("llama4", "17bx16e_irope", "17bx16e_irope", has_cp=False),
    (48, 5120, 400_711_848_960): Flavor("llama4", "17bx128e_irope", "17bx128e_irope", has_cp=False),
    (28, 1024, 596_049_920): Flavor("qwen3", "0.6B", has_pp=False),
    (28, 2048, 1_720_574_976): Flavor("qwen3", "1.7B", has_pp=False),
    (36, 2560, 4_022_468_096): Flavor("qwen3", "4B", has_pp=False),
    (36, 4096, 8_190_735_360): Flavor("qwen3", "8B", has_pp=False),
    (40, 5120, 14_768_307_200): Flavor("qwen3", "14B", has_pp=False),
    (64, 5120, 32_762_123_264): Flavor("qwen3", "32B", has_pp=False),
    (48, 2048, 30_532_122_624): Flavor("qwen3", "30B-A3B", has_pp=False),
    (94, 4096, 235_093_634_560): Flavor("qwen3", "235B-A22B", has_pp=False),
    (27, 2048, 15_706_484_224): Flavor("deepseek_v3", "16B", "16B", has_cp=False),
    (60, 5120, 235_741_434_880): Flavor("deepseek_v3", "236B", "236B", has_cp=False),
    (61, 7168, 671_026_404_352): Flavor("deepseek_v3", "671B", "671B", has_cp=False),
    (24, 2880, 20_914_757_184): Flavor("gpt_oss", "20b", has_pp=False, has_cp=False),
    (36, 2880, 116_829_156_672): Flavor("gpt_oss", "120b", has_pp=False, has_cp=False),
}


def torchtitan_flavor(model: Model) -> Flavor | None:
    """A model is known by its depth, its width and its exact parameter count, whatever it is called."""
    return _FLAVORS.get((len(model.blocks), model.hidden, model.params_total))
