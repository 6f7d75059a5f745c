import pytest
import yaml

from costmodel import SpecError
from costmodel.kinds import parse_spec
from planner.files.documents import read_document, read_spec, write_yaml

SPEC = "kind: training\nmodel: gpt2\nhardware: t4\ntokens: 8.2B\ngpus: 8\nassumed_mfu: 0.425\nbudget_usd: 1234.5\n"


@pytest.mark.parametrize(
    "saved",
    [SPEC.replace(".", ","), SPEC.replace("1234.5", "1.234,50"), f"```yaml\n{SPEC}```\n"],
    ids=["decimal commas", "points between thousands", "fenced"],
)
def test_a_spec_reads_the_same_with_decimal_commas_or_in_a_fence(saved):
    spec = parse_spec(read_spec(saved))
    assert (spec.tokens, spec.assumed_mfu, spec.budget_usd) == (8_200_000_000, 0.425, 1234.5)


def test_a_comma_sets_off_thousands_unless_the_file_also_has_a_decimal_comma():
    thousands = SPEC.replace("1234.5", "2,500")
    assert parse_spec(read_spec(thousands)).budget_usd == 2500
    with pytest.raises(SpecError, match=r"Line 7: '2,500' could be thousands or a fraction, since line 4"):
        read_spec(thousands.replace("8.2B", "8,2B"))
    with pytest.raises(SpecError, match=r"Line 7: '2.500' could be thousands"):
        read_spec(SPEC.replace("1234.5", "2.500").replace("8.2B", "8,2B"))


def test_written_yaml_reads_back_the_same_here_and_elsewhere():
    texts = ["1,5", "2,500", "oN", "010", "1:30", "2026-03-04", "a: b", "a\tb\u00a0c\n", "*a", "", "1e-05"]
    assert read_document(write_yaml(texts)) == yaml.safe_load(write_yaml(texts)) == texts


@pytest.mark.parametrize(
    ("value", "doubtful"),
    [
        ("[1,200, 3,500]", "1,200"),
        ("[2,048, 16]", "2,048"),
        ("[512,1,024]", "512,1,024"),
        ("[128,256, 512]", "128,256"),
        ("[0,5, 1,5]", "0,5"),
        ("{requests_per_s: 1,200}", "1,200"),
        ("{shape: {hidden: 4096,vocab: 128,256,layers: 2}}", "128,256"),
        ("{share: 0,5, months: 1}", "0,5"),
    ],
)
def test_a_comma_between_brackets_that_may_lie_within_a_number_is_refused_with_its_line(value, doubtful):
    with pytest.raises(SpecError, match=f"^Line 2: '{doubtful}' .* without thousands separators"):
        read_spec(f"kind: any\nvalue: {value}")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[128,256]", [128, 256]),
        ("[10,100,5,500]", [10, 100, 5, 500]),
        ("[8, 16,32]", [8, 16, 32]),
        ("[0.1,0.2, 1T,2T]", [0.1, 0.2, "1T", "2T"]),
        ("['4,096', '1,024']", ["4,096", "1,024"]),
        ("{0: 1,1: 200}", {"0": 1, "1": 200}),
        ("- 4,096\n- 1,024", ["4,096", "1,024"]),
    ],
)
def test_other_lists_are_read_as_yaml_has_them(text, value):
    assert read_document(text) == value


@pytest.mark.parametrize("text", ['{"dims": [4,096, 16]}', '{"gpus": 1,200}'])
def test_json_that_a_thousands_separator_breaks_is_refused_with_the_fix(text):
    with pytest.raises(SpecError, match="without thousands separators"):
        read_spec(text)


def test_a_stages_spec_may_repeat_another_whole_or_with_changes():
    text = "- spec: &base {kind: training, gpus: 8}\n- spec: *base\n- spec: {gpus: 16, <<: *base}"
    assert [stage["spec"] for stage in read_spec(text)] == [{"kind": "training", "gpus": gpus} for gpus in (8, 8, 16)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: &a {b: 1}\nc: *a", "Only a stage's spec may be an alias"),
        ("spec: *none", "No anchor above has this name"),
        ("a: &a {spec: *a}", "holds no alias itself"),
        ("a: &a {b: 1}\nc: &c {spec: *a}\nspec: *c", "holds no alias itself"),
        ("- &a {b: 1}\n" + "- spec: *a\n" * 1001, "1,000 aliases"),
        (f"- &a {{b: {'x' * 10_000}}}\n" + "- spec: *a\n" * 100, "1,000,000 characters"),
    ],
    ids=range(6),
)
def test_no_alias_can_make_a_small_file_large(text, message):
    with pytest.raises(SpecError, match=message):
        read_spec(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: chain\ndims: [1, 2\nother: 3\n", "YAML at line 2. A list that opens with ["),
        ("kind: model\nmodel: {params: 7B\n", "YAML at line 2. Keys that open with {"),
        ('kind: model\nmodel: "gpt2\n\n', "YAML at line 2. A quote is not closed."),
        ("kind: model\n  model: gpt2", "YAML at line 2. Write one key on a line"),
        ("kind: model\nmodel gpt2\nseq_len: 8", "YAML at line 2. Write a colon"),
        ("layout:\n    tp: 1\n  pp: 2", "YAML at line 3. Indent the keys"),
        ("kind: model\n---\nkind: chain", "YAML at line 2. A file holds one document."),
        ('{"kind": model}', "JSON at line 1, column 10. Write a value here"),
        ('{"a": 1 "b": 2}', "JSON at line 1, column 9. A comma or a closing bracket"),
    ],
)
def test_a_slip_in_the_syntax_gets_its_line_and_the_fix(text, message):
    with pytest.raises(SpecError) as refusal:
        read_spec(text)
    assert str(refusal.value).startswith(f"Not valid {message}")


def test_a_decimal_comma_is_read_beside_a_unit():
    assert read_spec("a: $2,50\nb: 1,5 weeks\nc: 12,5%") == {"a": "$2.50", "b": "1.5 weeks", "c": "12.5%"}
