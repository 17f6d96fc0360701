/** Gives a whole number below its argument. */
export type Random = (below: number) => number;

export const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index));

/** SplitMix32, so that every run has the same data. */
export function seeded(seed: number): Random {
  let state = seed;
  return (below) => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return Math.floor((((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32) * below);
  };
}

/** Draws ranks below `size`, the nth one n times less often than the first. */
export function zipf(size: number): (random: Random) => number {
  let sum = 0;
  const bounds = times(size, (rank) => (sum += 1 / (rank + 1)));
  return (random) => {
    const point = (random(2 ** 32) / 2 ** 32) * sum;
    let [low, high] = [0, size - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((bounds[middle] ?? sum) < point) low = middle + 1;
      else high = middle;
    }
    return low;
  };
}
