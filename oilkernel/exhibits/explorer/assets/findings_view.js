// The view of the quantile regressions: a coefficient curve, its tests, and the verdicts under each specification.

const BAND_CRITICAL_VALUE = 1.96;
const ESTIMATE_COLORS = { rise: colors.positiveReturn, drop: colors.negativeReturn, other: colors.black };

/** Return the cells of the column of published values, which author mode omits. */
const listIfPublished = (cell) => (data.hasPublishedValues ? [cell] : []);

class FindingsView {
  stateKeys = ["moment", "term", "specification"];

  constructor() {
    this.charts = {
      coefficient: new Chart("coefficient-chart", { xLabel: "Quantile", yLabel: "Coefficient", height: 320 }, {
        band: { glyph: "varea", color: colors.lightGrey, label: "Pointwise 95% band" },
        reference: REFERENCE_LAYER,
        main: { color: colors.grey, dash: "dashed", label: "Main specification" },
        ...Object.fromEntries(
          Object.entries(ESTIMATE_COLORS).map(([name, color]) => [name, { color, label: "Estimate", style: { line_width: 2.2 } }]),
        ),
        paper: { glyph: "scatter", color: colors.black, label: "Original study", style: { size: 10 } },
      }),
    };
    this.curvePanel = data.specificationCurve && new CurvePanel();
    this.stateKeys.push(...(this.curvePanel?.stateKeys ?? []));
    getElement("findings-note").textContent =
      "The negative return is min(r, 0), so that a negative coefficient means that a price decline raises the moment. " +
      `An asterisk denotes significance at the ${+(100 * data.method.level).toFixed(6)}% level. The adjusted p-value includes ` +
      "the correction of the tail tests (H5) and any correction for multiple testing. " +
      (data.hasPublishedValues ? "The original study's values are unadjusted, and are for USO options at 30 days. " : "") +
      "Alternative specifications are estimated at the main horizon. Below, a result " +
      "changes, and is shaded, if it shares no range of quantiles with the main result or has the opposite sign, or for H1 and H2 if it differs.";
  }

  static describeMissingData(horizon) {
    return horizon.findings ? "" : "The sample is too short for the regressions, or has no closing prices.";
  }

  draw(state, horizon) {
    const { findings } = horizon;
    const { specifications, claims } = findings;
    getElement("curve-panel").hidden = !this.curvePanel || horizon !== data.horizons[0];
    this.curvePanel?.draw(state);
    const options = Object.entries(specifications).map(([name, { label, agrees }]) => {
      const changeCount = agrees.filter((value) => value === false).length;
      return [name, name === "main" ? label : `${label} (${changeCount} changed)`];
    });
    const specification = specifications[syncSelect(state, "specification", options)];
    const moment = syncSelect(state, "moment", Object.entries(data.momentLabels));
    const term = syncSelect(state, "term", specification.curves[moment].map((curve) => [curve.term, curve.label]), "drop_0");
    this.drawCurve(findings, specification, moment, term);

    const tests = specification.tests.filter((test) => test.moment === moment && test.terms.includes(term));
    const testRows = tests.map(({ label, region, pValue, decisivePValue, rejects, paper }) => [
      label,
      region,
      pValue,
      decisivePValue && decisivePValue + (rejects ? "*" : ""),
      ...listIfPublished(paper),
    ]);
    const testHeader = [tests.length ? "Hypothesis" : "No hypothesis concerns this regressor", "Quantiles", "p-value", "Adjusted", ...listIfPublished("Original study")];
    fillTable("test-table", testHeader, testRows);

    const isAlternative = specification !== specifications.main;
    const describeChange = (agrees) => (agrees === null ? "Not comparable" : agrees ? "No" : "Yes");
    fillTable(
      "verdict-table",
      ["Hypothesis", "Moment", ...listIfPublished("Original study"), specifications.main.label, ...(isAlternative ? [specification.label, "Changes"] : [])],
      claims.map((claim, row) => [
        claim.label,
        claim.moment,
        ...listIfPublished(claim.paper),
        specifications.main.verdicts[row],
        ...(isAlternative ? [specification.verdicts[row], describeChange(specification.agrees[row])] : []),
      ]),
      (row) => specification.agrees[row] === false,
    );
    return "";
  }

  drawCurve({ specifications, quantiles: x, publishedCoefficients }, specification, moment, term) {
    const findCurve = ({ curves }) => curves[moment].find((curve) => curve.term === term);
    const { coef, se, series } = findCurve(specification);
    const [y1, y2] = [-1, 1].map((sign) => coef.map((value, i) => value + sign * BAND_CRITICAL_VALUE * se[i]));
    const main = specification !== specifications.main && findCurve(specifications.main);
    const published = publishedCoefficients.filter(({ key }) => key === `${moment}:${term}`);
    const paper = { x: published.map(({ quantile }) => quantile), y: published.map(({ value }) => value) };
    this.charts.coefficient.draw([0, 1], computeRange([y1, y2, [0], paper.y, main ? main.coef : []]), {
      band: { x, y1, y2 },
      reference: { y: [0] },
      main: main && { x, y: main.coef },
      [series]: { x, y: coef },
      paper: published.length > 0 && paper,
    });
  }
}
