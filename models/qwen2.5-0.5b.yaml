# Qwen2.5-0.5B-Instruct (Alibaba, Apache-2.0): 14 query heads share 2 KV heads.
weights: hf:Qwen/Qwen2.5-0.5B-Instruct
