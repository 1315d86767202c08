# Needle 2 (Cactus Compute): 8 query heads share 4 KV heads, in 27 layers of 2-bit weights.
weights: hf:Cactus-Compute/needle2/needle2.cact@98fbd955b0347e78059be0c253cc1ffa09b87bc7
sha256: b43aabfcaf1a6db6acf488076eab71d823c08697c7af4521fc1d174b60ede5ba
