# LFM3-1.7B (Liquid AI): 16 query heads share 4 KV heads.
# Its layers have a short convolution, a sliding window or full attention.
weights: hf:LiquidAI/LFM3-1.7B
