# pip install '.[slurm]', then: oilkernel paper --set shards.fits=16 -- --profile profiles/slurm
executor: slurm
jobs: 32
latency-wait: 60
slurm-status-command: squeue  # works with or without an accounting database
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition
