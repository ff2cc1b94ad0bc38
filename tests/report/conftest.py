import pytest
from matplotlib.text import Text

from memscope.report.canvas import render
from memscope.report.style import house_style
from tests.report.synthetic import chart


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    """The figure, and each text that was painted with its extent in pixels."""

    def paint(keys, *datasets):
        painted, original = [], Text.draw

        def record(text, renderer):
            original(text, renderer)
            if text.get_visible() and text.get_text().strip():
                painted.append((text.get_text(), text.get_window_extent(renderer)))

        with house_style():
            page = render(chart(tmp_path, keys, *datasets))
            with monkeypatch.context() as patch:
                patch.setattr(Text, "draw", record)
                page.draw_without_rendering()
        return page, painted

    return paint
