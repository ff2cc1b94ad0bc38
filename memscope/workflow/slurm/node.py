"""What a Slurm job runs: one platform, from the probe to its records, on the node itself."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from memscope.campaign.reading import read_campaign
from memscope.errors import InputError, MemscopeError, RunError
from memscope.results.records import record_files
from memscope.workflow.connected import ConnectedPlatform
from memscope.workflow.driver import make_records
from memscope.workflow.planning import platforms_for
from memscope.workflow.progress import ProgressDisplay
from memscope.workflow.slurm.cluster import check_allocation
from memscope.workflow.slurm.orders import Order, Receipt, Slot, inputs_digest
from memscope.workflow.study import Study


def _carry_out(order: Order, study: Study) -> Receipt:
    os.chdir(order.folder)
    campaign = read_campaign(order.campaign, suite=order.options.suite)
    platforms = {platform.name: platform for platform in platforms_for(campaign, order.options)}
    platform = platforms.get(order.platform)
    if platform is None or inputs_digest(campaign, platform) != order.inputs:
        raise RunError("the campaign or the descriptor was edited while the job waited", "Run it again.")
    node = os.environ.get("SLURMD_NODENAME", socket.gethostname())
    study.display.say(f"{platform.name}: job {os.environ['SLURM_JOB_ID']} has started on {node}.")
    check_allocation(os.environ["SLURM_JOB_ID"])
    study.add_on(campaign, [ConnectedPlatform(platform, order.options.label, study.display.say)])
    make_records(study)
    (job,) = study.jobs.values()
    return Receipt(context=job.context, newest_records=record_files(job.folder / "runs")[-1].name)


def main(slot: Slot) -> int:
    order = Order.model_validate_json(slot.order.read_bytes())
    # In the main thread, Snakemake would take SIGTERM for itself, and measure on until Slurm kills the job.
    with Study(Path(order.results), order.options, ProgressDisplay()) as study, ThreadPoolExecutor(1) as pool:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: study.stop.set())
        try:
            receipt = pool.submit(_carry_out, order, study).result()
        except (MemscopeError, OSError, KeyboardInterrupt) as fault:
            receipt = Receipt(error=str(fault), refused=isinstance(fault, InputError))
            if study.stop.is_set():
                receipt = Receipt(
                    error="Slurm stopped the job: it was cancelled or preempted, or reached its time limit\n"
                    + study.interruption()
                )
    slot.write_receipt(receipt)
    return int(receipt.context is None)


if __name__ == "__main__":
    raise SystemExit(main(Slot(Path.cwd(), int(sys.argv[1]))))
