"""Restoring the frames of a clip. The Kotlin and Swift in a bundle do the same."""
