// The view of one day: its smiles, densities, pricing kernel, moments and fit.

const PLOTTED_SD_COUNT = 4;
const SMILE_COLORS = ["#000000", "#505050", "#858585", "#b0b0b0"]; // by maturity
const REFERENCE_LAYER = { glyph: "hspan", color: colors.grey, style: { line_width: 0.8 } };
const MEASURE_LAYERS = {
  riskNeutral: { color: colors.riskNeutral, label: "Risk-neutral" },
  physical: { color: colors.physical, label: "Physical" },
};
const DENSITY_LAYERS = {
  ...MEASURE_LAYERS,
  pinnedRiskNeutral: { color: colors.riskNeutral, dash: "dashed" },
  pinnedPhysical: { color: colors.physical, dash: "dashed" },
};

/** Return the range of log returns that covers each of `distributions`. */
function computeReturnRange(distributions) {
  return computeRange(distributions.map(({ carry, sd }) => [carry - PLOTTED_SD_COUNT * sd, carry + PLOTTED_SD_COUNT * sd]), 0);
}

/** Return the columns of DENSITY_LAYERS and their y range. `transform` maps a log return to the x axis. */
function getDensityColumns([current, pinned], pinnedDate, transform) {
  const getColumns = ({ edges, midpoints }, probabilities) => ({
    x: midpoints.map(transform),
    y: probabilities.map((value, cell) => (100 * value) / (transform(edges[cell + 1]) - transform(edges[cell]))),
  });
  const columns = {
    riskNeutral: getColumns(current, current.riskNeutral),
    physical: current.hasPhysical && getColumns(current, current.physical),
    pinnedRiskNeutral: pinned && { ...getColumns(pinned, pinned.riskNeutral), label: pinnedDate },
    pinnedPhysical: pinned?.hasPhysical && getColumns(pinned, pinned.physical),
  };
  // The outermost cells include the tails beyond them, so they are not densities.
  const visibleValues = Object.values(columns).filter(Boolean).map(({ y }) => y.subarray(1, -1));
  return [columns, [0, computeRange(visibleValues)[1]]];
}

function describeMissingPhysical(horizon, days) {
  const dates = days.filter((day) => !getDistribution(horizon.densities, day).hasPhysical).map(formatDate);
  if (!dates.length) return "";
  return `There is no physical density on ${dates.join(" or ")}: it requires ${data.method.minScores} past returns and a converged calibration.`;
}

class DayView {
  stateKeys = ["date", "pin", "series"];
  timelines = new Map();

  constructor(selectDay) {
    const cursors = {
      cursor: { glyph: "vspan", color: colors.black },
      pinnedCursor: { glyph: "vspan", color: colors.black, dash: "dashed" },
    };
    const timeline = { xType: "datetime", height: 150 };
    const priceLayer = { color: colors.black, style: { line_width: 1 } };
    const seriesLayers = Object.entries(MEASURE_LAYERS).map(([name, layer]) => [name, { ...layer, style: { line_width: 1 } }]);
    const smileLayers = SMILE_COLORS.flatMap((color, rank) => [
      [`quotes${rank}`, { glyph: "segment", color, style: { line_width: 4, line_alpha: 0.45, line_cap: "round" } }],
      [`fitted${rank}`, { color }],
      [`pinned${rank}`, { color, dash: "dashed", style: { line_width: 1 } }],
    ]);
    const xLabel = "Log return (%)";
    this.charts = {
      price: new Chart("price-chart", { ...timeline, yType: "log", yLabel: "First day = 100" }, { price: priceLayer, ...cursors }),
      series: new Chart("series-chart", timeline, { ...Object.fromEntries(seriesLayers), ...cursors }),
      smile: new Chart(
        "smile-chart",
        { xLabel: "Log moneyness, ln(K/F) (%)", yLabel: "Implied volatility (%)" },
        Object.fromEntries(smileLayers),
      ),
      density: new Chart("density-chart", { xLabel, yLabel: "Density" }, {
        strikes: { glyph: "varea", color: colors.lightGrey, label: "Quoted strikes" },
        ...DENSITY_LAYERS,
        outcome: { glyph: "vspan", color: colors.black, label: "Realised return" },
      }),
      kernel: new Chart("day-kernel-chart", { xLabel, yLabel: "Pricing kernel", yType: "log", yTicks: KERNEL_TICKS }, {
        reference: REFERENCE_LAYER,
        current: { color: colors.kernel },
        pinned: { color: colors.kernel, dash: "dashed" },
      }),
    };
    for (const chart of [this.charts.price, this.charts.series]) chart.addClickListener((time) => selectDay(findNearestDay(time)));
    this.price = { x: times, y: data.logIndex.map((value) => 100 * Math.exp(value)) };
    this.priceRange = computeLogRange([this.price.y]);
    this.timeRange = computeRange([[times[0] - MILLISECONDS_PER_DAY, times.at(-1) + MILLISECONDS_PER_DAY]], 0.01);

    const { calibration, indicatorCalibration, moments, usesLookAhead } = data.method;
    const { quotes } = data.smiles;
    getElement("day-note").textContent = [
      `Physical densities and moments use the ${calibration} calibration, and physical tail probabilities the ${indicatorCalibration} calibration.`,
      usesLookAhead ? "Both are estimated on the full sample." : "Both are estimated on the returns realised by that day.",
      `Moments are ${moments}. The pricing kernel is drawn over the range of past returns.`,
      `Smiles are drawn at up to ${SMILE_COLORS.length} quoted expiries.`,
      quotes ? `Bars run from bid to ask, at up to ${quotes.maxCount} evenly spread strikes.` : "The observed quotes are withheld.",
    ].join(" ");
  }

  /** Draw `days`: the current day, and the pinned day if there is one. Return the notice. */
  draw(state, horizon, days) {
    this.drawTimelines(state, horizon, days);
    this.drawSmiles(days);
    this.drawDensities(horizon.densities, days);
    this.fillTables(horizon, days);
    return describeMissingPhysical(horizon, days);
  }

  drawTimelines(state, horizon, [day, pinnedDay]) {
    const options = Object.entries(horizon.series).map(([name, { label }]) => [name, label]);
    const series = horizon.series[syncSelect(state, "series", options)];
    const { columns, range } = this.getTimeline(series);
    const cursors = { cursor: { x: [times[day]] }, pinnedCursor: pinnedDay !== undefined && { x: [times[pinnedDay]] } };
    this.charts.price.draw(this.timeRange, this.priceRange, { price: this.price, ...cursors });
    this.charts.series.draw(this.timeRange, range, { ...columns, ...cursors });
  }

  /** Return a series' columns and range. They are cached, so that a change of date does not send them to Bokeh again. */
  getTimeline(series) {
    if (!this.timelines.has(series)) {
      const columns = { riskNeutral: { x: times, y: series.riskNeutral }, physical: { x: times, y: series.physical } };
      this.timelines.set(series, { columns, range: computeRange([series.riskNeutral, series.physical]) });
    }
    return this.timelines.get(series);
  }

  drawSmiles(days) {
    const { grid, dayOffsets, expiryDays, sd, volatility, quotes } = data.smiles;
    const columns = {};
    days.forEach((day, dayIndex) => {
      for (let expiry = dayOffsets[day], rank = 0; expiry < dayOffsets[day + 1]; expiry++, rank++) {
        const smile = { x: grid.map((point) => 100 * point * sd[expiry]), y: getRow(volatility, expiry, grid.length) };
        const label = dayIndex ? `${expiryDays[expiry]} days (pinned)` : `${expiryDays[expiry]} days`;
        columns[`${dayIndex ? "pinned" : "fitted"}${rank}`] = { ...smile, label };
        if (quotes && !dayIndex) {
          const [logStrike, y0, y1] = [quotes.logStrike, quotes.bid, quotes.ask].map((values) =>
            values.subarray(quotes.expiryOffsets[expiry], quotes.expiryOffsets[expiry + 1]),
          );
          const x = logStrike.map((value) => 100 * value);
          // A bid without an implied volatility is drawn from zero; the offset gives a single price a visible mark.
          columns[`quotes${rank}`] = { x0: x, x1: x, y0: y0.map((value) => (value || 0) - 1e-3), y1 };
        }
      }
    });
    const layers = Object.values(columns);
    const xRange = computeRange(layers.map(({ x }) => x ?? []), 0.02);
    this.charts.smile.draw(xRange, computeRange(layers.map(({ y }) => y ?? []), 0.12), columns);
  }

  drawDensities(densities, days) {
    const distributions = days.map((day) => getDistribution(densities, day));
    const [[day], [{ carry, sd }], dates] = [days, distributions, days.map(formatDate)];
    const outcome = densities.outcome[day];
    const xRange = computeRange([computeReturnRange(distributions), [1.05 * outcome]], 0).map((value) => 100 * value);
    const [columns, yRange] = getDensityColumns(distributions, dates[1], (value) => 100 * value);
    const strikeLimits = [densities.strikeLow[day], densities.strikeHigh[day]].map((limit) => 100 * (carry + sd * limit));
    this.charts.density.draw(xRange, yRange, {
      ...columns,
      strikes: { x: strikeLimits, y1: [0, 0], y2: [yRange[1], yRange[1]] },
      outcome: Number.isFinite(outcome) && { x: [100 * outcome] },
    });

    const kernels = distributions.map(({ midpoints, riskNeutral, physical, hasPhysical }, index) => {
      const cells = getRow(densities.coveredCells, days[index], 2);
      const [x, y] = [midpoints.map((value) => 100 * value), riskNeutral.map((value, cell) => value / physical[cell])];
      return hasPhysical && { x: x.subarray(...cells), y: y.subarray(...cells), label: dates[index] };
    });
    const kernelRange = computeLogRange([[0.5, 2], ...kernels.filter(Boolean).map(({ y }) => y)]);
    this.charts.kernel.draw(xRange, kernelRange, { reference: { y: [1] }, current: kernels[0], pinned: kernels[1] });
  }

  fillTables({ series, densities }, days) {
    const dates = days.map(formatDate);
    const suffixes = days.length > 1 ? dates.map((date) => `, ${date}`) : [""];
    fillTable(
      "moment-table",
      ["", ...suffixes.flatMap((suffix) => [`Risk-neutral${suffix}`, `Physical${suffix}`])],
      Object.values(series).map(({ label, riskNeutral, physical }) => [
        label,
        ...days.flatMap((day) => [formatNumber(riskNeutral[day], 2), formatNumber(physical[day], 2)]),
      ]),
    );
    const createRow = ({ label, values, decimals, scale = 1 }) => [
      label,
      ...days.map((day) => formatNumber(scale * values[day], decimals)),
    ];
    const measures = [
      ...data.fitMeasures,
      { label: "Lowest strike (standard deviations)", values: densities.strikeLow, decimals: 1 },
      { label: "Highest strike (standard deviations)", values: densities.strikeHigh, decimals: 1 },
      ...densities.measures,
      { label: "Realised log return (%)", values: densities.outcome, decimals: 0, scale: 100 },
    ];
    fillTable("fit-table", ["", ...dates], measures.map(createRow));
  }
}
