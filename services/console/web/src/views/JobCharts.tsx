// A job's arrival rate, lag and parallelism, on one time axis.

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Api } from "../api";
import { UNKNOWN, compact, figure, seconds, span } from "../format";
import { Chart, type Line } from "../parts/Chart";
import { Card, Choice } from "../parts/Page";

type Sample = Api["Sample"];

const HOUR = 3600;
const RANGES: [number, string][] = [
  [300, "5 min"],
  [HOUR, "1 hour"],
  [6 * HOUR, "6 hours"],
  [24 * HOUR, "24 hours"],
];
/** The forecast is drawn for at most this share of the range. */
const AHEAD = 0.25;
const FORECASTERS: Record<Api["Forecaster"], string> = {
  markov: "trend",
  daily: "daily season",
  weekly: "weekly season",
  slope: "present rise",
  history: "job's history",
};

const perSecond = (value: number | null): string => (value === null ? UNKNOWN : `${compact(value)}/s`);

/** The past, and then the outlook from where it ends. */
function arrivals(
  past: Sample[],
  outlook: Api["Ahead"] | undefined,
  until: number,
): { times: number[]; lines: Line[] } {
  const last = past.at(-1)?.at ?? 0;
  const future = (outlook?.likely ?? [])
    .map((likely, at) => ({
      at: seconds(outlook?.from ?? "") + at * (outlook?.step ?? 0),
      likely,
      margin: outlook?.margin[at] ?? 0,
    }))
    .filter((it) => it.at > last && it.at <= until + (outlook?.step ?? 0));
  const ahead = (side: number): (number | null)[] => [
    ...past.map((it) => (it.at === last ? it.arrival : null)),
    ...future.map((it) => Math.max(0, it.likely + side * it.margin)),
  ];
  const lines: Line[] = [
    {
      label: "Arriving",
      colour: "accent",
      values: [...past.map((it) => it.arrival), ...future.map(() => null)],
    },
  ];
  if (outlook)
    lines.push({
      label: `Forecast (${FORECASTERS[outlook.forecaster]})`,
      colour: "second",
      style: "dashed",
      values: ahead(0),
      band: [ahead(-1), ahead(1)],
    });
  return { times: [...past, ...future].map((it) => it.at), lines };
}

export function JobCharts({ at, samples, outlooks, marks, summary }: Api["JobPage"]): JSX.Element {
  const [choice, setChoice] = useState<number>();
  if (!samples?.length) {
    const why = samples
      ? "Nothing has been recorded yet."
      : "The console replica that keeps this job's past did not answer.";
    return (
      <Card title="Load">
        <p class="muted">{why}</p>
      </Card>
    );
  }
  const now = seconds(at);
  const age = now - (samples[0]?.at ?? now);
  const length = choice ?? (age < 600 ? 300 : HOUR);
  const outlook = length > HOUR ? outlooks.at(-1) : outlooks[0];
  const reach = outlook ? Math.min(length * AHEAD, outlook.step * (outlook.likely.length - 1)) : 0;
  const range: [number, number] = [now - Math.min(length, Math.max(age, 60)), now + reach];
  const past = samples.filter((_, index) => (samples[index + 1]?.at ?? Infinity) > range[0]);
  const line = (
    label: string,
    colour: string,
    value: (it: Sample) => number | null,
    style?: Line["style"],
  ): Line => ({ label, colour, style, values: past.map(value) });
  const shared = {
    times: past.map((it) => it.at),
    range,
    marks: marks.map((it) => ({ at: seconds(it.at), label: it.undoing ? `undo ${it.gist}` : it.gist })),
  };
  const advised = past.some((it) => it.advised !== null)
    ? [line("Advised", "second", (it) => it.advised, "dashed steps")]
    : [];
  return (
    <Card title="Load" aside={<Choice label="Range" options={RANGES} value={length} onChange={setChoice} />}>
      <Chart title="Arrival rate" {...shared} {...arrivals(past, outlook, range[1])} format={perSecond} />
      <Chart
        title="Lag"
        {...shared}
        format={span}
        lines={[
          line("Lag", "accent", (it) => it.lag),
          line("Objective", "bad", () => summary.objective, "dashed"),
        ]}
      />
      <Chart
        title="Parallelism"
        {...shared}
        whole
        format={figure}
        lines={[line("Slots", "accent", (it) => it.slots, "steps"), ...advised]}
      />
      <small class="muted">
        Dotted lines mark changes.{" "}
        {outlook
          ? "The rate should fall within the band four times in five."
          : "There is no forecast, because none has lately beaten “same as now”."}
      </small>
    </Card>
  );
}
