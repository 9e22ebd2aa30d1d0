"""One source guesses passwords at a service."""

from typing import Annotated

from vedette_contracts.classes import BRUTE_FORCE, Mitre, Signature
from vedette_processor.detector import Detector, Size, limit
from vedette_processor.story import Story

CREDENTIAL_ACCESS = Mitre("TA0006", "Credential Access", "T1110", "Brute Force")


class BruteForce(Detector):
    name = BRUTE_FORCE
    signature = Signature(9_100_004, "high", CREDENTIAL_ACCESS, "Attempted User Privilege Gain")
    evident = Size(flows=7, requests=36)
    facts = ("reply_repeats",)

    telling_repeats: Annotated[float, limit("Share of replies repeating a size that the reason mentions", 0, 1)] = 0.5

    def reason(self, story: Story) -> str:
        refusals = "of recent replies repeat a size, as when guessing passwords"
        return story.exchanges + story.share("reply_repeats", self.telling_repeats, refusals)
