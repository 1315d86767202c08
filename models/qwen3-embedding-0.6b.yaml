# Qwen3-Embedding-0.6B (Alibaba, Apache-2.0): embeddings of 1,024 dimensions.
weights: hf:Qwen/Qwen3-Embedding-0.6B
