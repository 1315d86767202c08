# SmolLM2-1.7B-Instruct (Hugging Face, Apache-2.0), which was trained to call tools.
# Each of its 32 query heads has a KV head of its own.
weights: hf:HuggingFaceTB/SmolLM2-1.7B-Instruct@31b70e2e869a7173562077fd711b654946d38674
sha256: f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8
dtype: int8
# SmolLM2-135M-Instruct drafts for it.
draft: hf:HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
