# Gemma 3 270M (Google): 4 query heads share 1 KV head.
# The model is gated: accept its terms on Hugging Face, and run `hf auth login` or set HF_TOKEN.
weights: hf:google/gemma-3-270m-it
