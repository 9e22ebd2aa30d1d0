"""One source probes a web site for paths or flaws."""

from typing import Annotated

from vedette_contracts.classes import WEB_ATTACK, Mitre, Signature
from vedette_processor.detector import Detector, Least, Size, limit
from vedette_processor.story import Story

INITIAL_ACCESS = Mitre("TA0001", "Initial Access", "T1190", "Exploit Public-Facing Application")


class WebAttack(Detector):
    name = WEB_ATTACK
    signature = Signature(9_100_005, "medium", INITIAL_ACCESS, "Web Application Attack")
    evident = Size(flows=34, requests=40)
    facts = ("reply_repeats",)

    # A page that is loading sends dozens of requests, but all at once.
    least: Least = Size(requests=100), Size(requests=50, seconds=0.25), Size(requests=30, seconds=10)
    telling_repeats: Annotated[float, limit("Share of replies repeating a size that the reason mentions", 0, 1)] = 0.5

    def reason(self, story: Story) -> str:
        errors = "of recent replies repeat a size, as when probing a site"
        return story.exchanges + story.share("reply_repeats", self.telling_repeats, errors)
