"""The report's first screen: a few sentences under each of a reader's questions."""

from glen_bids.analysis import Analysis
from glen_bids.report import sentences
from glen_bids.wording import effect_text


def answers(result: Analysis) -> dict[str, list[str]]:
    """Return the sentences under each question that applies."""
    if result.recipe is None:  # The first format has no overall test, only its own summary.
        return {"What was found?": sentences.describe(result)}
    verdict, *extent = sentences.answer(result)
    places = sentences.systems(result) or sentences.regions(result)
    asked = {
        "Is there an effect?": [verdict, sentences.comparison(result.design)],
        "Is it focal or widespread?": extent,
        "Where is it?": [*_leading(result), *places],
        "How large is it?": _size(result),
        "Which groups differ?": sentences.contrasts(result),
    }
    if result.extent == "none":
        asked["What came closest?"] = [
            *sentences.subnetworks(result),
            sentences.global_effect(result),
        ]
        asked["Does that rule one out?"] = [
            "No: a study of this size may miss one. The command glen power plans a larger one."
        ]
    return {question: lines for question, lines in asked.items() if lines}


def _leading(result: Analysis) -> list[str]:
    if not result.significant:
        return []
    first, count = result.significant[0], len(result.significant)
    start = "It peaks in subnetwork" if sentences.peak(result, first) else "Subnetwork"
    which = f"1 of {count}" if count > 1 else "1"
    return [f"{start} {which} ({sentences.size(first)}){sentences.whereabouts(result, first)}."]


def _size(result: Analysis) -> list[str]:
    shifted = result.extent != "none" and result.global_effect.p_value <= result.settings.alpha
    lines = []
    for first in result.significant[:1]:
        lines.append(f"In subnetwork 1, {sentences.change(result, first)}.")
        if first.effect:
            effect = effect_text(first.effect, result.design.within)
            lines.append(f"Its score in held-out people: {effect}.")
        lines += sentences.doubts(first)
    return [*lines, sentences.global_effect(result)] if shifted else lines
