# yaml-language-server: $schema=../docs/spec.schema.json
# Pretraining on a given number of GPUs. The layout is searched.
kind: training
model: llama-3.1-70b
hardware: h100-sxm
tokens: 15T
seq_len: 8192
global_batch: 2048
gpus: 2048
