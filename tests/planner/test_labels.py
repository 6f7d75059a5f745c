import pytest

from costmodel.catalog.entries import Accelerator, Cluster, Price
from costmodel.kinds import KINDS
from costmodel.projects.spec import Stage
from planner.presentation.labels import in_words, is_labelled, label
from planner.scenarios.fields import fields_in, fields_of


def test_every_field_of_a_spec_and_of_the_hardware_catalog_has_a_label():
    paths = [path for kind in KINDS for path in fields_of(kind)]
    paths += [path for document in (Accelerator, Cluster, Price, Stage) for path in fields_in(document)]
    assert [path for path in paths if not is_labelled(path)] == []


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("hardware.usd_per_gpu_hour", "Price per GPU-hour"),
        ("trainer.layout.zero_stage", "Trainer ZeRO stage"),
        ("trainer.stack.name", "Trainer software stack"),
        ("teacher.params", "Teacher parameters"),
        ("stages.1.spec.seq_len", "Stage 2: sequence length"),
        ("compare_hardware.0", "Other hardware to rank, item 1"),
    ],
)
def test_a_label_says_whose_field_it_is(path, words):
    assert label(path) == words


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("Give gpus, or a deadline_days or budget_usd.", "Give the number of GPUs, or a deadline or the budget."),
        ("Give hardware.usd_per_gpu_hour.", "Give the price per GPU-hour."),
        ("Give zero_stage 3, or no zero_group.", "Give ZeRO stage 3, or no ZeRO group."),
        ("tokens: This is required. gpus: Give more tokens.", "Tokens: This is required. GPUs: Give more tokens."),
        ("gpus is the total of both pools.", "The number of GPUs is the total of both pools."),
        ("Unknown key 'seq_len'. The model's tokens stay.", "Unknown key 'seq_len'. The model's tokens stay."),
        ("Pass --seq_len to train.py, with max_tokens=4.", "Pass --seq_len to train.py, with max_tokens=4."),
    ],
)
def test_a_message_calls_fields_by_their_labels_and_leaves_other_text_alone(message, words):
    assert in_words(message) == words
