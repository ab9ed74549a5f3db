import type { JSX } from "hono/jsx/jsx-runtime";
import { dollars } from "../../report/text.ts";

type ByDay = Record<string, number>;

const [WIDTH, HEIGHT, HEADROOM] = [1000, 100, 4];

/** A scope that was not audited on a day counts as it last stood. */
function summed(trends: readonly ByDay[]): { day: string; cost: number }[] {
  const days = [...new Set(trends.flatMap((trend) => Object.keys(trend)))].sort();
  let latest = trends.map(() => 0);
  return days.map((day) => {
    latest = trends.map((trend, index) => trend[day] ?? latest[index] ?? 0);
    return { day, cost: latest.reduce((sum, cost) => sum + cost, 0) };
  });
}

export function Trend({ trends }: { trends: readonly ByDay[] }): JSX.Element | null {
  const points = summed(trends);
  const [first, last] = [points[0], points.at(-1)];
  if (!first || !last || first === last) return null;
  const peak = Math.max(...points.map(({ cost }) => cost));
  const x = (day: string): number =>
    (WIDTH * (Date.parse(day) - Date.parse(first.day))) / (Date.parse(last.day) - Date.parse(first.day));
  const y = (cost: number): number => HEIGHT - ((HEIGHT - HEADROOM) * cost) / (peak || 1);
  const line = points.map(({ day, cost }) => `${x(day).toFixed(1)},${y(cost).toFixed(1)}`).join(" ");
  return (
    <section class="card">
      <h2 class="heading">
        Leaked dollars a month <span class="quiet">from $0 to a peak of {dollars(peak)}</span>
      </h2>
      <svg
        class="trend"
        viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`From ${dollars(first.cost)} on ${first.day} to ${dollars(last.cost)} on ${last.day}`}
      >
        <polygon class="area" points={`0,${HEIGHT} ${line} ${WIDTH},${HEIGHT}`} />
        <polyline class="line" points={line} />
      </svg>
      <p class="ends quiet">
        {[first, last].map(({ day, cost }) => (
          <span>
            {day} · {dollars(cost)}
          </span>
        ))}
      </p>
    </section>
  );
}
