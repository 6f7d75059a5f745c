# yaml-language-server: $schema=../docs/spec.schema.json
# DeepSeek-V3 as it is served at scale: a prefill pool and a decode pool, both sized, with its own MTP layer drafting.
kind: inference
model: deepseek-v3
hardware: h200-sxm
stack: sglang
input_tokens: 2000
output_tokens: 1000
load: {requests_per_s: 100}
slo: {ttft_ms: 2000, tpot_ms: 50}
prefill: {}
speculative: {drafter: mtp}
