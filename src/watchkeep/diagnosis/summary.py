"""A diagnosis in a sentence or two."""

from watchkeep.core.text import clip, inline
from watchkeep.diagnosis.results import Diagnosis, Hypothesis

_UNKNOWN = {
    "novel": "Unknown: this is unlike any closed incident, so no past fix is advised.",
    "healthy": "Unknown: the signals look healthy.",
    "no_history": "Unknown: there is no closed incident to compare this with.",
}


def summarised(answer: Diagnosis) -> Diagnosis:
    return answer.model_copy(update={"summary": " ".join(_sentences(answer))})


def title(hypothesis: Hypothesis) -> str:
    return (
        clip(inline(str(hypothesis.cause)), 160) or f"a repeat of {hypothesis.precedents[0]}, whose cause is not known"
    )


def _sentences(answer: Diagnosis) -> list[str]:
    if answer.unknown:
        suspects = answer.suspects[:1] if answer.unknown != "healthy" else []
        refuted = [f"It is not {title(each)}: {each.ruled_out}." for each in answer.hypotheses[:1] if each.ruled_out]
        looks = [f"Look first at {each.entity}: {each.reasons[0]}." for each in suspects]
        return [_UNKNOWN[answer.unknown], *refuted, *looks]
    lead, *rivals = answer.hypotheses
    if answer.verdict == "likely":
        fix = [f"Fix: {clip(inline(lead.fix), 200).rstrip('.')}."] if lead.fix else []
        return [f"Likely {_rated(lead)}.", *fix]
    standing = [rival for rival in rivals if not rival.ruled_out and rival.confidence > 0.25 * lead.confidence]
    options = ", or ".join(map(_rated, [lead, *standing[:1]]))
    return [f"Unsure: perhaps {options}.", *filter(None, [answer.next_check])]


def _rated(hypothesis: Hypothesis) -> str:
    return f"{title(hypothesis).rstrip('.')} ({hypothesis.confidence:.0%})"
