import re
from pathlib import Path

from support.user import pixels_of
from tilesam import gui
from tilesam.gui.widgets.theme import icon


def test_every_icon_that_is_named_is_drawn_and_differs_from_the_others(qapp):
    sources = "".join(path.read_text(encoding="utf-8") for path in Path(gui.__file__).parent.rglob("*.py"))
    names = set(re.findall(r'"(ph\.[\w-]+)"', sources))
    drawn = {pixels_of(icon(name).pixmap(32).toImage()).tobytes() for name in names}
    assert len(drawn) == len(names) > 30 and all(map(any, drawn))
