import json
import socket

import pytest

from costmodel.core.errors import SpecError
from planner.model_configs.config_files import MAX_CONFIG_BYTES, read_config
from planner.model_configs.hub import fetch_config
from tests.support.hub import MODELOPT_FILE, MODELOPT_MERGED, TOKEN, hub  # noqa: F401

# ruff: noqa: F811
TINY = {"model_type": "llama", "num_hidden_layers": 2, "_name_or_path": "modèle"}
TEXT = json.dumps(TINY, indent=2, ensure_ascii=False)


@pytest.mark.parametrize("typed", ["lab/tiny", " lab/tiny\n", "https://huggingface.co/lab/tiny/blob/main/config.json"])
def test_only_the_configs_are_fetched_by_id_or_by_the_address_of_its_page(hub, typed):
    hub.configs["lab/tiny"] = TEXT.encode()
    assert fetch_config(typed) == TINY
    assert hub.paths == ["/lab/tiny/resolve/main/config.json", "/lab/tiny/resolve/main/hf_quant_config.json"]


def test_the_quantization_beside_a_config_is_merged_in_unless_the_config_has_its_own(hub):
    own = TINY | {"text_config": {"quantization_config": {"quant_method": "fp8"}}}
    hub.configs |= {"lab/tiny": TEXT.encode(), "lab/own": json.dumps(own).encode()}
    hub.quant_configs |= dict.fromkeys(hub.configs, json.dumps(MODELOPT_FILE).encode())
    assert fetch_config("lab/tiny") == TINY | MODELOPT_MERGED
    assert fetch_config("lab/own") == own


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(503, "Try again later"), (b"{", "Cannot read hf_quant_config.json"), (b"{}", "no quant_algo")],
)
def test_a_quantization_that_cannot_be_had_is_not_passed_over(hub, answer, cause):
    hub.configs["lab/tiny"], hub.quant_configs["lab/tiny"] = TEXT.encode(), answer
    with pytest.raises(SpecError, match=cause):
        fetch_config("lab/tiny")


def test_a_renamed_model_is_followed(hub):
    hub.configs["lab/tiny"] = TEXT.encode()
    assert fetch_config("lab/renamed") == TINY


def test_a_gated_model_needs_a_token(hub, monkeypatch):
    hub.configs["lab/gated"] = TEXT.encode()
    with pytest.raises(SpecError, match=r"lab/gated is gated.*HF_TOKEN"):
        fetch_config("lab/gated")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert fetch_config("lab/gated") == TINY


@pytest.mark.parametrize(
    ("repo_id", "cause"),
    [
        ("lab/absent", "has no model lab/absent"),
        ("lab/only-gguf", "has no config.json"),
        ("lab/forbidden", "refused access"),
        ("lab/broken", "status 503"),
        ("lab/page", "Not valid JSON"),
        ("lab/huge", "at most 1,000,000 bytes"),
    ],
)
def test_a_failure_names_its_cause(hub, repo_id, cause):
    hub.configs |= {"lab/page": b"<html>Sign in</html>", "lab/huge": b" " * 3 * MAX_CONFIG_BYTES}
    with pytest.raises(SpecError, match=cause):
        fetch_config(repo_id)


@pytest.mark.parametrize("typed", ["", "llama 3", "a/b/c", "lab/..", "lab/tiny?x=1"])
def test_what_is_not_an_id_is_refused_before_any_request(hub, typed):
    with pytest.raises(SpecError, match="not a Hugging Face id"):
        fetch_config(typed)
    assert hub.paths == []


def test_a_silent_hub_is_given_up_on(hub, monkeypatch):
    monkeypatch.setattr("planner.model_configs.hub.TIMEOUT_S", 0.2)
    with pytest.raises(SpecError, match=r"within 0\.2 s"):
        fetch_config("lab/slow")


def test_an_unreachable_hub_is_reported(hub, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        with pytest.raises(SpecError, match="Cannot reach Hugging Face"):
            fetch_config("lab/tiny")


def test_offline_mode_makes_no_request(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SpecError, match="HF_HUB_OFFLINE"):
        fetch_config("lab/tiny")
    assert hub.paths == []


@pytest.mark.parametrize(
    "saved",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("  ", "\u00a0\u00a0"),
        f"LlamaConfig {TEXT}\n",
        f"```json\n{TEXT}\n```\n",
    ],
)
def test_a_config_reads_the_same_however_it_was_saved(saved):
    assert read_config(saved) == TINY


def test_a_bare_infinity_is_kept_as_text():
    assert read_config('{"time_step_limit": [0.0, Infinity]}') == {"time_step_limit": [0.0, "Infinity"]}


@pytest.mark.parametrize(("text", "cause"), [(" ", "empty"), ("[1]", "JSON object"), ('{\n"a": }', "line 2")])
def test_what_is_not_a_config_is_refused_with_the_cause(text, cause):
    with pytest.raises(SpecError, match=cause):
        read_config(text)
