# A single attention layer of Needle, with random weights: 12 query heads share 6 KV heads.
architecture: attention
weights: random
d_model: 768
num_heads: 12
num_kv_heads: 6
dtype: bfloat16
flash: false
