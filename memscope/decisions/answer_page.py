"""The report of a command that examines one program."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from memscope.report.html import Card, write_page
from memscope.report.verification import checks_summary, failure_line
from memscope.workflow.chain import CampaignChain


def write_answer(
    chain: CampaignChain, verb: str, title: str, sentences: Sequence[str], **values: object
) -> Path:
    """From templates/report/VERB.html.j2, which also gets `values`."""
    machine, platform = chain.machine, chain.connected.platform.name
    verification, out = chain.connected.verification, chain.folder / "report.html"
    card = Card(
        title=title,
        campaign=verb,
        platforms=[f"{platform} (emulated)" if machine.emulated else platform],
        measured=datetime.now(UTC).date().isoformat(),
        finding=" ".join(sentences[:3]),
    )
    write_page(
        f"{verb}.html.j2",
        out,
        card=card,
        card_json=json.dumps(asdict(card)),
        facts=[
            *card.platforms,
            machine.model,
            machine.kernel and f"Linux {machine.kernel.release}",
            card.measured,
        ],
        failed_checks=[failure_line(failure, platform) for failure in verification.failures],
        checks=checks_summary(verification, chain.options.label or ""),
        sentences=sentences,
        **values,
    )
    return out
