"""Draws the share of runs that each gate blocks."""

LEFT, WIDTH, STEP = 210, 470, 34
MARKS = {  # by shape as well as by colour
    "any 2-point drop": '<path d="M-5 -5L5 5M-5 5L5 -5" stroke="#b3541e" stroke-width="2"/>',
    "seatrial": '<circle r="6" fill="#0b63c5" fill-opacity=".85"/>',
}
PANELS = ("Nothing changed: fewer blocks are better", "Cases broke: more blocks are better")


def dot_plot(shares):
    """`shares` has a figure for each of MARKS, by the number of cases and of broken ones."""
    parts, y = [], 24
    for place, (name, mark) in enumerate(MARKS.items()):
        x = LEFT + 165 * place
        parts += [f'<g transform="translate({x} {y})">{mark}</g>', _text(x + 12, y + 4, name)]
    for has_break, title in enumerate(PANELS):
        y += STEP + 8
        parts.append(_text(16, y, title, 'font-weight="bold"'))
        rows, top = [row for row in shares if bool(row[1]) == has_break], y + 12
        for row in rows:
            y += STEP
            label = f"{row[1]} of {row[0]:,}" if has_break else f"{row[0]:,} cases"
            parts.append(_text(28, y + 4, label))
            parts.append(f'<path d="M{LEFT} {y}h{WIDTH}" stroke="#ddd"/>')
            for mark, share in zip(MARKS.values(), shares[row], strict=True):
                parts.append(f'<g transform="translate({LEFT + WIDTH * share:.1f} {y})">{mark}</g>')
        if not has_break:
            x = LEFT + WIDTH * 0.05
            parts.append(f'<path d="M{x} {top}V{y + 12}" stroke="#222" stroke-dasharray="3"/>')
            parts.append(_text(x + 6, top + 8, "alpha = 5%", 'font-size="11"'))
    y += STEP
    for tick in range(0, 101, 25):
        parts.append(_text(LEFT + WIDTH * tick / 100, y, f"{tick}%", 'text-anchor="middle"'))
    parts.append(_text(LEFT + WIDTH / 2, y + 22, "share of runs blocked", 'text-anchor="middle"'))
    size = f'width="720" height="{y + 38}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">\n'
        f'<title>Share of runs blocked by each gate</title>\n<rect {size} fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _text(x, y, words, attributes=""):
    return f'<text x="{x:.0f}" y="{y}" fill="#222" {attributes}>{words}</text>'
