# yaml-language-server: $schema=../docs/spec.schema.json
# A fine-tune on one GPU, with 4-bit frozen weights.
kind: training
model: llama-3.1-70b
hardware: h100-sxm
method: qlora
tokens: 50M
seq_len: 2k
gpus: 1
