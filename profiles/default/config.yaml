# Snakemake applies this profile when it is started here, and `oilkernel paper` applies it from anywhere.
scheduler: greedy  # the default scheduler needs a solver
force-use-threads: true  # a rule submits its job to a worker process, and need not start a second Snakemake
rerun-incomplete: true
nolock: true  # oilkernel's own lock ends with its process; Snakemake's survives SIGKILL
# oilkernel compares contents, settings and code itself, and tells Snakemake the outcome through modification times.
rerun-triggers: [mtime, software-env]
max-checksum-file-size: 0
# All but the source cache, which would need a writable home directory.
shared-fs-usage: [persistence, input-output, software-deployment, sources, storage-local-copies]
