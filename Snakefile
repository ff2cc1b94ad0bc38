"""Every paper figure that the chosen platforms can make, and the verdicts on the papers' findings.

    snakemake --cores 2
    snakemake --cores 2 --config platform=zcu102 ssh=root@board
    snakemake --cores 2 results/fig4/host/figures/bandwidth.pdf

docs/papers.md lists the --config keys.
"""

from memscope.report.index import VERDICTS
from memscope.workflow.papers import RULES, paper_study

study, top = paper_study(config, workflow.config_settings.config_args, main=workflow.is_main_process)


rule all:
    input:
        [top + path for path in study.products()],


rule verdicts:
    input:
        [top + path for path in study.verdicts.inputs()],
    output:
        top + VERDICTS,
    run:
        study.write_verdicts()


include: RULES


onsuccess:
    study.conclude()


onerror:
    study.conclude()
