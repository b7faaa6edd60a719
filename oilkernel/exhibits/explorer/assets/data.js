// Decodes the embedded data, and looks up days in it.

const MISSING_CODE = -(2 ** 30);
const MILLISECONDS_PER_DAY = 86_400_000;

/** Invert `encode_array` of encoding.py. */
async function decodeArray({ step, order, encoded }) {
  const text = atob(encoded);
  const compressed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) compressed[i] = text.charCodeAt(i);
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const length = bytes.length / 4;
  const codes = new Int32Array(length);
  for (let i = 0; i < length; i++) {
    const zigzag = bytes[i] | (bytes[length + i] << 8) | (bytes[2 * length + i] << 16) | (bytes[3 * length + i] << 24);
    codes[i] = (zigzag >>> 1) ^ -(zigzag & 1);
  }
  for (let pass = 0; pass < order; pass++) for (let i = 1; i < length; i++) codes[i] += codes[i - 1];
  const values = new Float64Array(length);
  for (let i = 0; i < length; i++) values[i] = codes[i] === MISSING_CODE ? NaN : codes[i] * step;
  return values;
}

/** Yield the parent and the key of each encoded array under `node`. */
function* findEncodedArrays(node) {
  for (const [key, child] of Object.entries(node)) {
    if (typeof child?.encoded === "string") yield [node, key];
    else if (child && typeof child === "object") yield* findEncodedArrays(child);
  }
}

const data = JSON.parse(document.getElementById("data").textContent);
await Promise.all([...findEncodedArrays(data)].map(async ([node, key]) => (node[key] = await decodeArray(node[key]))));
const { colors } = data;
const times = data.dayNumbers.map((dayNumber) => dayNumber * MILLISECONDS_PER_DAY);

function formatDate(day) {
  return new Date(times[day]).toISOString().slice(0, 10);
}

/** Return the index of the day nearest to `time`, in milliseconds since 1970. */
function findNearestDay(time) {
  const next = times.findIndex((value) => value >= time);
  if (next < 0) return times.length - 1;
  return next > 0 && time - times[next - 1] <= times[next] - time ? next - 1 : next;
}

/** Return row `index` of a flattened matrix with `width` columns. */
function getRow(values, index, width) {
  return values.subarray(index * width, (index + 1) * width);
}

/** Return one day's cell edges, as log returns, and the cells' probabilities under each measure. */
function getDistribution(densities, day) {
  const [carry, sd] = [densities.carry[day], densities.sd[day]];
  const edges = densities.edges.map((edge) => carry + sd * edge);
  const getProbabilities = (measure) => {
    const logValues = getRow(densities.logProbabilities[measure], day, edges.length - 1);
    const rounded = logValues.map((value) => (value <= densities.minLogProbability ? 0 : Math.exp(value)));
    const total = rounded.reduce((sum, value) => sum + value);
    return rounded.map((value) => value / total);
  };
  const [riskNeutral, physical] = ["riskNeutral", "physical"].map(getProbabilities);
  const midpoints = riskNeutral.map((_, cell) => (edges[cell] + edges[cell + 1]) / 2);
  return { carry, sd, edges, midpoints, riskNeutral, physical, hasPhysical: !Number.isNaN(physical[0]) };
}
