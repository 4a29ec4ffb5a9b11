"""The tiers' names, and choosing among names."""

from edge.core.errors import UsageError

TIERS = ("high", "mid", "low")
DEFAULT_TIER = "mid"
# In a tier's place, for the user's own network.
AS_IS, INT8, PRUNED = "as-is", "int8", "pruned"
BARE = "file"  # for a file that was not built here


def choose(option: str, choice: str, known: tuple[str, ...]) -> tuple[str, ...]:
    if choice not in (*known, "all"):
        raise UsageError(f"{option} {choice} is unknown. Use {', '.join(known)} or all.")
    return known if choice == "all" else (choice,)
