# yaml-language-server: $schema=../docs/spec.schema.json
# DPO on 60,000 pairs. An example's length is that of one answer with its prompt.
kind: training
objective: dpo
model: llama-3.1-8b
hardware: h100-sxm
dataset: {examples: 60k, mean_tokens: 600}
gpus: 8
