# yaml-language-server: $schema=../docs/spec.schema.json
# Half a year for a 32B model: ablations, a pre-train, a long-context stage, SFT, RL, evaluation and a service.
kind: project
max_gpus: 1024
stages:
  - name: ablations
    runs: 24
    spec: {kind: training, model: llama-3.2-1b, hardware: h100-sxm, tokens: 100B, gpus: 64}
  - name: pre-train
    after: [ablations]
    contingency: 0.1
    spec: {kind: training, model: qwen3-32b, hardware: h100-sxm, tokens: 8T, gpus: 1024}
  - name: long context
    after: [pre-train]
    spec: {kind: training, model: qwen3-32b, hardware: h100-sxm, tokens: 100B, seq_len: 32k, gpus: 512}
  - name: sft
    after: [long context]
    runs: 4
    spec: {kind: training, model: qwen3-32b, hardware: h100-sxm, dataset: {examples: 1M, mean_tokens: 2000}, gpus: 64}
  - name: rl
    after: [sft]
    spec:
      kind: rl
      model: qwen3-32b
      hardware: h100-sxm
      gpus: 256
      steps: 2000
      prompts_per_step: 256
      group_size: 16
      prompt_tokens: 500
      response_tokens: 4000
      max_tokens: 16k
  - name: evaluation
    after: [rl]
    spec:
      {kind: inference, model: qwen3-32b, hardware: h200-sxm, input_tokens: 1000, output_tokens: 4000, load: {requests: 1M}, gpus: 32}
  - name: service
    after: [evaluation]
    days: 60
    spec:
      kind: inference
      model: qwen3-32b
      hardware: h200-sxm
      input_tokens: 2000
      output_tokens: 500
      load: {requests_per_s: 50}
      slo: {ttft_ms: 1000, tpot_ms: 50}
