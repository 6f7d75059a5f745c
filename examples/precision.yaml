# yaml-language-server: $schema=../docs/spec.schema.json
# A difference that 16 bits cannot hold.
kind: precision
precision: fp16
values: [1.0003, 1.0003, -1, -1]
