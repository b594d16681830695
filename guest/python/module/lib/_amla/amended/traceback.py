"""A traceback shows the script's own lines. The library's frames have no source here, and would only bury them."""

from collections.abc import Iterable
from types import FrameType, ModuleType

from _library import FOLDER


def amend(traceback: ModuleType) -> None:
    extract = traceback.StackSummary._extract_from_extended_frame_gen.__func__

    def extract_own(cls: type, frames: Iterable[tuple[FrameType, object]], **options: object) -> object:
        own = (each for each in frames if not each[0].f_code.co_filename.startswith((FOLDER, "<frozen ")))
        return extract(cls, own, **options)

    traceback.StackSummary._extract_from_extended_frame_gen = classmethod(extract_own)
