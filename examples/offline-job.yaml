# yaml-language-server: $schema=../docs/spec.schema.json
# Ten million requests for synthetic data, due in three days. They share their instructions, and the answers vary.
kind: inference
model: qwen3-32b
hardware: h100-sxm
precision: fp8
input_tokens: 2000
shared_prefix_tokens: 1500
output_tokens: 800
output_tokens_stdev: 400
load: {requests: 10M}
deadline_days: 3
