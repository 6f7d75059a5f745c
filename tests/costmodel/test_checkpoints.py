"""Quantized checkpoints: each module's format, its bytes, and the shards that an engine can load."""

from tests.costmodel.test_models import config, counts


def test_a_quantization_that_is_passed_over_is_named():
    assumptions = counts(config("llama-2-7b", quantization_config={"quant_method": "aqlm"}))["assumptions"]
    assert any("quantization is not recognised" in sentence for sentence in assumptions)
