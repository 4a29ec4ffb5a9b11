"""The `manifest.json` that ships in apps. It lists what to keep, so that nothing private can."""

from typing import Any

from edge.bundle.manifest import Manifest

OF_A_MODEL = {"role", "model", "input", "output"}
OF_THE_BUNDLE = {"format", "task", "tier", "target", "accelerator", "overlap", "alignment", "rules"}


def app_manifest(manifest: Manifest) -> dict[str, Any]:
    """The keys that it shares with the bundle's manifest mean the same."""
    own, *passes = (
        {"file": name} | entry.as_values(*OF_A_MODEL) for name, entry in manifest.entries.items()
    )
    return {
        **manifest.as_values(*OF_THE_BUNDLE),
        **own,
        "scale": manifest.tiling.scale,
        "passes": passes,
        "gain_db": round(manifest.gain_db, 2),  # this and the tools are for the app's records
        "tools": manifest.tools,
    }
