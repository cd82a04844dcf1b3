// The zoom of each curve figure, in the URL. It belongs to one metric on one axis, in one grid or on one run's page.

import { get, getRecords, setRecords } from "trigpoint/state.js";

const isRange = (ends) => Array.isArray(ends) && ends.length === 2 && ends.every(Number.isFinite) && ends[0] < ends[1];
export const figureName = (metric, axis) => [get("sig") || get("grid"), axis, metric].join(" ");

/** The ranges `x` and `y` in the data's own units, also on a log scale. One that is not zoomed is undefined. */
export function zoomOf(metric, axis) {
  const { x, y } = getRecords("zoom").find(({ of }) => of === figureName(metric, axis)) ?? {};
  return { x: isRange(x) ? x : undefined, y: isRange(y) ? y : undefined };
}

export function setZoom(metric, axis, { x = undefined, y = undefined } = {}) {
  const of = figureName(metric, axis);
  const others = getRecords("zoom").filter((zoom) => zoom.of !== of);
  setRecords("zoom", x || y ? [...others, { of, x, y }] : others);
}

/** The ranges that the user has left a Plotly figure with. */
export function zoomIn({ xaxis, yaxis }) {
  const ends = ({ autorange, range, type }) =>
    autorange ? undefined : range.map((end) => Number((type === "log" ? 10 ** end : end).toPrecision(12)));
  return { x: ends(xaxis), y: ends(yaxis) };
}
