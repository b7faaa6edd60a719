// The view of the PIT histogram and the pricing kernel as outcomes accumulate.

const PLAYBACK_INTERVAL_MILLISECONDS = 250;
const KERNEL_HISTORY_RANGE = [0.15, 12];

class KernelView {
  stateKeys = ["snapshot"];
  playbackTimer = null;

  constructor(_, updateState) {
    this.charts = {
      histogram: new Chart("pit-chart", { xLabel: "Risk-neutral PIT", yLabel: "Density", height: 320 }, {
        bars: { glyph: "quad", color: colors.grey, style: { line_color: "white" } },
        reference: { ...REFERENCE_LAYER, color: colors.black, label: "Uniform" },
      }),
      kernel: new Chart(
        "history-chart",
        { xLabel: "Normal score", yLabel: "Pricing kernel", yType: "log", yTicks: KERNEL_TICKS, height: 320 },
        {
          band: { glyph: "varea", color: colors.lightGrey, label: "95% placebo band" },
          reference: REFERENCE_LAYER,
          final: { color: colors.grey, dash: "dashed", label: "Full sample" },
          current: { color: colors.kernel, label: "Estimate", style: { line_width: 2.2 } },
        },
      ),
    };
    getElement("kernel-note").textContent =
      "The estimate is the standard normal density divided by a kernel density estimate of the past normal scores. " +
      `The placebo band contains 95% of the estimates at each score in ${data.method.placeboReplications} simulated samples ` +
      "with the same size and overlap and a flat pricing kernel. It is pointwise, so an estimate can leave it somewhere by chance.";
    getElement("play").addEventListener("click", () => this.togglePlayback(updateState));
  }

  static describeMissingData(horizon) {
    return horizon.history ? "" : "The sample has too few realised returns to estimate a pricing kernel.";
  }

  togglePlayback(updateState) {
    const slider = getElement("snapshot");
    const advance = () => {
      if (slider.value === slider.max || !slider.checkVisibility()) this.togglePlayback(updateState);
      else updateState({ snapshot: slider.valueAsNumber + 1 });
    };
    clearInterval(this.playbackTimer);
    this.playbackTimer = this.playbackTimer ? null : setInterval(advance, PLAYBACK_INTERVAL_MILLISECONDS);
    getElement("play").textContent = this.playbackTimer ? "Pause" : "Play";
    if (this.playbackTimer && slider.value === slider.max) updateState({ snapshot: 0 });
  }

  draw(state, { history }) {
    const lastSnapshot = (getElement("snapshot").max = history.dates.length - 1);
    const snapshot = syncSlider(state, "snapshot", lastSnapshot);
    getElement("snapshot-value").value = getElement("snapshot").ariaValueText = history.dates[snapshot];

    const top = getRow(history.histograms, snapshot, history.histograms.length / history.dates.length);
    const [left, right] = [0, 1].map((offset) => top.map((_, bin) => (bin + offset) / top.length));
    const bars = { left, right, top, bottom: top.map(() => 0) };
    this.charts.histogram.draw([0, 1], [0, Math.max(2.5, 1.05 * Math.max(...top))], { bars, reference: { y: [1] } });

    const x = history.scores;
    const getCurve = (logValues, index = snapshot) => getRow(logValues, index, x.length).map(Math.exp);
    const [kernel, lower, upper] = [history.logKernel, history.logLower, history.logUpper].map((values) => getCurve(values));
    const yRange = computeRange([KERNEL_HISTORY_RANGE, kernel], 0);
    this.charts.kernel.draw([x[0], x.at(-1)], yRange, {
      band: { x, y1: lower, y2: upper },
      reference: { y: [1] },
      final: { x, y: getCurve(history.logKernel, lastSnapshot) },
      current: { x, y: kernel },
    });
    fillTable("kernel-table", ["", history.dates[snapshot]], [
      ["Realised returns", history.sizes[snapshot]],
      ["Bandwidth", formatNumber(history.bandwidths[snapshot], 3)],
      ["Pricing kernel at a normal score of zero", formatNumber(kernel[(x.length - 1) / 2], 2)],
    ]);
    return "";
  }
}
