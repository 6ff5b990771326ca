/* Reduces `width` elements, `stride` apart, to one. reduce.py writes TYPE, COMBINE and FINISH.
 * `starts` holds the offset of each result's first element. A work-item makes one result. */
__kernel void reduce(ORIGIN, int first, int stop, int width, int stride, TABLE(int, starts),
                     __global const TYPE *restrict source, int source_at, __global TYPE *restrict out, int out_at) {
  const int row = first + ITEM_X;
  if (row >= stop) return;
  const int at = source_at + starts[row];
  /* Two levels, so that the rounding error of a long sum stays small. */
  TYPE total = 0;
  for (int block = 0; block < width; block += 256) {
    TYPE a = source[at + block * stride], b;
    for (int i = block + 1; i < min(width, block + 256); i++) {
      b = source[at + i * stride];
      a = COMBINE;
    }
    b = total;
    total = block ? (COMBINE) : a;
  }
  out[out_at + row] = FINISH;
}
