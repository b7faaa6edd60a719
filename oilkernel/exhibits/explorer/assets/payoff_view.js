// The view that values a payoff, by summing it over the embedded distributions.

const SUBCELL_COUNT = 64;
const PAYOFF_POINT_COUNT = 601;
const PAYOFFS = {
  put: { label: "Put", compute: (price, strike) => Math.max(strike - price, 0) },
  call: { label: "Call", compute: (price, strike) => Math.max(price - strike, 0) },
  digital_put: { label: "Digital put", compute: (price, strike) => Number(price < strike) },
  digital_call: { label: "Digital call", compute: (price, strike) => Number(price > strike) },
  butterfly: { label: "Butterfly", compute: (price, strike, wing) => Math.max(wing - Math.abs(price - strike), 0) },
};

function convertToPrice(logReturn) {
  return 100 * Math.exp(logReturn);
}

/** Return the expectation of `computePayoff`. Each cell's density is linear, with the slope between its neighbours. */
function computeExpectation({ edges, midpoints }, probabilities, computePayoff) {
  const densities = probabilities.map((value, cell) => value / (edges[cell + 1] - edges[cell]));
  let sum = 0;
  densities.forEach((density, cell) => {
    const width = (edges[cell + 1] - edges[cell]) / SUBCELL_COUNT;
    const slope = (densities[cell + 1] - densities[cell - 1]) / (midpoints[cell + 1] - midpoints[cell - 1]) || 0;
    for (let subcell = 0; subcell < SUBCELL_COUNT; subcell++) {
      const logReturn = edges[cell] + width * (subcell + 0.5);
      sum += width * (density + slope * (logReturn - midpoints[cell])) * computePayoff(convertToPrice(logReturn));
    }
  });
  return sum;
}

class PayoffView {
  stateKeys = ["date", "pin", "payoff", "strike", "wing"];

  constructor() {
    const xLabel = "Price at the horizon (close = 100)";
    const strikes = { glyph: "vspan", color: colors.grey, dash: "dotted", label: "Strikes" };
    this.charts = {
      payoff: new Chart("payoff-chart", { xLabel, yLabel: "Payoff", height: 320 }, { strikes, payoff: { color: colors.black } }),
      density: new Chart("payoff-density-chart", { xLabel, yLabel: "Density (%)", height: 320 }, { strikes, ...DENSITY_LAYERS }),
    };
  }

  draw(state, horizon, days) {
    const name = syncSelect(state, "payoff", Object.entries(PAYOFFS).map(([key, { label }]) => [key, label]));
    const [strike, wing] = [syncSlider(state, "strike", 95), syncSlider(state, "wing", 5)];
    getElement("strike-value").value = strike;
    getElement("wing-value").value = wing;
    getElement("wing-control").hidden = name !== "butterfly";
    const computePayoff = (price) => PAYOFFS[name].compute(price, strike, wing);

    const distributions = days.map((day) => getDistribution(horizon.densities, day));
    const values = distributions.map((distribution, index) => {
      const [price, expected] = [distribution.riskNeutral, distribution.physical].map(
        (probabilities) => horizon.densities.discount[days[index]] * computeExpectation(distribution, probabilities, computePayoff),
      );
      return [price, expected, price - expected];
    });
    const rows = ["Price", "Expected payoff", "Premium"].map((label, row) => [label, ...values.map((column) => formatNumber(column[row], 3))]);
    fillTable("payoff-table", ["", ...days.map(formatDate)], rows);

    const strikes = { x: name === "butterfly" ? [strike - wing, strike, strike + wing] : [strike] };
    const priceRange = computeReturnRange(distributions).map((value) => Math.min(convertToPrice(value), getElement("strike").max));
    const xRange = computeRange([priceRange, strikes.x], 0.02);
    const x = Array.from({ length: PAYOFF_POINT_COUNT }, (_, i) => xRange[0] + ((xRange[1] - xRange[0]) * i) / (PAYOFF_POINT_COUNT - 1));
    const y = x.map(computePayoff);
    const [columns, densityRange] = getDensityColumns(distributions, days.map(formatDate)[1], convertToPrice);
    this.charts.payoff.draw(xRange, computeRange([y]), { strikes, payoff: { x, y } });
    this.charts.density.draw(xRange, densityRange, { strikes, ...columns });
    return describeMissingPhysical(horizon, days);
  }
}
