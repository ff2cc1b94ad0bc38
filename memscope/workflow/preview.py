"""Plans a campaign without running it: from the descriptor alone, where that says enough."""

from contextlib import closing

from memscope.campaign.reading import Campaign
from memscope.machine.described import described, is_described
from memscope.machine.model import Port
from memscope.machine.platform import Platform
from memscope.planner.lookup import lookup_on
from memscope.targets.target import Say
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.planning import Options, Planned


def preview(campaign: Campaign, platform: Platform, options: Options, say: Say) -> Planned:
    with closing(ConnectedPlatform(platform, "", say)) as connected:
        if is_described(platform) and not (options.ssh or platform.is_local):
            port: Port = "user" if platform.descriptor.engine == "user" else "kernel"
            return Planned.make(campaign, options.only, platform, described(platform), None, port)
        connected.survey_for(campaign.experiments)
        return Planned.make(
            campaign, options.only, platform, *connected.probed, connected.port, lookup_on(connected.target)
        )
