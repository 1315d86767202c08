# FunctionGemma (Google), which is Gemma 3 270M trained to call tools: 4 query heads share 1 KV head.
# The model is gated: accept its terms on Hugging Face, and run `hf auth login` or set HF_TOKEN.
weights: hf:google/functiongemma-270m-it
