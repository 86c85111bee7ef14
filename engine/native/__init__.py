"""A recorded graph, replayed as machine code. docs/native.md is the guide to this folder."""

from ..recording.refusal import RecordingError

__all__ = ["RecordingError"]
