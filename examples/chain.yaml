# yaml-language-server: $schema=../docs/spec.schema.json
# 10x100 times 100x5 times 5x50.
kind: chain
dims: [10, 100, 5, 50]
