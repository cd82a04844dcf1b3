// One metric's figure: a line for each run, or a mean and a band for each group of runs.

import { axis, chart, scaled } from "trigpoint/chart.js";
import { hasAxis, lineOf, seriesOf } from "trigpoint/curve-data.js";
import { curveTraces, isBroken, isUneven } from "trigpoint/curve-traces.js";
import { h } from "trigpoint/dom.js";
import { counted, extent, shortened } from "trigpoint/format.js";
import { savedFigure } from "trigpoint/saving.js";
import { failureOf } from "trigpoint/source.js";
import { get } from "trigpoint/state.js";
import { card, notice } from "trigpoint/widgets.js";
import { figureName, setZoom, zoomIn, zoomOf } from "trigpoint/zoom.js";

const LONGEST_LABEL = 140;

/** Each of `groups` has a `label`, a `colour` and its `runs`. `look` has the `metric` and how to draw it. */
export function curveCard(groups, look) {
  const { metric, isMean, isLog, isSmooth } = look;
  const isPlaced = (run) => seriesOf(run, metric) && hasAxis(seriesOf(run, metric), look.axis);
  const unplaced = groups.flatMap(({ runs }) => runs).filter((run) => seriesOf(run, metric) && !isPlaced(run)).length;
  const asked = groups
    .map((group) => ({ ...group, runs: group.runs.filter(isPlaced) }))
    .filter(({ runs }) => runs.length && !look.isWaiting)
    .map((group) => ({ ...group, line: lineOf(group.runs, look) }));
  const whole = asked.filter(({ line }) => line?.points);
  const zoom = usableZoom(zoomOf(metric, look.axis), whole, isLog);
  const drawn = whole.map((group) => {
    const closer = zoom.x && lineOf(group.runs, look, zoom.x);
    const label = shortened(group.label, LONGEST_LABEL) + (isMean ? ` (${counted(group.runs.length, "run")})` : "");
    return { ...group, label, line: closer?.points ? closer : group.line };
  });
  const notes = remarks(
    drawn.map(({ line }) => line),
    look,
    unplaced,
  );

  const figure = (yTitle = "") => ({
    data: drawn
      .flatMap((one) => curveTraces(one, look).map((trace, index) => ({ ...trace, uid: `${one.runs[0].sig}${index}` })))
      .sort((first, second) => Number(Boolean(second.isBehind)) - Number(Boolean(first.isBehind))),
    layout: {
      uirevision: JSON.stringify([figureName(metric, look.axis), isLog, zoom]),
      xaxis: axis(look.axis, { showgrid: false, showline: true, ...limits(zoom.x) }),
      yaxis: axis(yTitle, {
        ...scaled(isLog, zoom.y ?? extent(valuesIn(drawn).filter((value) => value > 0))),
        ...limits(isLog ? zoom.y?.map(Math.log10) : zoom.y),
      }),
      yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    },
  });
  const element = chart({
    key: metric,
    label: `${metric} by ${look.axis}`,
    inputs: [JSON.stringify([look, zoom]), ...drawn.flatMap(({ label, colour, line }) => [label, colour, line])],
    figure,
    isWaiting: look.isWaiting || asked.some(({ line }) => !line),
    onzoom: (layout) => setZoom(metric, look.axis, zoomIn(layout)),
  });
  const isSmoothed = isSmooth && drawn.some(({ line }) => line.smooth);
  const aside = [
    (zoom.x || zoom.y) && h("button.plain", { onclick: () => setZoom(metric, look.axis) }, "Reset zoom"),
    savedFigure([get("sig") || get("grid"), metric, "by", look.axis], () => ({
      ...figure(metric),
      caption: [isSmoothed && "running mean, with the values behind it", ...notes].filter(Boolean).join("; "),
    })),
  ];
  const failure = asked.map(({ line }) => failureOf(line)).find(Boolean);
  return card(
    metric,
    aside,
    element,
    h("footer.muted", null, notes.join(" · ")),
    failure && notice("warning", failure),
  );
}

const limits = (range) => (range ? { range: [...range], autorange: false } : { autorange: true });
const valuesIn = (drawn) =>
  drawn.flatMap(({ line: { points } }) => [points.y, points.low ?? [], points.high ?? []].flat());

/** A zoom that was made on other runs may lie beside these, and would show an empty figure. */
function usableZoom({ x, y }, drawn, isLog) {
  if (!x && !y) return {};
  const meets = (range, values) => !range || (extent(values)[0] <= range[1] && extent(values)[1] >= range[0]);
  const isSeen = drawn.some((one) => meets(x, one.line.points.x) && meets(y, valuesIn([one])));
  return isSeen ? { x, y: isLog && !(y?.[0] > 0) ? undefined : y } : {};
}

/** What a reader must know of how the lines were drawn. */
function remarks(lines, { axis: xName, isMean, isLog }, unplaced) {
  const thinned = lines.filter(({ points, length }) => points.x.length < length).map(({ length }) => length);
  const restarted = lines.reduce((sum, line) => sum + line.restarted, 0);
  const any = (test) => lines.some(({ points }) => test(points));
  return [
    isMean ? "mean and range" : any(({ count }) => count) && `mean and range in each ${xName}`,
    isMean && any(isUneven) && "dotted where fewer runs count",
    thinned.length > 0 && `thinned from ${counted(Math.max(...thinned), "point")}`,
    restarted > 0 && `${counted(restarted, "run")} began again`,
    lines.some(({ earlier }) => earlier) && "dashed before that",
    unplaced > 0 && `${counted(unplaced, "run")} with no ${xName} left out`,
    isLog && any(({ y, low }) => (low ?? y).some((value) => value <= 0)) && "values ≤ 0 left out",
    any((points) => points.x.some((_, at) => isBroken(points, at))) && "× NaN or ∞",
  ].filter(Boolean);
}

/** The style by which pointing at a run in the sidebar dims the other curves. Plotly makes each `uid` a class. */
export function spotlight(groups) {
  const rules = groups.map((runs) => {
    const pointed = `.sidebar :is(${runs.map(({ sig }) => `[data-run="${sig}"]`)}):is(:hover, :has(:focus-visible))`;
    return `.panes:has(${pointed}) .trace:not([class*="trace${runs[0].sig}"]) { opacity: 0.08 !important }`;
  });
  return h("style", null, rules.join("\n"));
}
