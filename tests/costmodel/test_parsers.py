"""The readers of quantities and of configs, on input that is drawn the same way on every run."""

from contextlib import suppress
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from costmodel import SpecError
from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.quantities import parse_quantity
from costmodel.models.hf.config import model_from_config

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)
POWERS = {"": 0, "k": 3, "M": 6, "B": 9, "T": 12}
CONFIGS = {entry.hf_config["model_type"]: entry.hf_config for entry in builtin_catalog().models.values()}
values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 40) | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


@seeded
@given(st.integers(0, 10**18), st.sampled_from(["", ",", "_", " "]))
def test_a_whole_number_reads_back_however_it_is_grouped(number, mark):
    assert parse_quantity(f"{number:,}".replace(",", mark)) == number


@seeded
@given(st.integers(0, 10**6), st.sampled_from(sorted(POWERS)), st.sampled_from([str.lower, str.upper]))
def test_a_suffix_multiplies_exactly(thousandths, suffix, case):
    text = f"{thousandths // 1000}.{thousandths % 1000:03}"
    exact = Decimal(thousandths).scaleb(POWERS[suffix] - 3)
    assert parse_quantity(case(text + suffix)) == parse_quantity(case(f"{text}e{POWERS[suffix]}")) == exact


@seeded
@given(st.lists(st.sampled_from([*"019.,_ -+eEkT²٣\n", "000", "999", "inf", "nan"])).map("".join) | values)
def test_anything_is_a_finite_quantity_or_a_plain_refusal(value):
    with suppress(ValueError):
        assert abs(parse_quantity(value)) <= 10**300


@seeded
@given(st.tuples(*[st.integers(1, 12)] * 6), st.booleans())
def test_a_llama_config_has_the_parameters_of_its_matrices_and_norms(sizes, tied):
    layers, kv_heads, group, head_dim, mlp, vocab = sizes
    hidden, kv_width = kv_heads * group * head_dim, kv_heads * head_dim
    config = {"model_type": "llama", "num_hidden_layers": layers, "hidden_size": hidden, "vocab_size": vocab}
    config |= {"num_attention_heads": kv_heads * group, "num_key_value_heads": kv_heads, "intermediate_size": mlp}
    layer = 2 * hidden * hidden + 2 * hidden * kv_width + 3 * hidden * mlp + 2 * hidden
    model = model_from_config(config | {"tie_word_embeddings": tied})
    assert model.params_total == layers * layer + hidden + (2 - tied) * vocab * hidden
    assert model.kv_values_per_token() == layers * 2 * kv_width


@st.composite
def damaged(draw, config):
    """A few keys are taken out or given any value, in the decoder's own config if there is one."""
    if "text_config" in config and draw(st.integers(0, 4)):
        return config | {"text_config": draw(damaged(config["text_config"]))}
    keys = st.sampled_from(sorted(config))
    absent, changed = draw(st.sets(keys, max_size=2)), draw(st.dictionaries(keys, values, max_size=2))
    return {key: value for key, value in config.items() if key not in absent} | changed


@settings(seeded, max_examples=400)
@given(st.sampled_from(sorted(CONFIGS)).flatmap(lambda family: damaged(CONFIGS[family])))
def test_a_damaged_config_of_any_family_is_a_model_or_a_refusal_that_names_a_key(config):
    try:
        model = model_from_config(config)
    except SpecError as refusal:
        fields = [error["field"] for error in refusal.errors]
        assert all(fields)
    else:
        assert 0 < model.params_active <= model.params_total
        assert model.forward_flops(16, causal=True).total > 0
