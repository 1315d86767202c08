# EmbeddingGemma 300M (Google): embeddings of 768 dimensions.
# The model is gated: accept its terms on Hugging Face, and run `hf auth login` or set HF_TOKEN.
weights: hf:google/embeddinggemma-300m
