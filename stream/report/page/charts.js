// Draws every chart that the page has a place for, from the summary that it embeds.
"use strict";

const summary = JSON.parse(document.getElementById("summary").textContent);
const MIN_CLICKS = 10;
const MAX_SERIES = 8;
const ORDER = ["gate", ...Object.keys(summary.curves.calibration), "cms", "threshold"];
const SHARE = { tickformat: ".0%", hoverformat: ".1%" };
const SMALL_SHARE = { tickformat: ".1~%", hoverformat: ".2%", rangemode: "tozero" };
const DECIMAL = { hoverformat: ".3f" };

const css = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const colour = (index) => css("--series").split(/\s+/)[index];
// Plotly reads some HTML tags and %{...} templates in labels, so a name from the log is escaped.
const label = (text) =>
  (text.length > 24 ? `${text.slice(0, 23)}…` : text || "(none)").replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function line(name, index, points, x, y, more = {}) {
  const style = { color: colour(index), width: index ? 1.8 : 2.8 };
  return { name: label(name), x: points.map(x), y: points.map(y), mode: "lines", line: style, ...more };
}

function draw(id, traces, xaxis, yaxis, more = {}) {
  if (!document.getElementById(id)) return;
  const axis = { gridcolor: css("--line"), zerolinecolor: css("--muted"), fixedrange: true, automargin: true };
  const layout = {
    margin: { l: 8, r: 12, t: 8, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: css("--muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    hovermode: "x unified",
    hoverlabel: { bgcolor: css("--card"), bordercolor: css("--line"), font: { color: css("--ink") } },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    xaxis: { ...axis, showgrid: false, zeroline: false, ticks: "outside", tickcolor: css("--line"), ...xaxis },
    yaxis: { ...axis, ticklabelstandoff: 6, ...yaxis },
    ...more,
  };
  layout.xaxis.title = { text: xaxis.title, standoff: 8 };
  Plotly.react(id, traces, layout, { displayModeBar: false, responsive: true });
}

function keptLines(points, x) {
  const names = { revenue_kept: "revenue", clicks_kept: "clicks", coverage: "coverage" };
  return Object.entries(names)
    .map(([figure, name], index) => line(name, index, points, x, (point) => point[figure]))
    .filter((trace) => trace.y.some((value) => value !== null));
}

function drawCoverage() {
  const chosen = summary.after_warm_up.policies.gate;
  const xaxis = { title: "Coverage: requests that get an ad", range: [1.02, 0.18], ...SHARE };
  const figures = { kept: summary.revenue ? "revenue_kept" : "clicks_kept", lift: "adjusted_ctr_lift" };
  for (const [id, figure] of Object.entries(figures)) {
    const place = [(point) => point.coverage, (point) => point[figure]];
    const traces = ORDER.map((name, index) =>
      line(name, index, summary.curves.by_coverage[name].filter((point) => point.coverage > 0.19), ...place));
    if (summary.curves.covers === "after_warm_up") {
      const marker = { size: 11, color: colour(0), line: { width: 2, color: css("--card") } };
      traces.push(line("your setting", 0, [chosen], ...place, { mode: "markers", marker }));
    }
    draw(id, traces, xaxis, id === "lift" ? { tickformat: "+.1~%", hoverformat: "+.1%" } : SHARE);
  }
}

function drawSweeps() {
  for (const score of ["cms", "tcs"]) {
    const points = Object.entries(summary.curves[`by_${score}_cutoff`])
      .map(([cutoff, figures]) => ({ cutoff: Number(cutoff), ...figures }))
      .sort((one, other) => one.cutoff - other.cutoff);
    const x = (point) => point.cutoff;
    const ads = line("ads", 4, points, x, (point) => point.ads_shown / summary.policies.always.ads_shown);
    const xaxis = { title: `${score.toUpperCase()} cut-off` };
    draw(`${score}-sweep`, [...keptLines(points, x), ads], xaxis, { ...SHARE, range: [0, 1.03] });
  }
}

function drawCms() {
  const [split, tcs] = ["cms-split", "cms-tcs"].map((id) => document.getElementById(id));
  if (!split) return;
  const analysis = summary.details.cms;
  const named = (cutoff) => String(cutoff ?? "none");
  const cutoffs = (score) => [...new Set(analysis.all_positions.map((point) => named(point[score])))];
  if (!tcs.length) tcs.append(...cutoffs("tcs_cutoff").map((text) => new Option(text)));
  const groups = analysis[split.value] ?? { "all positions": analysis.all_positions, "first position": analysis.first_position };
  const largest = Object.entries(groups).sort((one, other) => other[1][0].ads_shown - one[1][0].ads_shown);
  const charts = [
    ["cms-ctr", "ctr", SMALL_SHARE],
    ["cms-ctr-correlation", "ctr_correlation", { ...DECIMAL, rangemode: "tozero" }],
    ["cms-revenue", "revenue_per_impression", { hoverformat: ".3~r", rangemode: "tozero" }],
    ["cms-revenue-correlation", "revenue_correlation", { ...DECIMAL, rangemode: "tozero" }],
  ];
  for (const [id, figure, yaxis] of charts) {
    const traces = largest.slice(0, MAX_SERIES).map(([name, all], index) => {
      const points = all.filter((point) => named(point.tcs_cutoff) === tcs.value && point.clicks >= MIN_CLICKS);
      return line(name, index, points, (point) => named(point.cms_cutoff), (point) => point[figure], { mode: "lines+markers" });
    });
    const xaxis = { title: "CMS cut-off", type: "category", categoryarray: cutoffs("cms_cutoff") };
    draw(id, traces, xaxis, yaxis, { showlegend: true });
  }
}

function drawModels() {
  const points = summary.details.learning_curve;
  const x = (point) => point.until_request;
  const xaxis = { title: "Requests so far", tickformat: "~s", hoverformat: ",", range: [0, summary.requests * 1.02] };
  const models = Object.keys(summary.curves.calibration);
  for (const [id, figure] of [["auc", "auc"], ["entropy", "normalized_entropy"]]) {
    const traces = models.map((name) =>
      line(name, ORDER.indexOf(name), points, x, (point) => point.models[name][figure], { mode: "lines+markers" }));
    draw(id, traces, xaxis, DECIMAL);
  }
  draw("acting", keptLines(points, x), xaxis, { ...SHARE, range: [0, 1.03] });

  const traces = models.map((name) =>
    line(name, ORDER.indexOf(name), summary.curves.calibration[name], (point) => point.predicted, (point) => point.observed, { mode: "lines+markers" }));
  const top = Math.max(0, ...traces.flatMap((trace) => [...trace.x, ...trace.y]));
  const diagonal = { type: "line", x0: 0, y0: 0, x1: top, y1: top, line: { color: css("--muted"), width: 1, dash: "dot" } };
  draw("calibration", traces, { title: "Predicted chance", ...SMALL_SHARE }, SMALL_SHARE, { shapes: [diagonal], hovermode: "closest" });
}

function drawDelays() {
  const bars = Object.entries(summary.click_delays_s);
  const used = bars.filter((_, index) => !index || bars[index - 1][0] < summary.setup.window_s);
  const named = (bound) => (bound === "more" ? bound : bound < 60 ? `${bound} s` : `${bound / 60} min`);
  const x = used.map(([bound]) => named(bound));
  const y = used.map(([, clicks]) => clicks / summary.clicks);
  const bar = { type: "bar", name: "of clicks", x, y, marker: { color: colour(0) } };
  draw("delays", [bar], { title: "Time from impression to click, up to", type: "category" }, SHARE);
}

function drawAll() {
  for (const drawSome of [drawCoverage, drawSweeps, drawCms, drawModels, drawDelays]) drawSome();
  document.body.dataset.drawn = "all";
}

for (const select of document.querySelectorAll("select")) select.addEventListener("change", drawCms);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
drawAll();
