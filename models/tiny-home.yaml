# A tiny demo model with Needle 2's architecture, which knows only its own four tools. It was
# trained on generated requests, by the script in tiny-home/.
weights: tiny-home.cact
tools: tiny-home/tools.json
