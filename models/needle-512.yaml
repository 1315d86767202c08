# The "base" preset of Needle 2's code, with random weights. Change num_kv_heads to try another
# ratio of query heads to KV heads.
architecture: needle2
weights: random
d_model: 512
num_heads: 8
num_kv_heads: 4
num_layers: 27
kv_window: 256
