# The demo of `needlegen train`: SmolLM2-135M-Instruct (Hugging Face, Apache-2.0) with the tools of a
# kitchen assistant. It hardly ever calls them until it is trained on teach/requests.jsonl.
weights: hf:HuggingFaceTB/SmolLM2-135M-Instruct@12fd25f77366fa6b3b4b768ec3050bf629380bac
sha256: 5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c
dtype: int8
tools: teach/tools.json
