"""The seeded chat models and the questions on which ng_choose is compared with transformers."""

import json
from pathlib import Path

from checkpoints import LLAMA, SAMPLED, write_llama, write_tokenizer
from texts import TEMPLATES, tokenizer_variant

# Between choices the sequence goes back, which a convolution and a sliding window make harder.
MODELS = {
    "llama": SAMPLED,
    "lfm2": LLAMA["lfm2"] | {"vocab_size": 640},
    "mistral": LLAMA["mistral"] | {"vocab_size": 640},
}
STOPS = [0, 2]
QUESTION = "Is light a body, or is it a motion?"
LONG = "the rays of light are very small bodies emitted from shining substances, and so 1"
# Each maps a choice to the spellings whose probabilities add up to its share.
CHOICES = {
    "words": {
        word: [word, f"{word}.", other, f"{other}."]
        for word, other in [("yes", "Yes"), ("No", "no"), ("not so", "Not so")]
    },
    "no letter": {"1": ["1", "1."], "12": ["12", "12."], "é?": ["é?"]},
    "alike": {"us": ["us"], "Us.": ["Us."], "it": ["it"]},
    # These share more tokens than one forward pass scores.
    "long": {
        f"{n} {LONG}{m}": [f"{n} {LONG}{m}", f"{n} {LONG}{m}."] for n, m in ("11", "12", "21")
    },
}


def write_model(folder: Path, name: str) -> Path:
    write_llama(folder, MODELS[name] | {"eos_token_id": STOPS})
    write_tokenizer(folder, tokenizer_variant("plain"), TEMPLATES["chatml"])
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": STOPS}))
    return folder
