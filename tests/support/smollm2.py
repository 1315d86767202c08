"""The spec of the real SmolLM2 135M, and the reference results that are stored for it."""

import json

from checkpoints import FIXTURES
from support import ROOT

SPEC = ROOT / "models/smollm2.yaml"
EXPECTED = json.loads((FIXTURES / "smollm2.json").read_text())
PROSE = EXPECTED["prose"][:2000]
