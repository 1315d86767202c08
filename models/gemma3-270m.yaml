# Gemma 3 270M (Google): 4 query heads share 1 KV head. Accept its terms on the hub, and log in.
weights: hf:google/gemma-3-270m-it
