# The text model of Qwen3.5-0.8B (Alibaba): 8 query heads share 2 KV heads.
# Of its 24 layers, 6 have attention and 18 have Gated DeltaNet.
weights: hf:Qwen/Qwen3.5-0.8B
