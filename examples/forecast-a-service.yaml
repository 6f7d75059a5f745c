# yaml-language-server: $schema=../docs/spec.schema.json
# A service that is busy by day and grows 10% a month, on three kinds of GPU.
kind: inference
model: qwen3-32b
hardware: h100-sxm
compare_hardware: [h200-sxm, b200]
precision: {weights: fp8, activations: fp8, kv: fp8}
input_tokens: 4000
output_tokens: 500
prefix_cache_hit_rate: 0.5
load: {requests_per_s: 50}
slo: {ttft_ms: 800, tpot_ms: 40}
traffic:
  daily_profile: [1, 1, 3, 5, 4, 2]
  monthly_growth: 0.1
  months: 6
