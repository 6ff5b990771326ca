/* Pools, resizes and picks along the middle axis of a dense [outer][source_length][inner], by a table of taps.
 *
 * Row j of `indices` and `weights` lists the `taps` lines that line j of the result combines; -1 ends a row early.
 * resample.py writes TYPE, VALUE (LANES of them), COMBINE and WEIGHTED.
 * A work-item makes `chunk` consecutive vectors of the result. */
__kernel void resample(ORIGIN, int first, int stop, int chunk, int source_length, int result_length, int inner, int taps,
                       TABLE(int, indices), TABLE(float, weights), __global const TYPE *restrict source, int source_at,
                       __global TYPE *restrict out, int out_at) {
  int element = first * inner + ITEM_X * chunk * LANES;
  const int end = min(stop * inner, element + chunk * LANES);
  while (element < end) {
    const int row = element / inner, outer = row / result_length, row_end = min(end, (row + 1) * inner);
    const int first_tap = (row - outer * result_length) * taps;
    for (; element < row_end; element += LANES) {
      const int at = source_at + outer * source_length * inner + element - row * inner;
      VALUE a = 0;
      for (int tap = first_tap; tap < first_tap + taps && indices[tap] >= 0; tap++) {
        VALUE b = LOAD(source + (at + indices[tap] * inner));
#if WEIGHTED
        b *= weights[tap];
#endif
        a = tap > first_tap ? (COMBINE) : b;
      }
      STORE(a, out + (out_at + element));
    }
  }
}
