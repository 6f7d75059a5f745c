# yaml-language-server: $schema=../docs/spec.schema.json
# The fewest whole nodes that finish in 30 days.
kind: training
model: llama-3.1-70b
hardware: h100-sxm
tokens: 15T
seq_len: 8192
global_batch: 2048
deadline_days: 30
