# yaml-language-server: $schema=../docs/spec.schema.json
# Exact parameter, FLOP and KV counts.
kind: model
model: deepseek-v3
seq_len: 32k
