const QUANTITY = /^\+?(\d+\.?\d*|\.\d+)(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** Converts a Kubernetes quantity, such as `500Mi`, to GiB with three decimals. Returns null if it does not parse. */
export function quantityInGiB(quantity: unknown): number | null {
  const [, number, binary, decimal, exponent] = String(quantity).match(QUANTITY) ?? [];
  if (!number) return null;
  const scale = binary
    ? 1024 ** ("KMGTPE".indexOf(binary.charAt(0)) + 1)
    : 10 ** (decimal ? (DECIMAL[decimal] ?? 0) : Number(exponent ?? 0));
  const gib = Math.round(((Number(number) * scale) / 2 ** 30) * 1000) / 1000;
  return Number.isFinite(gib) ? gib : null;
}
