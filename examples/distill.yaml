# yaml-language-server: $schema=../docs/spec.schema.json
# A 1B student learns from an 8B teacher's logits.
kind: training
objective: distill
model: llama-3.2-1b
teacher: llama-3.1-8b
hardware: h100-sxm
tokens: 1T
gpus: 256
