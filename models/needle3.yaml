# Needle 3 (Cactus Compute): 12 query heads share 2 KV heads, in 20 layers of 2-bit weights.
# Add num_layers, from 2 to 19, to build a smaller and faster model from a subset of those layers.
weights: hf:Cactus-Compute/needle3/needle3.cact@2ae11323dc000f5e70c49f7403efa6af12ba9e67
sha256: c9d915eca282ed42d1a09b143b592adb4cc6744ffe2d294adf5cfc5548170c38
