# The text model of Gemma 4 E4B (Google): 8 query heads share 2 KV heads.
# The last 18 of its 42 layers read the keys and values of earlier ones.
weights: hf:google/gemma-4-E4B-it
