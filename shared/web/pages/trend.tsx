import type { JSX } from "hono/jsx/jsx-runtime";
import { formatDollars } from "../../report/text.ts";
import type { ScopeState } from "../../store/scopes.ts";
import { plural } from "../../util/text.ts";

const WIDTH = 1000;
const HEIGHT = 100;
const HEADROOM = 4;

interface Point {
  day: string;
  cost: number;
  /** The monthly cost of storage that may or may not be leaked. Set only for a day on which an audit was incomplete. */
  unknown?: number;
}

/**
 * For each day, adds up the monthly cost of leaked storage over all audited accounts and regions. If an account or
 * region was not audited on a day, its most recent earlier figure is used.
 */
function sumTrends(states: readonly ScopeState[]): Point[] {
  const days = [...new Set(states.flatMap(({ trend }) => Object.keys(trend)))].sort();
  let latest: Omit<Point, "day">[] = [];
  const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
  return days.map((day) => {
    latest = states.map(({ trend, unknownTrend }, at) => {
      const cost = trend[day];
      return cost === undefined ? (latest[at] ?? { cost: 0 }) : { cost, unknown: unknownTrend?.[day] };
    });
    const unknowns = latest.flatMap(({ unknown }) => unknown ?? []);
    return { day, cost: sum(latest.map(({ cost }) => cost)), unknown: unknowns.length > 0 ? sum(unknowns) : undefined };
  });
}

const describe = ({ cost, unknown }: Point): string =>
  unknown === undefined ? formatDollars(cost) : `at least ${formatDollars(cost)}`;

export function Trend({ states }: { states: readonly ScopeState[] }): JSX.Element | null {
  const points = sumTrends(states);
  const first = points[0];
  const last = points.at(-1);
  if (!first || !last || first === last) return null;
  const withUnknown = ({ cost, unknown = 0 }: Point): number => cost + unknown;
  const peak = Math.max(...points.map(withUnknown));
  if (peak === 0) return null;
  const x = ({ day }: Point): number =>
    (WIDTH * (Date.parse(day) - Date.parse(first.day))) / (Date.parse(last.day) - Date.parse(first.day));
  const lineOf = (height: (point: Point) => number): string =>
    points
      .map((point) => `${x(point).toFixed(1)},${(HEIGHT - ((HEIGHT - HEADROOM) * height(point)) / peak).toFixed(1)}`)
      .join(" ");
  const line = lineOf(({ cost }) => cost);
  const bands = points.flatMap((point, at) => {
    const [from = 0, to = 0] = [points[at - 1], points[at + 1]].map((next) => (x(next ?? point) + x(point)) / 2);
    return point.unknown === undefined ? [] : { from, to };
  });
  return (
    <section class="card">
      <h2 class="heading">
        Monthly cost of leaked storage <span class="quiet">from $0 to a peak of {formatDollars(peak)}</span>
      </h2>
      <svg
        class="trend"
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`From ${describe(first)} on ${first.day} to ${describe(last)} on ${last.day}`}
      >
        {bands.map(({ from, to }) => (
          <rect class="doubt" x={from.toFixed(1)} width={(to - from).toFixed(1)} height={HEIGHT} />
        ))}
        <polygon class="area" points={`0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}`} />
        {bands.length > 0 && <polyline class="line unsure" points={lineOf(withUnknown)} />}
        <polyline class="line" points={line} />
      </svg>
      <p class="ends quiet">
        {[first, last].map((point) => (
          <span>
            {point.day} · {describe(point)}
          </span>
        ))}
      </p>
      {bands.length > 0 && (
        <p class="quiet">
          Blue marks {plural(bands.length, "day")} on which not everything was read, so a drop on those days may not be
          a real saving. The dashed line adds what could not be judged.
        </p>
      )}
    </section>
  );
}
