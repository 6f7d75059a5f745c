# Exact parameter, FLOP and KV counts.
kind: model
model: deepseek-v3
seq_len: 32k
