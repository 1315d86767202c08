# Granite 4.2 3B (IBM): 40 query heads share 8 KV heads.
weights: hf:ibm-granite/granite-4.2-3b
