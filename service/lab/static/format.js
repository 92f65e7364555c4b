// Formats numbers, times and field names.

export const formatNumber = (number) => number.toLocaleString("en");

export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatRatio = (part, total = 1) => (total ? `${((100 * part) / total).toFixed(1)}%` : "–");

export const formatSigned = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`;

export const formatInterval = ({ low, high }) => `${formatSigned(low)} to ${formatSigned(high)}`;

export const formatTime = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

export const formatFieldName = (name) => name.replaceAll("_", " ");
