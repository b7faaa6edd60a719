// A Bokeh figure whose layers are created once and then only receive new data.

const GLYPHS = {
  line: { model: Bokeh.Line, fields: ["x", "y"], hasLine: true },
  scatter: { model: Bokeh.Scatter, fields: ["x", "y"], hasLine: true, hasFill: true },
  varea: { model: Bokeh.VArea, fields: ["x", "y1", "y2"], hasFill: true },
  quad: { model: Bokeh.Quad, fields: ["left", "right", "bottom", "top"], hasLine: true, hasFill: true },
  segment: { model: Bokeh.Segment, fields: ["x0", "y0", "x1", "y1"], hasLine: true },
  vspan: { model: Bokeh.VSpan, fields: ["x"], hasLine: true },
  hspan: { model: Bokeh.HSpan, fields: ["y"], hasLine: true },
};
const KERNEL_TICKS = [0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 100];

class Chart {
  /** `layers` maps names to {glyph, color, dash, label, style}. Layers are drawn in that order. */
  constructor(id, { xLabel = "", yLabel = "", xType = "linear", yType = "linear", height = 250, yTicks }, layers) {
    this.layers = layers;
    this.sources = {};
    this.columns = {};
    this.figure = Bokeh.Plotting.figure({
      height,
      sizing_mode: "stretch_width",
      tools: [],
      toolbar_location: null,
      outline_line_color: null,
      min_border_left: 58,
      min_border_right: 12,
      x_range: new Bokeh.Range1d({ start: 1, end: 2 }),
      y_range: new Bokeh.Range1d({ start: 1, end: 2 }),
      x_axis_type: xType,
      y_axis_type: yType,
      x_axis_label: xLabel,
      y_axis_label: yLabel,
    });
    for (const axis of [...this.figure.xaxes, ...this.figure.yaxes]) {
      axis.setv({ axis_label_text_font_style: "normal", axis_label_text_font_size: "12px", minor_tick_line_color: null });
    }
    for (const grid of [...this.figure.xgrids, ...this.figure.ygrids]) grid.visible = false;
    if (yType === "log") this.figure.yaxes[0].formatter = new Bokeh.NumeralTickFormatter({ format: "0.[00]" });
    if (yTicks) this.figure.yaxes[0].ticker = new Bokeh.FixedTicker({ ticks: yTicks });
    for (const [name, { glyph = "line", color, dash = "solid", style }] of Object.entries(layers)) {
      const source = (this.sources[name] = new Bokeh.ColumnDataSource({ data: this.createEmptyColumns(name) }));
      const { model, fields, hasLine, hasFill } = GLYPHS[glyph];
      const properties = {
        ...Object.fromEntries(fields.map((field) => [field, { field }])),
        ...(hasLine && { line_color: color, line_dash: dash, line_width: 1.6 }),
        ...(hasFill && { fill_color: color }),
      };
      this.figure.add_glyph(new model({ ...properties, ...style }), source);
    }
    const container = createElement("div", { role: "img", ariaLabel: `${yLabel || "The series"} against ${xLabel || "the date"}` });
    this.legend = createElement("div", { className: "legend" });
    getElement(id).append(container, this.legend);
    this.ready = Bokeh.Plotting.show(this.figure, container);
  }

  createEmptyColumns(name) {
    return Object.fromEntries(GLYPHS[this.layers[name].glyph ?? "line"].fields.map((field) => [field, []]));
  }

  /** Show `columnsByLayer`, and empty the other layers. A layer's `label` overrides its legend entry. */
  draw(xRange, yRange, columnsByLayer) {
    const entries = [];
    for (const [name, { glyph, color, dash = "solid", label: defaultLabel }] of Object.entries(this.layers)) {
      const { label = defaultLabel, ...columns } = columnsByLayer[name] || {};
      if (columnsByLayer[name] !== this.columns[name]) {
        this.sources[name].data = columnsByLayer[name] ? columns : this.createEmptyColumns(name);
      }
      if (columnsByLayer[name] && label) {
        const symbol = createElement("i", { className: glyph, style: `border-color: ${color}; border-top-style: ${dash}` });
        entries.push(createElement("span", {}, [symbol, label]));
      }
    }
    this.columns = columnsByLayer;
    this.legend.replaceChildren(...entries);
    this.figure.x_range.setv({ start: xRange[0], end: xRange[1] });
    this.figure.y_range.setv({ start: yRange[0], end: yRange[1] });
  }

  /** Call `listener` with the x coordinate of each click or tap. */
  addClickListener(listener) {
    this.figure.on_event("tap", (event) => listener(event.x));
  }
}

/** Return the range of the finite values in `arrays`, widened on each side by the fraction `padding`. */
function computeRange(arrays, padding = 0.06) {
  let [low, high] = [Infinity, -Infinity];
  for (const values of arrays) {
    for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  const margin = padding * (high - low || 1);
  return [low - margin, high + margin];
}

/** Return the range of a logarithmic axis for the positive values in `arrays`. */
function computeLogRange(arrays) {
  return computeRange(arrays.map((values) => values.map(Math.log))).map(Math.exp);
}
