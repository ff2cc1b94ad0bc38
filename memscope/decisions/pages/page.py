"""The report of `pages`."""

import base64
from pathlib import Path

from memscope.decisions.answer_page import write_answer
from memscope.decisions.pages.figures import draw_figures
from memscope.decisions.pages.outcome import Outcome, cautions, listings, sentences
from memscope.workflow.chain import CampaignChain

_CAPTIONS = {
    "objects": "The time that each object saves. Lines are 95% intervals, and a grey bar may be noise.",
    "map": "A map of the pages. An object is divided where its parts were shown to differ, and pages that"
    " are never touched are blank.",
    "gain": "The gain against the fast memory spent, with the best bytes first. Lines are 95% intervals.",
}


def write_report(chain: CampaignChain, outcome: Outcome) -> Path:
    return write_answer(
        chain,
        "pages",
        f"The pages of {outcome.profile.subject}",
        list(sentences(outcome)),
        cautions=list(cautions(outcome)),
        pictures={
            _CAPTIONS[name]: base64.b64encode(path.read_bytes()).decode()
            for name, path in draw_figures(outcome).items()
        },
        listings=list(listings(outcome)),
    )
