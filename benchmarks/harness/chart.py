"""The results as a bar chart in SVG. It has its own background, so it suits light and dark pages alike."""

from xml.sax.saxutils import escape

from harness.results import Results
from harness.tables import FIGURES

PANELS = ("seconds", "peak_mb", "latency")
LEFT, TOP, ROW_HEIGHT, BAR_HEIGHT = 170, 76, 20, 13
PANEL_WIDTH, TRACK_WIDTH = 225, 150
LONGEST_BAR = 1.15  # in tracks; the label tells the rest
INK, TRACK, BAR, SLOWER_BAR = "#1f2328", "#dde1e6", "#0969da", "#bc4c00"


def chart(results: Results) -> str:
    """A row for each model that both converters get right. A track is tf2onnx's figure, and the bar in it tfport's."""
    rows = [(row.case, [row.ratio(figure, "tf2onnx") for figure in PANELS]) for row in results.rows]
    rows = sorted((row for row in rows if row[1][-1] is not None), key=lambda row: row[1][-1])
    means = [results.mean(figure, "tf2onnx") for figure in PANELS]
    width, height = LEFT + len(PANELS) * PANEL_WIDTH, TOP + (len(rows) + 2) * ROW_HEIGHT
    title = "tfport (bar) as a share of tf2onnx (grey track). Shorter is better."
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">',
        f"<title>{title}</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#ffffff"/>',
        _text(LEFT, 28, title),
        *(_text(LEFT + i * PANEL_WIDTH, TOP - 14, FIGURES[figure], bold=True) for i, figure in enumerate(PANELS)),
        *_row(TOP, "geometric mean", means, bold=True),
    ]
    for index, (name, ratios) in enumerate(rows, start=1):
        parts += _row(TOP + 8 + index * ROW_HEIGHT, name, ratios)
    return "\n".join([*parts, "</svg>\n"])


def _row(y: int, name: str, ratios: list[float | None], bold: bool = False) -> list[str]:
    baseline = y + BAR_HEIGHT - 2
    parts = [_text(LEFT - 12, baseline, name, bold, anchor="end")]
    for index, ratio in enumerate(ratios):
        if ratio is not None:
            x, length = LEFT + index * PANEL_WIDTH, TRACK_WIDTH * min(ratio, LONGEST_BAR)
            parts += [_bar(x, y, TRACK_WIDTH, TRACK), _bar(x, y, length, BAR if ratio <= 1 else SLOWER_BAR)]
            parts.append(_text(x + max(length, TRACK_WIDTH) + 6, baseline, f"{ratio:.{int(ratio < 0.1)}%}", bold))
    return parts


def _bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{BAR_HEIGHT}" fill="{colour}"/>'


def _text(x: float, y: float, text: str, bold: bool = False, anchor: str = "start") -> str:
    weight = "bold" if bold else "normal"
    return f'<text x="{x:.0f}" y="{y}" font-weight="{weight}" text-anchor="{anchor}">{escape(text)}</text>'
