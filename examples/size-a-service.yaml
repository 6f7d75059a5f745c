# yaml-language-server: $schema=../docs/spec.schema.json
# The GPUs for 200 requests a second, with 95% of first tokens within a second.
kind: inference
model: llama-3.1-70b
hardware: h100-sxm
precision: fp8
input_tokens: 2000
output_tokens: 300
load: {requests_per_s: 200}
slo: {ttft_ms: 1000, tpot_ms: 50}
