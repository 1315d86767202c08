# The text model of Gemma 3 4B (Google): 8 query heads share 4 KV heads.
# The model is gated: accept its terms on Hugging Face, and run `hf auth login` or set HF_TOKEN.
weights: hf:google/gemma-3-4b-it
