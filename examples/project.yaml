# Half a year for a 30B model: ablations, a pre-train, a long-context stage, SFT, evaluation and a service.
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
  - name: evaluation
    after: [sft]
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
