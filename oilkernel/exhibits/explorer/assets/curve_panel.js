// The part of the findings view that shows the specification curve, with one select for each of its axes.

class CurvePanel {
  constructor() {
    this.chart = new Chart("curve-chart", { xLabel: "Specifications, sorted", yLabel: "t-ratio", height: 320 }, {
      band: { glyph: "varea", color: colors.lightGrey, label: "Simultaneous band" },
      reference: REFERENCE_LAYER,
      all: { glyph: "scatter", color: colors.grey, style: { size: 5 } },
      selected: { glyph: "scatter", color: colors.black, label: "Selected", style: { size: 12 } },
    });
    const { axes } = data.specificationCurve;
    this.stateKeys = ["effect", ...axes.map((_, index) => `axis${index}`)];
    const labels = axes.map(({ label }, index) => createElement("label", {}, [label, createElement("select", { id: `axis${index}` })]));
    getElement("curve-controls").append(...labels);
  }

  draw(state) {
    const { axes, levels, effects } = data.specificationCurve;
    const choices = axes.map((axis, index) =>
      syncSelect(state, `axis${index}`, axis.levels),
    );
    const selected = levels.findIndex((values) => values.every((level, index) => level === choices[index]));
    const key = syncSelect(state, "effect", effects.map((effect) => [effect.key, effect.label]));
    const { t, criticalValue } = effects.find((effect) => effect.key === key);
    const sorted = t.toSorted((first, second) => first - second);
    const xRange = [0, t.length + 1];
    this.chart.draw(xRange, computeRange([t, [-criticalValue, criticalValue]]), {
      band: { x: xRange, y1: [-criticalValue, -criticalValue], y2: [criticalValue, criticalValue] },
      reference: { y: [0] },
      all: { x: sorted.map((_, rank) => rank + 1), y: sorted },
      selected: selected >= 0 && { x: [sorted.indexOf(t[selected]) + 1], y: [t[selected]] },
    });
    fillTable(
      "curve-table",
      [selected < 0 ? "This combination was not estimated" : "Effect", "t-ratio", "Critical value", "Robust"],
      effects.map((effect) => [
        effect.label,
        formatNumber(effect.t[selected], 1) + (Math.abs(effect.t[selected]) > effect.criticalValue ? "*" : ""),
        formatNumber(effect.criticalValue, 1),
        effect.isRobust ? "Yes" : "No",
      ]),
    );
  }
}
