"""Follow docs/tutorial.md, and put its commands' real output and figures into the page.

The figures of docs/explain.md are of the same study, and are made here too.
`make results` runs this. It needs the test data in GRAPHFMRI_DATA, or else it downloads two sites.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "tutorial.md"
FIGURES = {
    "tutorial_scores.png": ["results/my_study/figures/scores.png"],
    "explain.png": [
        f"results/my_study-explain/figures/effects_{name}.png"
        for name in ("edges", "networks", "connectome")
    ],
}
"""For each picture of the manual, the figures that stand side by side in it."""
LEARNING_CURVE = (
    "graphfmri run my_study.yaml --out results/curve --set permutations=0 --set baseline=null "
    "--set 'cv.training_subjects=[25, 50, 100, all]'"
)
PIXELS_FOR_A_FIGURE = 600
BLOCK = re.compile(r"```(console|yaml)\n(.*?)```", re.DOTALL)


def output_of(command, folder):
    """What a terminal would show, with this Python's own `graphfmri` first on the path."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    finished = subprocess.run(
        command,
        shell=True,
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if finished.returncode:
        raise RuntimeError(f"`{command}` failed:\n{finished.stdout}")
    return finished.stdout


def followed(page, folder):
    """The page with fresh output, after doing in the folder what it says, from top to bottom."""
    subprocess.run([sys.executable, DOCS / "practice_study.py"], cwd=folder, check=True)

    def follow(block):
        language, text = block.groups()
        if language == "yaml":
            (folder / "my_study.yaml").write_text(text, encoding="utf-8")
            return block[0]
        commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
        session = "".join(f"$ {command}\n{output_of(command, folder)}" for command in commands)
        return f"```console\n{session}```"

    return BLOCK.sub(follow, page)


def side_by_side(paths):
    """One picture of these figures, scaled to one width and centred in height."""
    figures = [Image.open(path).convert("RGB") for path in paths]
    for figure in figures:
        figure.thumbnail((PIXELS_FOR_A_FIGURE, figure.height))
    height = max(figure.height for figure in figures)
    picture = Image.new("RGB", (PIXELS_FOR_A_FIGURE * len(figures), height), "white")
    for place, figure in enumerate(figures):
        picture.paste(figure, (place * PIXELS_FOR_A_FIGURE, (height - figure.height) // 2))
    return picture


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        PAGE.write_text(followed(PAGE.read_text(encoding="utf-8"), folder), encoding="utf-8")
        output_of(LEARNING_CURVE, folder)
        curve = {"learning_curve.png": ["results/curve/figures/learning_curve.png"]}
        for picture, figures in (FIGURES | curve).items():
            side_by_side([folder / figure for figure in figures]).save(DOCS / picture)


if __name__ == "__main__":
    main()
