"""What `vedette detect` finds in the mixed capture that the speed is measured on."""

import vedette
from benchmarks import mixed_capture
from benchmarks.measure import verdict
from vedette.evaluation import Evaluation, judge
from vedette_contracts import manifest


def main() -> None:
    folder, evaluation = mixed_capture.built(), Evaluation()
    judge(evaluation, manifest.read(folder / "manifest.csv"), vedette.detect(folder / "mixed.pcap"))
    score = evaluation.score()
    print(f"{score.attacks} attacks planted, {score.caught} caught, {score.named} named; {score.false} false incidents")
    verdict({"every planted attack is caught": score.caught == score.attacks})


if __name__ == "__main__":
    main()
