# yaml-language-server: $schema=../docs/spec.schema.json
# Eight columns past a full wave of tiles.
kind: matmul
hardware: a100-sxm-80gb
precision: fp16
m: 2304
n: 1544
k: 4096
tile: [256, 128]
