# Ternary Bonsai 2 4B (PrismML): Qwen3.5-4B with weights of 2 bits, which the program keeps.
# 16 query heads share 4 KV heads.
weights: hf:prism-ml/Ternary-Bonsai-2-4B-gguf:Q2_0
