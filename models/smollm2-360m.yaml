# SmolLM2-360M-Instruct (Hugging Face, Apache-2.0): 15 query heads share 5 KV heads.
weights: hf:HuggingFaceTB/SmolLM2-360M-Instruct@a10cc1512eabd3dde888204e902eca88bddb4951
sha256: e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e
dtype: int8
