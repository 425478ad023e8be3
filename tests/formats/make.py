"""Write model files from generated data: python tests/formats/make.py

Once a format is released, its files stay as they are.
"""

from pathlib import Path

import quadwalk as qw
from quadwalk.generated import generate

events, items = generate(users=60, items=40, events=700)
for method in ("quad", "cwqg"):
    model = qw.fit(qw.read(events, items=items), method)
    path = Path(__file__).with_name(f"{method}-format-1.qw")
    model.save(path)
    model.recommend(["1", "2", "3"], k=5).write_csv(path.with_suffix(".csv"))
