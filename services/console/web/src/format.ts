// Figures for reading. A dash stands for what is not known.

type Format = (value: number | null | undefined) => string;

export const UNKNOWN = "–";

const known =
  (format: (value: number) => string): Format =>
  (value) =>
    value === null || value === undefined ? UNKNOWN : format(value);

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

// Adding 0 turns a negative zero into a plain one.
export const figure = known((it) =>
  (Math.abs(it) < 100 ? threeDigits : whole).format(it + 0).replace("-", "−"),
);
export const compact = known((it) => short.format(it));
export const rate = known((it) => `${it < 10 ? figure(it) : whole.format(it)}/s`);
export const percent = known((it) => `${figure(Math.round(it * 100))}%`);
export const watts = known((it) => (it > 0 && it < 0.05 ? "< 0.1 W" : `${alike(Math.max(it, 10))(it)} W`));

/** For a column: the decimals that give its largest value three digits, so that its points line up. */
export function alike(largest: number): Format {
  const decimals = largest > 0 ? Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(largest)))) : 0;
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return known((it) => it.toLocaleString("en", digits).replace("-", "−"));
}

/** The unit that suits this many kWh, and how many of it make one kWh. */
export function energyUnit(kwh: number): [unit: string, perKwh: number] {
  if (Math.abs(kwh) >= 1000) return ["MWh", 0.001];
  return Math.abs(kwh) >= 1 ? ["kWh", 1] : ["Wh", 1000];
}

export const energy = known((kwh) => `${figure(kwh * energyUnit(kwh)[1])} ${energyUnit(kwh)[0]}`);

export const span = known((seconds) => {
  if (seconds < 10) return `${Math.round(seconds * 10) / 10} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds >= 2 * 86_400) return `${figure(seconds / 86_400)} days`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${figure(seconds / 3600)} h`;
});

export const bytes = known((it) => {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(it, 1)) / 3));
  return `${figure(it / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB", "PB"][power] ?? ""}`;
});
export const speed = known((it) => `${bytes(Math.round(it))}/s`);

export const seconds = (time: string): number => Date.parse(time) / 1000;

/** In the reader's zone, with the date unless it is today's. */
export function moment(time: string | number): string {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], {
    dateStyle: today ? undefined : "medium",
    timeStyle: "medium",
    hourCycle: "h23",
  });
}

export const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const counted = (count: number, noun: string): string =>
  `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sum = (values: number[]): number => values.reduce((all, it) => all + it, 0);
