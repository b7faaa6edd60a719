"""`oilkernel targets`: lists what can be built by name."""

from argparse import Namespace

from oilkernel.cli.arguments import load_settings_from_arguments
from oilkernel.workflow.runner import inspect_workflow
from oilkernel.workflow.targets import STAGES


def run_command(arguments: Namespace) -> None:
    """Print the groups, tables and figures."""
    targets = inspect_workflow(load_settings_from_arguments(arguments)).targets
    print("Build any of these with: oilkernel paper TARGET ...\n\nGroups:")
    for name, group in targets.groups.items():
        print(f"  {name:32}{STAGES.get(name) or group.rule.docstring}")
    for kind in ("tables", "figures"):
        print(f"\n{kind.capitalize()}:")
        for name, job in targets.named_jobs.items():
            if job.outputs[0].startswith(kind):
                print(f"  {name:32}{job.description}")
    if "public" not in targets.groups:
        print("\nWith --prices and --index there is also 'public', the check on free data.")
