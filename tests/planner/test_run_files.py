"""Reading measured runs from the files that tools write and people save."""

import io
import json

import openpyxl
import pytest

from costmodel import SpecError
from costmodel.catalog.builtin import builtin_catalog
from planner.calibrations.readers import read_runs
from planner.calibrations.readers.drafts import MAX_FILE_BYTES, MAX_FILE_RUNS, RunSettings
from tests.support.measured import CLUSTER, NCCL, NCCL_ROWS, VLLM

STEPS = "model,gpus,seq_len,global_batch,precision,tp,pp,step_time_s\nllama-3.1-8b,16,8192,1024,bf16,2,1,12.5\n"
STEP = {"model": "llama-3.1-8b", "gpus": 16, "seq_len": 8192, "global_batch": 1024, "precision": "bf16"}
STEP_JSON = STEP | {"tp": 2, "pp": 1, "step_time_s": 12.5}
ONE_GPU = {"gpus": 1, "precision": "bf16"}


def reading(content, **settings):
    data = (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    return read_runs(data, RunSettings.parse(settings), builtin_catalog(), CLUSTER)


def read(content, **settings):
    return [(draft.spec, draft.measured) for draft in reading(content, **settings).drafts]


def faults(content, **settings):
    with pytest.raises(SpecError) as refused:
        reading(content, **settings)
    return {error["field"]: error["message"] for error in refused.value.errors}


def workbook(text):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for line in text.splitlines():
        book.active.append(line.split(","))
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        STEPS,
        STEPS.replace("\n", "\r\n").encode("utf-8-sig"),
        STEPS.replace(",", "\t").encode("utf-16"),
        STEPS.replace(",", ";").replace("12.5", "12,5"),
        f"Runs of March\n\n{STEPS.upper()}\n,,,,,,,\n",
        STEPS.replace("step_time_s", "Step time (ms)").replace("12.5", "12500").replace("8192", "8k"),
        STEPS.replace("global_batch", "Global batch size").replace("1024", '"1,024"'),
        workbook(STEPS),
        STEP_JSON,
        [STEP | {"Step_Time_ms": 12500, "layout": {"tp": 2, "pp": 1}, "year": None}],
        json.dumps([STEP_JSON], indent=2).encode("utf-16"),
    ],
    ids=range(11),
)
def test_step_times_read_the_same_however_they_were_saved(content):
    [(spec, measured)] = read(content)
    assert spec.items() >= STEP.items()
    assert (spec["layout"], measured) == ({"tp": 2, "pp": 1, "vpp": 1, "cp": 1}, {"step_time_s": 12.5})


def test_settings_fill_blank_cells_and_never_overrule_a_filled_one():
    found = reading(
        "gpus,tp,step_time_s,note\n8,,2,a\n16,4,3,b\n16,8,,failed\n", **STEP, tp=2, pp=1, collective="all_reduce"
    )
    assert [(draft.spec["gpus"], draft.spec["layout"]["tp"]) for draft in found.drafts] == [(8, 2), (16, 4)]
    for words in ("not read: 'note'", "its own gpus", "its own tp", "Row 4 has no time", "this file: collective"):
        assert any(words in warning for warning in found.warnings), words


RECIPE = {"optimizer": "adamw_8bit", "master_weights": False, "fused_loss": True, "offload": ["optimizer", "params"]}
FINE_TUNE = {"method": "lora", "lora_targets": "qv", "document_tokens": 1024}


def with_columns(titles, cells):
    header, row = STEPS.splitlines()
    return f"{header},{titles}\n{row},{cells}\n"


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (
            with_columns(
                "Framework,optim,Master weights,fused_loss,offload,method,lora_targets,document_tokens",
                'TRL,paged_adamw_8bit,no,TRUE,"Params, optimizer",lora,qv,1k',
            ),
            {},
        ),
        (STEP_JSON | FINE_TUNE | {"stack": {"name": "axolotl"}, "recipe": RECIPE}, {}),
        (STEPS, FINE_TUNE | RECIPE | {"stack": "hf", "offload": "optimizer+params", "optimizer": "8-bit Adam"}),
    ],
    ids=["table", "json", "beside"],
)
def test_a_runs_recipe_reaches_its_spec(content, settings):
    [(spec, _)] = read(content, **settings)
    assert spec.items() >= (FINE_TUNE | {"stack": {"name": "hf"}, "recipe": RECIPE}).items()
    assert reading(content, **settings).warnings == []


def test_a_run_with_the_usual_recipe_has_the_spec_that_the_first_release_fingerprinted():
    layout = {"tp": 2, "pp": 1, "vpp": 1, "cp": 1}
    released = {"kind": "training", **STEP, "tokens": 10**12, "stack": {}, "layout": layout}
    usual = with_columns("optimizer,offload,lora_targets", "adamw_torch,False,all")
    for content in (STEPS, usual, STEP_JSON | {"recipe": {"offload": []}}):
        assert read(content)[0][0] == released


def test_an_optimizer_that_is_not_modelled_is_read_as_adamw_with_a_warning():
    found = reading(with_columns("optimizer", "adafactor"))
    assert found.drafts == reading(STEPS).drafts
    assert "'adafactor' is not modelled" in found.warnings[0]


def test_all_that_a_file_leaves_unsaid_is_asked_for_at_once():
    assert set(faults("step_time_s\n2\n")) == {"model", "gpus", "seq_len", "global_batch", "precision", "tp", "pp"}
    assert set(faults(VLLM)) == {"gpus", "tp", "precision"}
    assert set(faults(NCCL_ROWS)) == {"collective", "gpus"}
    assert "Did you mean 'llama-3.1-8b'" in faults(VLLM | {"model_id": "ours/llama-3.1-8b-chat"}, **ONE_GPU)["model"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("[]", "no measured run"),
        (STEPS.replace("step_time_s", "step_time"), "no column step_time_s or step_time_ms"),
        (STEPS.replace("12.5", "fast"), "Row 2, column step_time_s"),
        (STEPS.replace("12.5", "0"), "Row 2: step_time_s"),
        (STEPS.replace(",16,", ",16.5,"), "Row 2: gpus: Give a whole number"),
        ([STEP_JSON, STEP_JSON | {"dp": 4}], "Object 2: dp × tp × pp × cp must be gpus"),
        ([STEP_JSON, 7], "Object 2 is not"),
        (json.dumps(STEP_JSON) + '\n{"gpus": ', "Object 2: Not valid JSON"),
        ({"elapsed_time": 3, "tokens_per_second": 9}, "holds no measurement"),
        (STEP_JSON | {"world_size": 8}, "gives gpus twice"),
        (VLLM | {"completed": 150}, "only 150 of 200"),
        (VLLM | {"completed": 0}, "no request was completed"),
        (VLLM | {"mean_tpot_ms": float("nan")}, "mean_tpot_ms"),
        (NCCL.replace("all_reduce_perf", "all_gather_perf"), "would have a busbw of 167.77, not 335.54"),
        (NCCL.replace("all_reduce_perf", "broadcast_perf"), "is of broadcast"),
        (NCCL.replace("node-a device  1", "node-b device  0"), "spread 2 GPUs over 2 nodes"),
        (NCCL.replace("335.54      0", "335.54     12"), "Line 11 reports wrong values"),
        (NCCL.replace("3200.0", "320.0"), "Line 11: its size, time and algbw do not agree"),
        (NCCL[: NCCL.index("335.54")], "Line 11 lacks"),
        (NCCL.replace("1073741824     2", "1,073,741,824  2"), "Line 11 does not start"),
    ],
    ids=range(21),
)
def test_a_fault_is_named_with_its_place(content, words):
    assert words in faults(content)["file"]


def test_a_file_that_is_too_large_is_refused():
    assert "at most 64,000,000 bytes" in faults(bytes(MAX_FILE_BYTES + 1))["file"]
    assert "at most 500,000 lines" in faults(NCCL + "\n" * 500_000)["file"]
    too_many = MAX_FILE_RUNS + 1
    rows = NCCL_ROWS.splitlines(keepends=True)[4] * too_many
    for content in ("step_time_s\n" + "1\n" * too_many, [{}] * too_many, "{}\n" * 2 * too_many, rows):
        assert "at most 1,000" in faults(content, collective="all_reduce", gpus=2)["file"]


def test_a_closed_loop_benchmark_gives_its_users_and_all_three_figures():
    [(spec, measured)] = read(VLLM, gpus=2, tp=2, precision="fp8", kv_precision="fp8")
    assert spec == {
        **{"kind": "inference", "model": "llama-3.1-8b", "gpus": 2, "input_tokens": 1000, "output_tokens": 201},
        "precision": {"weights": "fp8", "activations": "fp8", "kv": "fp8"},
        "stack": {"name": "vllm", "year": 2025},
        "layout": {"tp": 2, "pp": 1, "ep": 1},
        "load": {"concurrency": 10},
    }
    assert measured == {"tpot_ms": 7, "ttft_ms": 100, "output_tokens_per_s": 1340}


def test_the_throughput_of_a_benchmark_whose_users_were_often_idle_is_not_taken():
    [(spec, measured)] = read(VLLM | {"max_concurrency": 16}, **ONE_GPU)
    assert (spec["load"], set(measured)) == ({"concurrency": 16}, {"tpot_ms", "ttft_ms"})


def test_the_older_format_at_a_set_rate_gives_tpot_at_its_mean_concurrency():
    older = {key: value for key, value in VLLM.items() if key not in ("max_concurrency", "endpoint_type")}
    older |= {"backend": "sglang", "date": "20241109-150547", "request_rate": 4.0, "duration": 56.0, "ttfts": [0.1]}
    [(spec, measured)] = read(older, **ONE_GPU)
    # 40,000 gaps of 7 ms in 56 s.
    assert (spec["load"], spec["stack"], measured) == (
        {"concurrency": 5},
        {"name": "sglang", "year": 2024},
        {"tpot_ms": 7},
    )


EAGLE = {"drafter": "eagle", "draft_tokens": 3, "accepted_per_step": 2.5}
IN_CHUNKS = VLLM | {"mean_itl_ms": 17.5}
# Half of 3 drafts are accepted, and the bonus token makes 2.5.
COUNTED = IN_CHUNKS | {"spec_decode_acceptance_rate": 50.0, "spec_decode_acceptance_length": 2.5}
TOTALS = {"spec_decode_num_drafts": 16_000, "spec_decode_draft_tokens": 48_000, "spec_decode_accepted_tokens": 24_000}


def sglang(algorithm, **server):
    server = {"model_path": "a/b", "speculative_num_steps": 3, "speculative_eagle_topk": 1, **server}
    result = {"backend": "sglang-oai-chat", "accept_length": algorithm and 2.5}
    return VLLM | result | {"server_info": server | {"speculative_algorithm": algorithm}}


@pytest.mark.parametrize(
    ("result", "given", "drafter"),
    [
        (COUNTED, {"drafter": "eagle"}, "eagle"),
        (COUNTED, EAGLE | {"accepted_per_step": 3}, "eagle"),
        (IN_CHUNKS | TOTALS | {"drafter": "MTP"}, {}, "mtp"),
        (IN_CHUNKS, EAGLE, "eagle"),
        (sglang("EAGLE3"), {}, "eagle"),
        (sglang("EAGLE3"), {"drafter": "none"}, "eagle"),
        (sglang("EAGLE", speculative_draft_model_path="a/b"), {}, "mtp"),
        (sglang("STANDALONE", speculative_draft_model_path="meta-llama/Llama-3.2-1B"), {}, "llama-3.2-1b"),
    ],
    ids=range(8),
)
def test_a_benchmark_with_speculation_is_recorded_with_its_acceptance(result, given, drafter):
    [(spec, measured)] = read(result, **ONE_GPU, **given)
    assert (spec["speculative"], measured["tpot_ms"]) == (EAGLE | {"drafter": drafter}, 7)


@pytest.mark.parametrize(
    ("result", "given", "fields", "words"),
    [
        (COUNTED, {}, ["drafter"], "Give drafter beside the file"),
        (COUNTED, {"drafter": "none"}, ["drafter"], "what drafted"),
        (IN_CHUNKS, {}, ["drafter"], "2.5 times its TPOT"),
        (VLLM, {"drafter": "mtp"}, ["draft_tokens", "accepted_per_step"], "how many tokens were drafted"),
        (VLLM | {"accept_length": 2.5}, {}, ["drafter", "draft_tokens"], "what drafted"),
        (sglang("EAGLE", speculative_draft_model_path="a/head"), {}, ["drafter"], "what drafted"),
        (sglang("EAGLE3", speculative_eagle_topk=4), {}, ["file"], "tree of tokens"),
        (sglang("NGRAM"), {"drafter": "eagle"}, ["file"], "not modelled"),
        (COUNTED, {"drafter": "ngram"}, ["file"], "not modelled"),
        (VLLM | {"server_info": {"prefill": [], "decode": []}}, {}, ["file"], "separate prefill and decode"),
        (VLLM, EAGLE | {"accepted_per_step": 5}, ["file"], "Give at most 4"),
    ],
    ids=range(11),
)
def test_speculation_that_cannot_be_priced_is_refused_with_the_fix(result, given, fields, words):
    found = faults(result, **ONE_GPU, **given)
    assert list(found) == fields
    assert words in found[fields[0]]


@pytest.mark.parametrize(
    ("result", "given"),
    [(IN_CHUNKS, {"drafter": "none"}), (sglang(None) | {"mean_itl_ms": 17.5}, {}), (COUNTED, EAGLE)],
)
def test_tokens_that_come_in_chunks_do_not_multiply_the_users(result, given):
    [(spec, _)] = read(result | {"max_concurrency": None, "duration": 56.0}, **ONE_GPU, **given)
    # 40,000 gaps of 7 ms in 56 s.
    assert (spec["load"], "speculative" in spec) == ({"concurrency": 5}, result is COUNTED)


def test_appended_results_and_a_bare_infinity_are_read():
    text = f"{json.dumps(VLLM | {'request_rate': float('inf')})}\r\n\r\n{json.dumps(VLLM)}\r\n"
    assert read(text, **ONE_GPU) == read(VLLM, **ONE_GPU) * 2


def test_a_quantized_checkpoint_needs_no_precision():
    assert read(VLLM, model="qwen3-32b-fp8", gpus=1)[0][0]["precision"] == {}


@pytest.mark.parametrize(
    "prefix", ["", "[1,0]<stdout>:", " 0: ", "[prterun-a-12@1,0]<stdout>: ", "2026-03-04 10:00:07 "]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_nccl_output_is_read_behind_any_prefix(prefix, encoding):
    text = "".join(f"{prefix}{line}\r\n" for line in NCCL.splitlines())
    job = {"kind": "collective", "collective": "all_reduce", "gpus": 2}
    assert read(text.encode(encoding)) == [
        (job | {"message_bytes": 1024}, {"time_us": 12.8}),
        (job | {"message_bytes": 2**30}, {"time_us": 3200}),
    ]


def test_a_log_of_several_tests_gives_each_its_own_collective():
    gather = "1073741824 134217728 float none -1 2000.0 536.87 268.44 N/A 2000.0 536.87 268.44 0\n"
    second = NCCL[: NCCL.index(NCCL_ROWS)].replace("all_reduce", "all_gather") + gather
    assert [spec["collective"] for spec, _ in read(NCCL + second)] == ["all_reduce", "all_reduce", "all_gather"]


def test_older_nccl_rows_with_no_root_are_read_and_a_row_broken_by_a_log_is_named():
    rows = "1073741824 268435456 float sum 3200.0 335.54 335.54 2e-07\n2048 512 float sum a:7:7 [0] NCCL INFO Launch\n"
    found = reading(rows, collective="all_reduce", gpus=2)
    assert [draft.measured for draft in found.drafts] == [{"time_us": 3200}]
    assert found.warnings[0].startswith("Line 2 is broken")
