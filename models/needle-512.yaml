# Needle 2's "base" preset, with random weights. Change num_kv_heads to try another ratio.
architecture: needle2
weights: random
d_model: 512
num_heads: 8
num_kv_heads: 4
num_layers: 27
kv_window: 256
