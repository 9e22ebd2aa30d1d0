"""The kinds of panel that the dashboards are made of."""

from typing import TypeVar

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DynamicConfigValue,
    Threshold,
    ThresholdsMode,
)

SOURCE = kinds.DataSourceRef(type_val="prometheus", uid="vedette-prometheus")
COLOURS = {"low": "blue", "medium": "yellow", "high": "orange", "critical": "red"}
Panel = TypeVar("Panel", stat.Panel, timeseries.Panel)


def asking(panel: Panel, title: str, about: str, unit: str, queries: dict[str, str], *, instant: bool) -> Panel:
    for letter, (legend, expression) in zip("ABCDEFGH", queries.items(), strict=False):
        query = prometheus.Dataquery().datasource(SOURCE).ref_id(letter).expr(expression).legend_format(legend)
        panel.with_target(query.instant() if instant else query.range())
    return panel.title(title).description(about).unit(unit).datasource(SOURCE)


def figure(
    title: str, about: str, expression: str, *, unit: str = "short", red_from: float | None = None
) -> stat.Panel:
    steps = [Threshold(color="text"), *([Threshold(value=red_from, color="red")] if red_from else [])]
    return (
        asking(stat.Panel(), title, about, unit, {title: expression}, instant=True)
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .decimals(0)
        .span(6)
        .height(4)
    )


def names(title: str, about: str, expression: str, legend: str) -> stat.Panel:
    return (
        asking(stat.Panel(), title, about, "short", {legend: expression}, instant=True)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .text_mode(kinds.BigValueTextMode.NAME)
        .color_mode(kinds.BigValueColorMode.NONE)
        .span(6)
        .height(4)
    )


def chart(
    title: str, about: str, queries: dict[str, str], *, unit: str = "short", stack: bool = False
) -> timeseries.Panel:
    """`queries` maps legends to expressions."""
    legend = common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM)
    panel = (
        asking(timeseries.Panel(), title, about, unit, queries, instant=False)
        .legend(legend.display_mode(kinds.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI).sort(kinds.SortOrder.DESCENDING))
        .show_points(kinds.VisibilityMode.NEVER)
        .fill_opacity(40 if stack else 8)
        .min(0)
        .span(12)
        .height(8)
    )
    if stack:
        panel.stacking(common.StackingConfig().mode(kinds.StackingMode.NORMAL))
        panel.line_interpolation(kinds.LineInterpolation.STEP_AFTER)
    for name, colour in COLOURS.items() if "{{severity}}" in queries else ():
        panel.override_by_name(name, [DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})])
    return panel


def board(name: str, *panels: stat.Panel | timeseries.Panel) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Vedette").type(DashboardLinkType.DASHBOARDS).tags(["vedette"]).keep_time(True)
    made = dashboard.Dashboard(f"Vedette: {name}").uid(f"vedette-{name}").tags(["vedette"]).link(others)
    for number, panel in enumerate(panels, 1):
        made.with_panel(panel.id(number))
    return made.refresh("10s").time("now-15m", "now").tooltip(DashboardCursorSync.CROSSHAIR)
