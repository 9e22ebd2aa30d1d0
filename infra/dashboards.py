"""Writes the Grafana dashboards: `python -m infra.dashboards`."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from infra.panels import board, chart, figure, names

FOLDER = Path(__file__).with_name("grafana") / "dashboards"
OPEN = "vedette_worker_open_incidents"
QUIET = "time() - max by (site, sensor) (vedette_worker_sensor_last_heard_timestamp_seconds)"


def rate(metric: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(vedette_{metric}[$__rate_interval]))"


def in_range(metric: str) -> str:
    return f"sum(increase(vedette_{metric}[$__range]))"


THREATS = board(
    "threats",
    figure("Open incidents", "Now, at all sites.", f"sum({OPEN}) or vector(0)"),
    figure("Critical", "Open now.", f'sum({OPEN}{{severity="critical"}}) or vector(0)', red_from=1),
    figure("Opened", "In the time range.", in_range("worker_incidents_total")),
    figure("Allowed", "Not raised because a rule covers them.", in_range("worker_allowed_incidents_total")),
    chart("Open, by class", "An update may change the class.", {"{{class}}": f"sum by (class) ({OPEN})"}, stack=True),
    chart(
        "Open, by severity", "Severity follows the class.", {"{{severity}}": f"sum by (severity) ({OPEN})"}, stack=True
    ),
    chart(
        "Open, by sensor",
        "An incident counts once, for the sensor that saw most of it.",
        {"{{site}}: {{sensor}}": f"topk(20, sum by (site, sensor) ({OPEN}))"},
        stack=True,
    ),
    chart(
        "Opened in five minutes",
        "By their first class. Notices are check-ins that may be polling.",
        {
            "{{class}}": "sum by (class) (increase(vedette_worker_incidents_total[5m]))",
            "notices": "sum(increase(vedette_worker_notices_total[5m]))",
        },
    ),
)

DROPS, PACKETS = (rate(f"sensor_{name}_total", "sensor, instance") for name in ("kernel_drops", "packets"))
PIPELINE = board(
    "pipeline",
    figure("Sensors alive", "Heard in the last 30 s.", f"sum({QUIET} < bool 30)"),
    figure("Silent sensors", "Heard this week, but not in 30 s.", f"sum(({QUIET} < 7 * 86400) >= bool 30)", red_from=1),
    figure("Workers", "Those that reach the broker.", "sum(vedette_worker_broker_up)"),
    figure("Dead letters", "In the time range.", in_range("worker_dead_letters_total"), red_from=1),
    chart("Packets", "Received by each sensor.", {"{{sensor}}": f"topk(20, {PACKETS})"}, unit="pps"),
    chart(
        "Rows a second",
        "Thinned rows are counted in others. Suspects are what the first stage did not clear.",
        {
            "thinned": rate("sensor_thinned_rows_total"),
            "scored": rate("worker_rows_total"),
            "suspect": rate("worker_suspect_rows_total"),
        },
    ),
    chart(
        "Packet loss",
        "The recent share that the kernel dropped. A lifetime figure would hide bursts.",
        {"{{sensor}}": f"topk(20, {DROPS} / clamp_min({DROPS} + {PACKETS}, 1))"},
        unit="percentunit",
    ),
    chart(
        "Other drops a second",
        "Each kind has a counter.",
        {
            "skipped packets": rate("sensor_skipped_packets_total"),
            "evicted {{table}}": rate("sensor_evictions_total", "table"),
            "dropped messages": rate("sensor_dropped_messages_total"),
            "sequence gaps": rate("worker_sequence_gaps_total"),
            "evicted cases": rate("worker_evicted_cases_total"),
        },
    ),
    chart("Lag", "Messages that wait for a worker.", {"{{topic}}": "sum by (topic) (vedette_worker_lag_messages)"}),
    chart(
        "Latency, 95th percentile",
        "Queue runs from the broker taking rows to a worker scoring them.",
        {"{{stage}}": f"histogram_quantile(0.95, {rate('worker_stage_seconds_bucket', 'stage, le')})"},
        unit="s",
    ),
    chart("Since last heard", "The 20 quietest sensors.", {"{{site}}: {{sensor}}": f"topk(20, {QUIET})"}, unit="s"),
    chart(
        "Spool",
        "How full each sensor's is. It fills while the broker is away.",
        {"{{sensor}}": "topk(20, vedette_sensor_spool_bytes / vedette_sensor_spool_limit_bytes)"},
        unit="percentunit",
    ),
)

DISSENT, VOTES = (rate(f"worker_{name}_total", "member") for name in ("disagreements", "votes"))
ATTACK_VOTES = rate('worker_votes_total{class!="Benign"}', "member")
MODELS = board(
    "models",
    names(
        "Bundle in use", "Two mean that workers differ.", "count by (bundle) (vedette_worker_bundle_info)", "{{bundle}}"
    ),
    figure("Labels", "Incidents that have a verdict.", "sum(vedette_trainer_labels)"),
    figure("Promotions", "In the time range.", in_range('trainer_retrainings_total{outcome="promoted"}')),
    figure(
        "Refused bundles",
        "Promoted, but failed a worker's check.",
        in_range("worker_refused_bundles_total"),
        red_from=1,
    ),
    chart(
        "Votes, by class", "All members' first choices a second.", {"{{class}}": rate("worker_votes_total", "class")}
    ),
    chart("Attack votes, by member", "A second, on suspect rows.", {"{{member}}": ATTACK_VOTES}),
    chart(
        "Disagreement",
        "The share of a member's votes that differ from the consensus.",
        {"{{member}}": f"{DISSENT} / ({VOTES} > 0)"},
        unit="percentunit",
    ),
    chart(
        "Drift from training",
        "The share of recent rows that would have to move to match benign training rows, averaged over a group of "
        "inputs. Each network has its own level: watch for a step that stays.",
        {"{{group}}": "avg by (group) (vedette_worker_input_drift_ratio)"},
        unit="percentunit",
    ),
    chart(
        "Labels",
        "New ones wait for the next retraining.",
        {"all": "sum(vedette_trainer_labels)", "new": "sum(vedette_trainer_new_labels)"},
    ),
    chart(
        "Retrainings",
        "By outcome, since the trainer started.",
        {"{{outcome}}": "sum by (outcome) (vedette_trainer_retrainings_total)"},
        stack=True,
    ),
)


def generated() -> dict[Path, str]:
    boards = {"threats": THREATS, "pipeline": PIPELINE, "models": MODELS}
    encoder = JSONEncoder(sort_keys=True, indent=1)
    return {FOLDER / f"{name}.json": encoder.encode(one.build()) + "\n" for name, one in boards.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
