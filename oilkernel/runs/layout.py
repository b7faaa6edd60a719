"""The paths in a results directory that no rule declares as an output."""

MANIFEST, SETTINGS, README = "manifest.json", "settings.used.yaml", "REPLICATION.md"
SNAKEMAKE_LOG, VERIFICATION_LOG = "logs/snakemake.log", "logs/verification.txt"

STATE_DIRECTORY = ".oilkernel"
PENDING_RECORDS_DIRECTORY = f"{STATE_DIRECTORY}/receipts"  # the name that existing directories have
FAILURES_DIRECTORY = f"{STATE_DIRECTORY}/failures"
TEMPORARY_DIRECTORY = f"{STATE_DIRECTORY}/scratch"
CAPTIONS_DIRECTORY = f"{STATE_DIRECTORY}/captions"
LOCK_FILE = f"{STATE_DIRECTORY}/lock"
REQUEST_FILE = f"{STATE_DIRECTORY}/request.json"
RUNNING_FILE = f"{STATE_DIRECTORY}/running"
TIMESTAMP_FILE = f"{STATE_DIRECTORY}/timestamp"


def get_log_path(job_name: str) -> str:
    """Return the path of a job's log, relative to the results directory."""
    return f"logs/{job_name}.log"
