"""Mirroring results to wandb. The CSV files are the record: nothing here may cost a result.

`mirror` decides what is logged, `client` sends it to the wandb process, and `process` calls wandb.
"""

from metarl.tracking.client import wait, wait_for_files
from metarl.tracking.mirror import Mirror, check_wandb, log_report

__all__ = ["Mirror", "check_wandb", "log_report", "wait", "wait_for_files"]
