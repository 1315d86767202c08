# Qwen3-0.6B (Alibaba, Apache-2.0): 16 query heads share 8 KV heads.
weights: hf:Qwen/Qwen3-0.6B
