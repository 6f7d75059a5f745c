# yaml-language-server: $schema=../docs/spec.schema.json
# An all-reduce over four nodes.
kind: collective
hardware: dgx-h100
collective: all_reduce
gpus: 32
message_bytes: 1GiB
