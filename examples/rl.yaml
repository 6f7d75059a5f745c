# yaml-language-server: $schema=../docs/spec.schema.json
# GRPO on a 32B reasoning model. The GPUs take turns; add `rollout: {gpus: auto}` for separate pools.
kind: rl
model: qwen3-32b
hardware: h100-sxm
gpus: 128
steps: 500
prompts_per_step: 256
group_size: 16
prompt_tokens: 500
response_tokens: 4000
max_tokens: 16k
