"""The terms that results use, each explained for a reader who budgets GPUs but does not tune them."""

from typing import NamedTuple


class Term(NamedTuple):
    name: str
    meaning: str
    pattern: str = ""
    """A regular expression for the ways in which it is written, if its name is not the only one."""


TERMS = (
    Term("80% range", "Four real runs in five fall within it, judging by the model's errors on published runs."),
    Term("GPU-hour", "One GPU held for one hour.", "GPU-hours?"),
    Term(
        "Steady",
        "At the planned speed from the first step to the last, allowing only for checkpoints and failures.",
        "[Ss]teady",
    ),
    Term(
        "Whole run",
        "Steady training plus the ramp-up, evaluation, stalls and redone work that published runs had.",
        "[Ww]hole[ -]runs?",
    ),
    Term("MFU", "Model FLOPs utilization: the share of the GPUs' peak arithmetic that does the model's own work."),
    Term("6ND", "The rule of thumb for the FLOPs of training: 6 × the parameters (N) × the tokens (D)."),
    Term(
        "T/8D", "The rule of thumb for attention's FLOPs over the matmuls': the context (T) over 8 times the width (D)."
    ),
    Term("FLOP", "One floating-point multiplication or addition. A TFLOP is 10¹² and an exaFLOP 10¹⁸.", "T?FLOPs?"),
    Term("Goodput", "The share of the time that is left for training after checkpoints and failures.", "[Gg]oodput"),
    Term("tp", "Tensor parallel size: how many GPUs share each layer, by splitting its matrices."),
    Term("pp", "Pipeline stages: how many groups the layers are cut into, each on its own GPUs."),
    Term("vpp", "Virtual pipeline size: how many chunks of layers each stage holds. More leave the stages less idle."),
    Term("cp", "Context parallel size: how many GPUs share each sequence, by splitting its tokens."),
    Term("ep", "Expert parallel size: how many GPUs the experts of a mixture are spread over."),
    Term(
        "Data-parallel ranks",
        "Copies of the model, each of which trains on its own share of the batch.",
        "[Dd]ata-parallel ranks?",
    ),
    Term(
        "ZeRO",
        "Copies of the model share out their state: the optimizer's at stage 1, the gradients too at 2, and the "
        "weights too at 3.",
        "ZeRO(?:-[123])?",
    ),
    Term("Micro-batch", "The sequences that one copy of the model works on at a time.", "[Mm]icro-batch(?:es)?"),
    Term(
        "Recomputation",
        "Working activations out again in the backward pass, which saves memory and costs time.",
        "[Rr]ecomput(?:e|ation)",
    ),
    Term("Pipeline bubble", "The time for which a pipeline's stages wait for one another.", "[Pp]ipeline bubble"),
    Term("TTFT", "Time to first token: from a request's arrival to the first token of its answer."),
    Term("TPOT", "Time per output token: the gap between the later tokens of an answer."),
    Term("KV cache", "The keys and values that attention keeps in GPU memory for every token of a running request."),
    Term("Prefill", "Reading a prompt, all its tokens at once, before the answer's first token.", "[Pp]refill"),
    Term("Decode", "Writing answers, one token of each at every step.", "[Dd]ecod(?:e|ing)"),
    Term("Replica", "One copy of the model, on its own GPUs, which serves its own requests.", "[Rr]eplicas?"),
    Term(
        "Critical batch",
        "The batch above which a step waits for arithmetic, and no longer for reading the weights.",
        "[Cc]ritical batch",
    ),
    Term(
        "Speculation",
        "A small drafter guesses several tokens, and the model checks them all in one step.",
        "[Ss]peculation",
    ),
    Term("Rollout", "The part of an RL step in which the model samples answers to the prompts.", "[Rr]ollout"),
    Term(
        "Critical path", "The chain of stages that sets the end. A delay in any delays the project.", "[Cc]ritical path"
    ),
    Term("Roofline", "The best that the datasheet allows, given its peak arithmetic and its memory.", "[Rr]oofline"),
    Term(
        "Ridge point",
        "The FLOPs for each byte moved above which arithmetic, not memory, limits the speed.",
        "[Rr]idge point",
    ),
    Term("Tile", "A block of a matmul's output that one of the GPU's multiprocessors computes.", "[Tt]iles?"),
    Term("Wave", "One tile on each multiprocessor. A wave that is nearly empty still takes its turn.", "[Ww]aves?"),
)
