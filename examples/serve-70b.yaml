# yaml-language-server: $schema=../docs/spec.schema.json
# One node with 128 users, each asking again as soon as they have an answer.
kind: inference
model: llama-3.1-70b
hardware: h100-sxm
precision: fp8
input_tokens: 2000
output_tokens: 300
gpus: 8
load: {concurrency: 128}
