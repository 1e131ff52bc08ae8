const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const share = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });
const tinyShare = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 2 });

export const count = (n) => compact.format(n < 10 ? Math.round(n * 10) / 10 : n);

// percent never rounds a part to none or to all.
export function percent(part) {
  if (part > 0.999 && part < 1) return "99.9%";
  return (part < 0.01 ? tinyShare : share).format(part);
}

export const plural = (n, one, many = `${one}s`) => `${count(n)} ${count(n) === "1" ? one : many}`;

export function duration(seconds) {
  if (seconds < 1) return `${Math.ceil(seconds * 1000)} ms`;
  if (seconds < 120) return `${count(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}

export function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${Number((n / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
