# LFM2-350M (Liquid AI, LFM Open License): 16 query heads share 8 KV heads.
# Of its 16 layers, 6 have attention and 10 have a short convolution.
weights: hf:LiquidAI/LFM2-350M
