# MiniCPM5-1B (OpenBMB): 16 query heads share 2 KV heads.
weights: hf:openbmb/MiniCPM5-1B
