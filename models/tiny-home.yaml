# A demo for its own four tools, trained on generated requests: see tiny-home/.
weights: tiny-home.cact
tools: tiny-home/tools.json
