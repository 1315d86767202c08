# The text model of Gemma 4 E2B (Google): 8 query heads share 1 KV head.
# The last 20 of its 35 layers read the keys and values of earlier ones.
weights: hf:google/gemma-4-E2B-it
