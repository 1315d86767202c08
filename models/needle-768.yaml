# The "needle" preset of Needle 2's code, with random weights. Change num_kv_heads to try another
# ratio of query heads to KV heads.
architecture: needle2
weights: random
d_model: 768
num_heads: 12
num_kv_heads: 6
num_layers: 27
kv_window: 256
