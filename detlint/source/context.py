"""The files that are no Python, and are still part of a program: configurations and launchers."""

LARGEST_BYTES = 1_000_000
_CONFIGURATIONS = (".yaml", ".yml")
_SHELL_SCRIPTS = (".sh", ".bash", ".zsh", ".sbatch", ".slurm", ".pbs", ".envrc")


def is_configuration(path: str) -> bool:
    return path.endswith(_CONFIGURATIONS)


def is_dockerfile(path: str) -> bool:
    parts = path.rpartition("/")[2].lower().split(".")
    return ("dockerfile" in parts or "containerfile" in parts) and parts[-1] != "py"


def is_launcher(path: str) -> bool:
    return path.endswith(_SHELL_SCRIPTS) or is_dockerfile(path)
